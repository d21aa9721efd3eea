"""The HTML and SVG flame graphs, used in Chromium."""
import random
import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from harness import some
from pages import DISPATCH, chromium_page, hue  # noqa: F401
from reporting import GAME, ODD, ODD_NAMES, convert

PATHFIND = "pathfind (game/ai.lua:12)"
OLD = "p;parse 200\np;render 700\np;log 80\np;gone 20\n"
NEW = "p;parse 1000\np;render 850\np;log 150\n"


@pytest.mark.parametrize("name", ["a.html", "a.svg"])
def test_zoom(box, page, name):
    page.open(convert(box, GAME, name))
    assert (page.width("[service gate]"), page.width("string.gsub")) == (28, 20)
    page.click("[service gate]")
    assert [page.width(name) for name in ("game", "[service gate]", "string.gsub")] \
        == [100, 100, 71]
    assert not page.box(PATHFIND) or not page.box(PATHFIND).is_displayed()
    page.actions().move_to_element(page.box("string.gsub")).perform()
    for part in ("string.gsub", "200 samples, 20.00%", " of all", "71.43% of the zoom"):
        assert part in page.text("#details")
    page.press(Keys.ESCAPE)
    assert page.width(PATHFIND) == 55


@pytest.mark.full(but=["pathfind-55.0%-2", "[gc]-5.0%-1"])
@pytest.mark.parametrize("pattern, share, boxes", [
    ("pathfind", "55.0%", 2), (PATHFIND, "55.0%", 2), ("^(memcpy|write)$", "40.0%", 3),
    ("[gc]", "5.0%", 1), ("my::pkg", "12.0%", 1), ("MY::pkg", "0.0%", 0), ("tick (", "60.0%", 1),
    ("[service gate]|[service nobody]", "28.0%", 1), ("^[service gate]$", "28.0%", 1),
    (f"{PATHFIND}|[gc]", "55.0%", 3)])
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
    page.find("th:nth-child(3) button").click()
    assert page.rows()[0][-1] == "lua_resume"
    page.press("/", "json")
    assert [row[-1] for row in page.rows()] == ["encode (lib/json.lua:7)"]
    page.find("#functions tr").click()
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
    assert "2.0% of the old profile" in page.text("#summary") and not page.box("gone")
    page.find("#old-widths").click()
    assert (page.width("parse"), page.width("gone")) == (20, 2)
    assert "Widths are old" in page.text("#summary") and "Widths are new" not in page.text("header")
    assert abs(hue(page.box("gone")) - hue(page.box("render"))) > 45
    page.find("#show-table").click()
    assert [(row[2], row[-1]) for row in page.rows()] == [
        ("+30.0", "parse"), ("−27.5", "render"), ("−2.0", "gone (gone)"), ("~ −0.5", "log")]
    page.show("view=table")
    page.row("gone").click()
    assert page.texts(".match") == ["gone"]
    page.show("view=flame")
    page.find("#old-widths").click()
    page.actions().click(page.find(".box[style*='127, 214']")).perform()
    page.find("#old-widths").click()
    assert page.width("gone") == 100 and "gone; was 2.00%" in page.text("#details")


def search_svg(page, pattern):
    page.find("#search").click()
    page.browser.switch_to.alert.send_keys(pattern)
    page.browser.switch_to.alert.accept()
    return page.text("#search")


def test_a_search_counts_within_the_zoom(box, page):
    page.open(convert(box, GAME, "a.html"), "#search=memcpy")
    page.click("[service gate]")
    assert page.text("#matched") \
        == "Matched 71.4% of the zoom (200 samples); in all, 32.0% (320 samples)"
    page.open(convert(box, GAME, "a.svg"))
    page.click("[service gate]")
    assert search_svg(page, "memcpy").startswith("Matched 71.4% of the zoom (")


@pytest.mark.full
def test_the_zoom_outlasts_other_controls(box, page):
    box.run(box.luasamp, "diff", "-o", "a.html", box.write("old", GAME), box.write("new", GAME * 2))
    page.open(box.dir / "a.html")
    page.click("encode")
    page.press("/", "gsub", Keys.ESCAPE)
    assert (page.width("encode"), page.text("#matched")) == (100, "")
    for control in ("#show-table", "#show-inverted", "#show-flame", "#old-widths", "#script"):
        page.find(control).click()
    assert page.width("encode") == 100 and not page.box("lua_resume")


WIDE = "p;other 12000\np;parent;wide 4000\n" + "".join(f"p;parent;f{n} 1\n" for n in range(4000))


