"""Using the page, in Chromium and in Firefox: the timeline, stalls, keys, the address, a narrow
window and dark mode."""
import os
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import periods
import viewers
from harness import some
from needs import needs_skynet
from pages import START, moment, recording, stall, ten_minutes, watched
from reporting import GAME, convert, report, table

HOSTILE = "</script><img src=x onerror=window.hacked=1>"

in_both = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)
quick_in_chromium = pytest.mark.full(but=["chromium"])


@pytest.fixture(scope="module")
def firefox():
    driver = viewers.start_firefox()
    yield driver
    driver.quit()


@pytest.fixture
def page(request, browser):
    driver = request.getfixturevalue("firefox") if request.param == "firefox" else browser
    yield from watched(driver)
    driver.switch_to.default_content()


def open_narrow(box, page, path, scheme="light"):
    """In a frame, since neither browser's window gets that narrow. It passes its scheme on."""
    outer = box.write("outer.html", f"<body style='margin: 0'><iframe src='{path.name}' "
                      f"style='width: 400px; height: 700px; border: 0; color-scheme: {scheme}'>"
                      "</iframe>")
    page.open(outer)
    page.browser.switch_to.frame(0)
    assert page.run("return [innerWidth, matchMedia('(prefers-color-scheme: dark)').matches]") \
        == [400, scheme == "dark"]


def tab_to(page, selector):
    for _ in range(60):
        if page.run("return document.activeElement.matches(arguments[0])", selector):
            return
        page.press(Keys.TAB)
    pytest.fail(f"Tab does not reach {selector}")


@quick_in_chromium
@in_both
def test_a_stall_is_found_in_ten_minutes(box, page):
    page.open(ten_minutes(box, env={"TZ": "CST-8"}))
    assert page.texts("#marks button") == ["300 ms", "150 ms"]
    assert page.texts("#stall-list li") == ["300 ms 22:08:20 agent", "150 ms 22:11:40 storage"]
    mark, lanes = page.find("#marks button").rect, page.find("#lanes").rect
    assert mark["width"] >= 8
    assert (mark["x"] - lanes["x"]) / lanes["width"] == pytest.approx(1 / 3, abs=0.01)
    page.find("#marks button").click()
    assert page.text("#stall h2") == "300 ms stall in service agent"
    assert "at 22:08:20.25 on 2026-03-01, UTC+08:00" in page.text("#stall")
    assert page.texts("#stall li") == [
        "running 270.0 ms rebuild (work.lua:3)", "blocked 10.0 ms read ← rebuild (work.lua:3)",
        "waiting for a CPU 20.0 ms rebuild (work.lua:3)"]
    assert [page.width(name) for name in ("[running]", "read")] == [90, 3]
    page.find("#stall [data-key=around]").click()
    assert page.text("#summary").startswith("Showing 2 samples in 300 ms from 22:08:20.25")
    page.find("#stall-heading button").click()
    assert page.text("#summary") == "All stalls: 450.0 ms." and page.width("save") == 33


@pytest.mark.full
@needs_skynet
@pytest.mark.parametrize("page", ["chromium"], indirect=True)
def test_the_stalls_of_real_skynet(box, page):
    skynet, example = Path(os.environ["SKYNET_DIR"]).resolve(), box.examples / "skynet"
    box.run_preloaded(skynet / "skynet", example / "config.hiccups", env={
        "LD_PRELOAD": box.library, "LUASAMP_STALL": 100, "LUASAMP_OUTPUT": "game.html",
        "SKYNET_DIR": skynet, "GAME_DIR": example, "GAME_SECONDS": 1})
    page.open(box.dir / "game.html")
    assert "battle" in page.texts("#lane-names > *")
    for service, state, function in (("ranking", 0, "handlers.rebuild"),
                                     ("storage", 1, "handlers.save")):
        page.show(f"where.service={service}")
        page.find("#stall-list button").click()
        assert function in page.texts("#stall li")[state] and page.width(function) > 0


@quick_in_chromium
@in_both
def test_dragging_chooses_a_range_and_another_to_compare(box, page):
    page.open(ten_minutes(box, env={"TZ": "EST5"}), "#view=table")
    page.drag(0.8, 0.4)
    flags = re.fullmatch(r"report (--from \S+T09:0[89]\S+-05:00 --to \S+T09:1[23]\S+-05:00)",
                         page.run("showTimelineHint(); return byId('reading').textContent"))[1]
    rows = table(report(box, *flags.split(), "ten.pb.gz").stdout)
    share = rows["login (/srv/game/logic/agent.lua:1)"]
    assert share[0] == pytest.approx(37.5, abs=1)
    assert [row[0].split()[0] for row in page.rows() if "login" in row[-1]] == [f"{share[0]}%"]
    page.drag(0.6, 0.9)
    page.find("#compare").click()
    page.drag(0.1, 0.3)
    assert [row[:3] + row[-1:] for row in page.rows()[:2]] == [
        ["0.0%", "50.0%", "+50.0", "login (agent.lua:1)"],
        ["50.0%", "0.0%", "−50.0", "tick (agent.lua:1) (gone)"]]


