"""The page and the SVG in a browser, and a recording whose every time is known."""
import colorsys
import gzip
import re

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

import periods
import pprofs
from reporting import report

START = periods.at("2026-03-01T14:05:00Z")
MILLISECOND = 10**6
ROOT = r"\[(service|thread|route|__proto__) "
DISPATCH = "start_thread;dispatch;lua_pcall;raw_dispatch (/opt/skynet/lualib/skynet.lua:9)"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, address=""):
        self.browser.get("about:blank")
        self.browser.get(path.as_uri() + address)
        self.run("window.onerror = (message) => { window.failed = message }")

    def show(self, address):
        """Another view of the page that is open."""
        self.browser.execute_async_script(
            "addEventListener('popstate', () => arguments[1](), {once: true});"
            "location.hash = arguments[0]", address)

    def back(self):
        self.browser.execute_async_script(
            "addEventListener('popstate', () => arguments[0](), {once: true}); history.back()")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def text(self, selector):
        return " ".join(" ".join(self.texts(selector)).split())

    def box(self, name):
        """The first box of that name, in either kind of graph."""
        return self.run(
            "return [...document.querySelectorAll('.box, g > title')].filter(e => e.textContent"
            " === arguments[0] || e.textContent.startsWith(arguments[0] + ' ('))"
            ".map(e => e.nextSibling?.tagName === 'rect' ? e.nextSibling : e)[0]", name)

    def actions(self):
        return ActionChains(self.browser, duration=0)

    def click(self, name):
        self.actions().click(self.box(name)).perform()

    def width(self, name):
        """In percent of the graph's."""
        return round(100 * self.box(name).rect["width"] / self.box("all").rect["width"])

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def drag(self, start, end):
        """Over the timeline, between two fractions of its width."""
        lanes = self.find("#lanes")
        left, right = (round((part - 0.5) * lanes.rect["width"]) for part in (start, end))
        self.actions().move_to_element_with_offset(lanes, left, 0).click_and_hold() \
            .move_to_element_with_offset(lanes, right, 0).release().perform()

    def rows(self, body="#functions"):
        return self.run("return [...document.querySelectorAll(arguments[0] + ' tr')]"
                        ".map(r => [...r.cells].map(c => c.textContent))", body)

    def row(self, name):
        return self.run("return [...document.querySelectorAll('#table tbody tr')]"
                        ".find(r => r.lastChild.title === arguments[0])", name)

    def check(self):
        """It has thrown nothing, loaded nothing and run no name."""
        assert self.run("return [window.failed, window.hacked, "
                        "performance.getEntriesByType('resource').length]") == [None, None, 0]


def watched(browser):
    """For a fixture. Chromium also logs what a page does as it opens."""
    if browser.name != "firefox":
        browser.get("about:blank")
        browser.get_log("browser")
    yield Page(browser)
    Page(browser).check()
    assert browser.name == "firefox" or browser.get_log("browser") == []


@pytest.fixture(name="page")
def chromium_page(browser):
    yield from watched(browser)


def hue(element):
    """In degrees; None for grey."""
    paint = element.value_of_css_property("fill" if element.tag_name == "rect"
                                          else "background-color")
    red, green, blue = (int(number) for number in re.findall(r"\d+", paint)[:3])
    angle, saturation, _ = colorsys.rgb_to_hsv(red, green, blue)
    return angle * 360 if saturation > 0.1 else None


def moment(second):
    return periods.spelled(START + round(second * 100) * periods.STEP)


def recording(box, name, seconds, events, **options):
    """As periods.period from START, and each frame gets the kind and file that its name shows."""
    top = pprofs.fields(gzip.decompress(periods.period(START, seconds, events, **options)))

    def string(text):
        top[6].append(text)
        return len(top[6]) - 1

    kinds = ["process", "marker", "lua", "native"]
    top[3] = [pprofs.message((1, n + 1), (5, string(f"[{kind}]"))) for n, kind in enumerate(kinds)]
    for index, function in enumerate(top[5]):
        text = top[6][pprofs.fields(function)[2][0]].decode()
        own, file, line = re.fullmatch(r"(.*?)(?: \((.*):(\d+)\))?", text).groups(default="")
        kind = "lua" if file else "process" if index == 0 or re.match(ROOT, text) \
            else "marker" if re.fullmatch(r"\[[a-z ]+]", text) else "native"
        number, line = index + 1, int(line or 0)
        top[5][index] = pprofs.message((1, number), (2, string(own)), (4, string(file)), (5, line))
        top[4][index] = pprofs.message((1, number), (2, kinds.index(kind) + 1),
                                       (4, pprofs.message((1, number), (2, line))))
    return box.write(name, gzip.compress(pprofs.message(
        *((number, value) for number, values in top.items() for value in values))))


def stall(second, service, running, blocked, ready, function, end="ended"):
    """A comment, as docs/formats.md has it. The times of the states are in milliseconds."""
    times = {"running": running, "blocked": blocked, "ready": ready}
    return ";".join([
        f"#stall {end} {START + round(second * periods.SECOND)} "
        + " ".join(str(each * MILLISECOND) for each in [sum(times.values()), *times.values()]),
        "program skynet", "entry lua_pcall", "label service", f"is {service}", "label tid", "is 11",
        f"frame lua 3 3 {function};/srv/game/logic/work.lua", "frame native 0 0 read;",
        *(f"stack {state} {time * MILLISECOND} 0{' 1' * (state == 'blocked')}"
          for state, time in times.items() if time)])


def ten_minutes(box, env=None):
    """The page of a server on which `tick` gives way to `login` half way through."""
    events = [(f"skynet;[service {service}];[route {function}];{DISPATCH};"
               f"{function} (/srv/game/logic/{service}.lua:1)", second + 0.5, 1)
              for second in range(600)
              for service, function in [("gate", "relay"),
                                        ("agent", "tick" if second < 300 else "login")]]
    comments = [
        stall(400, "storage", 2, 148, 0, "save"), stall(200.25, "agent", 270, 10, 20, "rebuild"),
        f"#heap_size vms=1 peak=4096 start_ms={START // MILLISECOND} "
        "points=0:1024,300000:4096,599000:2048 of=service agent",
        f"#collections start_ms={START // MILLISECOND} times=450000 of=service agent"]
    recording(box, "ten.pb.gz", 600, events, comments=comments)
    report(box, "-o", "ten.html", "ten.pb.gz", env=env)
    return box.dir / "ten.html"