def test_narrow_callees_do_not_pass_for_self_time(box, page):
    page.open(convert(box, WIDE, "a.html"), "#search=^f12$")
    assert page.width("4,000 narrow callees") == page.width("wide") == 20
    assert page.texts(".match") == ["4,000 narrow callees"]
    page.press("/", Keys.ENTER)
    assert page.texts(".match") == ["f12"]
    page.open(convert(box, WIDE, "a.svg"))
    assert page.width("[4000 narrow callees]") == 20
    assert search_svg(page, "wide|f12").startswith("Matched 20.0%; 20.0% is too narrow to search")


def test_a_row_finds_its_own_function_and_scrolls_to_it(box, page):
    deep = "".join(f"c{n};" for n in range(200))
    page.open(convert(box, f"""p;<anonymous> (a.lua:1) 40
p;<anonymous> (a.lua:10) 500
p;Update 400
p;{deep}update 60
""", "a.html"), "#view=table")
    page.row("<anonymous> (a.lua:1)").click()
    assert page.text("#matched") == "Matched 4.0% (40 samples)"
    page.back()
    page.row("update").click()
    assert page.text("#matched") == "Matched 6.0% (60 samples)"
    view, match = page.find("#view").rect, page.find(".match").rect
    assert view["y"] <= match["y"] <= view["y"] + view["height"] - match["height"]


def test_the_table_has_services_reverses_and_says_when_it_is_empty(box, page):
    page.open(convert(box, GAME, "a.html"), "#view=table")
    assert [row[3:] for row in page.rows(".labels")] == [
        ["600 samples", "[service agent]"], ["280 samples", "[service gate]"],
        ["120 samples", "[no service]"]]
    names = [row[-1] for row in page.rows()]
    page.find("th button").click()
    assert [row[-1] for row in page.rows()] == names[::-1]
    page.row("[service gate]").click()
    assert page.text("#summary") == "Showing 280 samples of 1,000 samples."
    page.press("/", "pathfind")
    assert page.text("caption") == "Nothing matches “pathfind”."
    page.show("where.service=nobody")
    assert page.find("#empty").is_displayed()


PATTERNS = r"""(\w+_?)+: ^(a|ab)*c$ a{2,3}b ^a{2}$ (a*)*$ ^(?!a).*b a(?=b_) \bab\b [^a_]{3,} b.?_+?c
    ^(?:a|b_){1,}: (|a)+c a|^b$ \x61\W (a{0,2}){2}:""".split()


def test_a_search_cannot_freeze_and_matches_as_regular_expressions_do(box, page):
    page.open(convert(box, f"p;{'long_name_' * 20} 3\np;a:b 1\n", "a.html"))
    page.press("/", PATTERNS[0])
    assert page.text("#matched") == "Matched 25.0% (1 sample)"
    chance = random.Random(1)
    texts = ["".join(chance.choices("aab_c: ", k=chance.randint(1, 7))) for _ in range(400)]
    found = page.run("return arguments[0].map(p => arguments[1].filter(searchTest(p)))",
                     PATTERNS, texts)
    assert found == [some(text for text in texts if re.search(pattern, text))
                     for pattern in PATTERNS]


def test_paths_are_short_and_framework_frames_fold(box, page):
    page.open(convert(box, f"""p;{DISPATCH};tick (/srv/game/scene/main.lua:1) 50
p;{DISPATCH};tick (/srv/game/chat/main.lua:1);say (/srv/game/chat/say.lua:2) 30
p;{DISPATCH};pack (/opt/skynet/lualib/skynet.lua:5) 20
""", "a.html"))
    assert page.texts(".box") == [
        "all", "p", "start_thread ⋯ 4 folded", "pack (skynet.lua:5)", "tick (chat/main.lua:1)",
        "tick (scene/main.lua:1)", "say (say.lua:2)"]
    page.click("say")
    assert "say (/srv/game/chat/say.lua:2)" in page.text("#details")
    page.find("#fold").click()
    assert [page.width(name) for name in ("dispatch", "raw_dispatch", "say")] == [100, 100, 100]
    page.show("view=inverted&search=lua_pcall")
    assert page.texts(".match") == ["raw_dispatch (skynet.lua:9) ⋯ 4 folded"] * 3


@pytest.mark.full
def test_a_long_table_offers_its_other_rows(box, page):
    folded = "".join(f"p;[service s{n % 10}];f{n} {n + 1}\n" for n in range(150))
    page.open(convert(box, folded, "a.html"), "#view=table")
    assert page.texts("#table [data-key^=more]") \
        == ["Show more of the other 50", "Show more of the other 4"]
    page.find(".labels tr:last-child button").click()
    assert (len(page.rows(".labels")), len(page.rows())) == (10, 150)