@pytest.mark.full
@in_both
def test_the_lanes_show_when_each_label_was_busy(box, page):
    def ink(row, place):
        """The opacity at the top and the bottom of a row."""
        return page.run("""const row = document.querySelectorAll('canvas')[arguments[0]];
            const copy = new OffscreenCanvas(1, row.height).getContext('2d');
            copy.drawImage(row, -Math.round(row.width * arguments[1]), 0);
            const {data} = copy.getImageData(0, 0, 1, row.height);
            return [data[3], data.at(-1)]""", row, place)

    events = [("p;[thread 7 w];[service a];f", n / 2, 4 if n < 100 else 1) for n in range(200)] \
        + [("p;[thread 8 w];[service b];g", 150 + n / 2, 2) for n in range(100)]
    report(box, "-o", "a.html", recording(box, "a.pb.gz", 200, events))
    page.open(box.dir / "a.html")
    assert page.texts("#lane-names > *") == ["a", "b"]
    full, faint, none = (ink(0, place) for place in (0.101, 0.401, 0.9))
    assert full == [255, 255] and 0 < faint[0] == faint[1] < 128 and none == [0, 0]
    assert ink(1, 0.1) == [0, 0] and ink(1, 0.901)[0] > 0
    Select(page.find("#lane-key")).select_by_value("thread")
    assert page.texts("#lane-names > *") == ["w 7", "w 8"]
    page.find("#lane-names button:last-child").click()
    assert page.texts(".box")[-1] == "g" and page.text("#chips") == "tid = 8"

    page.open(ten_minutes(box))
    assert page.texts("#lane-names > *") == [
        "agent", "gate", "storage", "collector", "heap, up to\n4.0 KB"]
    page.actions().move_to_element_with_offset(page.find("canvas:last-child"), 20, 0).perform()
    assert page.text("#reading").endswith("service agent: 4.0 KB")


@quick_in_chromium
@in_both
def test_keys_reach_everything(box, page):
    page.open(ten_minutes(box))
    tab_to(page, "#from")
    page.press("14:10", Keys.ENTER)
    assert page.text("#summary").startswith("Showing 600 samples in 5.0 min from 14:10:00.00")
    tab_to(page, "#tracks")
    page.press(Keys.LEFT)
    assert page.width("tick") == 50
    tab_to(page, "#stall-list button")
    page.press(Keys.DOWN, Keys.ENTER)
    assert page.text("#stall h2") == "150 ms stall in service storage"
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    assert page.text("#summary") == "Showing 1,200 samples."
    page.press("/", Keys.ESCAPE, *[Keys.UP] * 2, Keys.RIGHT, Keys.ENTER)
    assert page.width("relay") == 100 and "[service gate]" in page.text("#details")
    page.show("view=table")
    page.press("/")
    tab_to(page, "th:last-child button")
    page.press(Keys.ENTER, Keys.ENTER)
    assert page.rows()[0][-1] == "tick (agent.lua:1)"
    tab_to(page, "#functions button")
    page.press(Keys.DOWN, Keys.UP, Keys.ENTER)
    assert page.text("#matched") == "Matched 25.0% (300 samples)"


@pytest.mark.full
@in_both
def test_every_view_is_in_the_address(box, page):
    def look():
        return page.run("""return [document.body.innerText.replace(byId('details').innerText, '')
            .replace(byId('reading').innerText, ''),
            [...document.querySelectorAll('input, select, th')].filter(e => e.offsetParent)
                .map(e => [e.value, e.checked, e.ariaSort])]""")

    path = ten_minutes(box)
    page.open(path)
    looks = [look()]
    for step in [
            lambda: page.drag(0.2, 0.7), lambda: page.find("#magnify").click(),
            lambda: page.click("relay"), lambda: page.find("#fold").click(),
            lambda: page.press("/", "rel"), lambda: page.find("#script").click(),
            lambda: Select(page.find("#by")).select_by_value("route"),
            lambda: Select(page.find("#filter-value")).select_by_value("=gate"),
            lambda: page.find("#compare").click(), lambda: page.find("#show-table").click(),
            lambda: page.find("th button").click(), lambda: page.find("#functions button").click()]:
        step()
        assert look() != looks[-1]
        looks.append(look())
    last = page.browser.current_url
    for expected in some(reversed(looks[:-1])):
        page.back()
        assert look() == expected
    page.open(path, last[last.index("#"):])
    assert look() == looks[-1]


@pytest.mark.full
@in_both
def test_400_pixels_are_enough(box, page):
    name = "a_very_long_name_" * 12
    open_narrow(box, page, convert(box, f"{GAME}game;{name} 500\n", "a.html"))
    page.click(name)
    figures = page.find("#details-figures")
    assert "500 samples" in figures.text and figures.rect["y"] + figures.rect["height"] <= 700
    page.show("view=table")
    assert page.row("pathfind (game/ai.lua:12)").rect["height"] < 60
    page.browser.switch_to.default_content()
    open_narrow(box, page, ten_minutes(box))
    for address in ("stall=1", f"view=table&from={moment(5)}&to={moment(9)}"
                    f"&old-from={moment(1)}&old-to={moment(5)}"):
        page.show(address)
        assert page.run("return [document.documentElement, byId('view')]"
                        ".map(e => e.scrollWidth - e.clientWidth)") == [0, 0]


