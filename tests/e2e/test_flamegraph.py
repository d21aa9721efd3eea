"""The HTML and SVG flame graphs, used in Chromium."""
import colorsys
import re

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from harness import some
from reporting import GAME, ODD, ODD_NAMES, convert

PATHFIND = "pathfind (game/ai.lua:12)"
OLD = "p;parse 200\np;render 700\np;log 80\np;gone 20\n"
NEW = "p;parse 1000\np;render 850\np;log 150\n"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path):
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        self.browser.get(path.as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def box(self, name):
        """The first box of that name, in either kind of graph."""
        return self.browser.execute_script(
            "return [...document.querySelectorAll('.box, g > title')].filter(e => e.textContent"
            " === arguments[0] || e.textContent.startsWith(arguments[0] + ' ('))"
            ".map(e => e.nextSibling?.tagName === 'rect' ? e.nextSibling : e)[0]", name)

    def click(self, name):
        ActionChains(self.browser).click(self.box(name)).perform()

    def width(self, name):
        """In percent of the graph's."""
        return round(100 * self.box(name).rect["width"] / self.box("all").rect["width"])

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def rows(self):
        return self.browser.execute_script(
            "return [...document.querySelectorAll('tbody tr')]"
            ".map(r => [...r.cells].map(c => c.textContent))")


def hue(element):
    """In degrees; None for grey."""
    paint = element.value_of_css_property("fill" if element.tag_name == "rect"
                                          else "background-color")
    red, green, blue = (int(number) for number in re.findall(r"\d+", paint)[:3])
    angle, saturation, _ = colorsys.rgb_to_hsv(red, green, blue)
    return angle * 360 if saturation > 0.1 else None


@pytest.fixture
def page(browser):
    """Also checks that the page logs no error, loads nothing and runs no name."""
    yield Page(browser)
    assert browser.get_log("browser") == []
    assert browser.execute_script(
        "return [window.hacked, performance.getEntriesByType('resource').length]") == [None, 0]


@pytest.mark.parametrize("name", ["a.html", "a.svg"])
def test_zoom(box, page, name):
    page.open(convert(box, GAME, name))
    assert (page.width("[service gate]"), page.width("string.gsub")) == (28, 20)
    page.click("[service gate]")
    assert [page.width(name) for name in ("game", "[service gate]", "string.gsub")] \
        == [100, 100, 71]
    assert not page.box(PATHFIND) or not page.box(PATHFIND).is_displayed()
    assert re.search(r"\[service gate\].*280 samples, 28.00%", page.find("#details").text)
    page.press(Keys.ESCAPE)
    assert page.width(PATHFIND) == 55


@pytest.mark.full(but=["pathfind-55.0%-2", "[gc]-5.0%-1"])
@pytest.mark.parametrize("pattern, share, boxes", [
    ("pathfind", "55.0%", 2), (PATHFIND, "55.0%", 2), ("^(memcpy|write)$", "40.0%", 3),
    ("[gc]", "5.0%", 1), ("my::pkg", "12.0%", 1), ("MY::pkg", "0.0%", 0), ("tick (", "60.0%", 1)])
def test_search(box, page, pattern, share, boxes):
    page.open(convert(box, GAME, "a.html"))
    page.press("/", pattern)
    assert page.find("#matched").text.startswith(f"Matched {share} ")
    assert len(page.texts(".match")) == boxes


def test_search_in_svg(box, page):
    page.open(convert(box, GAME, "a.svg"))
    page.find("#search").click()
    page.browser.switch_to.alert.send_keys("pathfind|memcpy")
    page.browser.switch_to.alert.accept()
    assert page.find("#search").text.startswith("Matched 87.0%")
    assert len(page.texts(".match")) == 4


def test_the_inverted_view_merges_from_the_leaf(box, page):
    page.open(convert(box, GAME, "a.html"))
    page.find("#show-inverted").click()
    assert page.width("memcpy") == 32
    page.click("memcpy")
    assert page.width("My::Pkg::parse") == 38
    assert page.box("My::Pkg::parse").rect["y"] > page.box("memcpy").rect["y"]


@pytest.mark.full
def test_the_table_has_the_margins_of_report(box, page):
    page.open(convert(box, "p;a 890\np;b 10\np;[not sampled] 100\n", "a.html"))
    page.find("#show-table").click()
    assert [row[0] for row in page.rows()] == ["89.0% ±12.3", "10.0% ±12.2", "1.0% ±10.9"]


def test_the_table_sorts_filters_and_leads_to_the_graph(box, page):
    page.open(convert(box, GAME, "a.html"))
    page.find("#show-table").click()
    assert page.rows()[0] == ["50.0% ±3.1", "500 samples", "55.0% ±3.1", "550 samples", PATHFIND]
    page.find("th:nth-child(3)").click()
    assert page.rows()[0][-1] == "lua_resume"
    page.press("/", "json")
    assert [row[-1] for row in page.rows()] == ["encode (lib/json.lua:7)"]
    page.find("tbody tr").click()
    assert page.texts(".match") == ["encode (lib/json.lua:7)"]


def test_each_kind_of_frame_has_its_colour_in_the_legend(box, page):
    page.open(convert(box, GAME, "a.html"))
    legend = dict(zip(page.texts("#legend span"),
                      map(hue, page.browser.find_elements(By.CSS_SELECTOR, "#legend i"))))
    frames = {"Lua": PATHFIND, "Perl": "My::Pkg::parse", "native": "memcpy",
              "kernel": "ksys_write_[k]", "marker": "[gc]"}
    assert len({round(legend[kind] / 20) for kind in frames}) == len(frames)
    for kind, frame in some(frames.items()):
        assert hue(page.box(frame)) == pytest.approx(legend[kind], abs=3), kind


def test_names_stay_text_in_html(box, page):
    page.open(convert(box, ODD.replace(b"odd;", b"</title><b>;"), "a.html"))
    assert page.browser.title == page.find("h1").text == "Flame graph of </title><b>"
    assert set(page.texts(".box")) == {"all", "</title><b>", *ODD_NAMES.values()}
    page.press("/", "</script>")
    assert page.find("#matched").text == "Matched 10.0% (10 samples)"
    page.press(Keys.ESCAPE)
    page.find("#show-table").click()
    assert {row[-1] for row in page.rows()} == set(ODD_NAMES.values())


def test_names_stay_text_in_svg(box, page):
    page.open(convert(box, ODD, "a.svg"))
    name = "</script><script>window.hacked=1</script>"
    assert name[:16] + "…" in page.texts("g > text")
    page.click(name)
    assert name in page.texts("g > text")


@pytest.mark.full
def test_a_deep_graph_opens_at_its_root(box, page):
    page.open(convert(box, "p;" + "f;" * 20_000 + "g 1\n", "a.html"))
    assert page.browser.execute_script("return document.querySelectorAll('.box').length") == 20_003
    assert 0 < page.box("all").rect["y"] < 900


@pytest.mark.parametrize("name", ["a.html", "a.svg"])
def test_a_diff_is_red_for_growth_blue_for_shrinkage_and_grey_for_chance(box, page, name):
    box.run(box.luasamp, "diff", "-o", name, box.write("old", OLD), box.write("new", NEW))
    page.open(box.dir / name)
    assert page.width("parse") == 50
    assert [hue(page.box(name)) for name in ("parse", "render", "log")] \
        == [pytest.approx(7, abs=5), pytest.approx(212, abs=5), None]
    page.click("log")
    assert "was 8.00%, within sampling error" in page.find("#details").text


def test_a_diff_shows_what_is_gone(box, page):
    box.run(box.luasamp, "diff", "-o", "a.html", box.write("old", OLD), box.write("new", NEW))
    page.open(box.dir / "a.html")
    assert "2.0% of the old profile" in page.find("#notes").text and not page.box("gone")
    page.find("#old-widths").click()
    assert (page.width("parse"), page.width("gone")) == (20, 2)
    page.find("#show-table").click()
    assert [(row[2], row[-1]) for row in page.rows()] \
        == [("+30.0", "parse"), ("−27.5", "render"), ("−2.0", "gone"), ("~ −0.5", "log")]