# Of each text that is shown: its colour, and the backgrounds and opacities from the root to it.
PAINTS = """
    return [...document.querySelectorAll('body *')].filter(e => e.offsetParent
        && [...e.childNodes].some(n => n.nodeType === 3 && n.data.trim())).map(e => {
        const chain = [];
        for (let at = e; at; at = at.parentElement) {  // a mark's text is beside the mark
            if (!at.matches('#marks button')) chain.unshift(getComputedStyle(at));
        }
        return [e.textContent, getComputedStyle(e).color, chain.map(s => s.backgroundColor),
            chain.map(s => s.opacity)];
    });
"""


def contrast(colour, backgrounds):
    def over(below, paint):
        *channels, alpha = [*map(float, re.findall(r"[\d.]+", paint)), 1][:4]
        return [alpha * top + (1 - alpha) * bottom for top, bottom in zip(channels, below)]

    def luminance(channels):
        linear = [c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4
                  for c in channels]
        return 0.05 + sum(c * part for c, part in zip(linear, (0.2126, 0.7152, 0.0722)))

    behind = [255] * 3
    for paint in backgrounds:
        behind = over(behind, paint)
    darker, lighter = sorted(map(luminance, (behind, over(behind, colour))))
    return lighter / darker


@pytest.mark.full
@pytest.mark.parametrize("scheme", ["light", "dark"])
@in_both
def test_all_text_has_enough_contrast(box, page, scheme):
    ten_minutes(box)
    box.write("gate.lua", "function relay()\nend\n")
    report(box, "--source-root", ".", "-o", "a.html", "ten.pb.gz")
    open_narrow(box, page, box.dir / "a.html", scheme)
    page.run("arguments[0].click()", page.box("relay"))
    assert page.texts(".caller") and page.texts(".hot")
    compared = f"from={moment(200)}&to={moment(600)}&old-from={moment(0)}&old-to={moment(400)}"
    for address in ("stall=1&search=read", compared, f"view=table&{compared}", None):
        for text, colour, backgrounds, opacities in some(page.run(PAINTS)):
            assert contrast(colour, backgrounds) >= 4.5 and set(opacities) == {"1"}, text
        if address:
            page.show(address)


@quick_in_chromium
@in_both
def test_hostile_text_stays_text(box, page):
    events = [(f"p;[__proto__ {HOSTILE}];[service {HOSTILE}];{HOSTILE}", 1, 5), ("p;f", 2, 5)]
    comments = [stall(1, HOSTILE, 100, 0, 0, HOSTILE), HOSTILE,
                f"#heap_size vms=1 peak=1 start_ms=1 points=0:1 of={HOSTILE}"]
    report(box, "-o", "a.html", recording(box, "a.pb.gz", 3, events, comments=comments))
    page.open(box.dir / "a.html", "#stall=1")
    for place in ("#notes", "#lane-names", "#stall-list", "#stall h2", "#stall code", "#graph"):
        assert HOSTILE in page.text(place)
    page.show(f"where.__proto__={quote(HOSTILE)}&lanes=__proto__&view=table")
    assert page.text("#chips") == f"__proto__ = {HOSTILE}" and page.rows()[0][-1] == HOSTILE
    keys = "mode view stall from to old-from old-to axis-from axis-to lanes by zoom " \
           "inverted-zoom pick search sort rows".split()
    for value in (HOSTILE, "constructor", "length", "-1", "1e999", "%", "+275760-09-13T00:00:00Z"):
        for view in ("flame", "table"):
            page.show(f"view={view}&" + "&".join(f"{key}={quote(value)}" for key in keys))
            assert page.text("#summary") == "Showing 10 samples."
    assert page.texts("img") == []


@pytest.mark.full
@in_both
def test_what_has_no_times_has_no_timeline(box, page):
    page.open(convert(box, GAME, "a.html"), f"#from={moment(1)}&to={moment(2)}&stall=1")
    assert page.find("#when").text == "" and page.text("#summary") == "Showing 1,000 samples."
    ten_minutes(box)
    box.run(box.luasamp, "diff", "-o", "diff.html", "ten.pb.gz", "ten.pb.gz")
    page.open(box.dir / "diff.html")
    assert page.find("#when").text == "" and page.width("skynet") == 100
    idle = periods.period(START, 9, [], comments=[stall(1, "a", 0, 5000, 0, "wait", "goes_on")])
    report(box, "-o", "idle.html", box.write("idle.pb.gz", idle))
    page.open(box.dir / "idle.html")
    page.find("#stall-list button").click()
    assert "It had not ended" in page.text("#stall") and page.width("read") == 100
