"""The graph, Inverted, the Table and `report` agree on every number, under every switch."""
import random
import re

import pytest

import periods
from harness import some
from pages import DISPATCH, ROOT, chromium_page, moment, recording  # noqa: F401
from reporting import GAME, convert, report

NAMES = ["tick (a.lua:1)", "tick (b.lua:1)", "walk (a.lua:9)", "run (c.lua:3)", "memcpy", "pcall",
         "[lua5.4+0x10]", "[lua5.4+0x20]", "[gc]", "[coroutine]", "[unwind failed]"]

# These have a row only for the stacks in which no other frame can take their weight.
PARTIAL = re.compile(r"^(p|lua|lua5.4)$|0x|^\[(table|string|function|userdata|thread)]")

# Every box, with no zoom and however narrow. A function's total is that of its lowest boxes.
BOXES = """
    const drawing = currentDrawing(), {names} = drawing.scene.measure;
    const side = drawing.scene.now.side, sums = {};
    const visit = (box, callers) => {
        const text = names[names[box.name].owner].text;
        if (!callers.includes(text)) sums[text] = (sums[text] ?? 0) + box.now;
        if (!drawing.isInverted) calleesOf(drawing, box).forEach(b => visit(b, [...callers, text]));
    };
    calleesOf(drawing, drawing.root).forEach(box => visit(box, []));
    return Object.entries(sums).map(([text, weight]) => [text, formatWeight(weight, side)]);
"""
TABLE = """return [...document.querySelectorAll('#functions tr')]
    .map(r => [...r.cells].map(c => c.title || c.textContent))"""


def plain(text):
    return re.sub(r",| samples?$", "", text).replace("µs", "us").replace("−", "-")


def rows_of_report(text):
    figures = r" *([\d.]+%(?: ±\S+)?) +([\d.]+(?: [mu]?s| [KMG]?B)?)"
    rows = re.findall(rf"^{figures} {figures}  (.*)$", text, re.M)
    return some(list(row) for row in rows if not re.match(ROOT, row[-1]))


def assert_agreement(box, page, source, address, words):
    expected = rows_of_report(report(box, "--top", 0, *words, source).stdout)
    page.show(f"{address}&view=table&rows=1000")
    assert [list(map(plain, row[:4])) + row[4:] for row in page.run(TABLE)
            if not re.match(ROOT, row[-1])] == expected, address
    for view, column in (("inverted", 1), ("flame&fold=0", 3)):
        page.show(f"{address}&view={view}")
        boxes = {name: plain(weight) for name, weight in page.run(BOXES)}
        for row in some(row for row in expected if column == 1 or not PARTIAL.search(row[-1])):
            assert boxes.get(row[-1], row[1] if float(row[1].split()[0]) == 0 else None) \
                == row[column], (address, view, row)


def random_recording(box, seed, types):
    chance = random.Random(seed)

    def stack():
        roots = ["p", f"[thread {chance.choice((7, 8))} w]",
                 *chance.choice([[], ["[service a]"], ["[service b]"]])]
        body = chance.choices(NAMES, k=chance.randint(1, 6))
        return ";".join(roots + chance.choice([
            body, body, [DISPATCH, *body], [*body, "[table]"], ["main", "epoll_wait"]]))

    stacks = [stack() for _ in range(120)] + ["p;[not sampled]"] * 2
    most = 2 if types == periods.CPU else 90_000
    events = [(chance.choice(stacks), chance.randrange(900) / 100, chance.randint(1, most),
               chance.choice([0, 0, chance.randrange(100) / 100])) for _ in range(1500)]
    return recording(box, "a.pb.gz", 10, events, types=types)


def between(start, end, prefix=""):
    return f"{prefix}from={moment(start)}&{prefix}to={moment(end)}"


@pytest.mark.full(but=["1-cpu"])
@pytest.mark.parametrize("kind", ["cpu", "wall"])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_view_has_the_numbers_of_report(box, page, seed, kind):
    source = random_recording(box, seed, periods.CPU if kind == "cpu" else periods.WALL)
    report(box, "-o", "a.html", source)
    page.open(box.dir / "a.html")
    for address, words in [
            ("", ""), ("unnamed=1", "--unnamed"), ("script=1", "--frames script"),
            ("where.service=a&by=thread", "--where service=a --by thread"),
            ("no-idle=1&where.service=", "--where service=" + " --no-idle" * (kind == "wall")),
            (between(2.37, 3.01), "--from +2.37 --to +3.01"),
            (between(0.5, 9.2) + "&where.tid=7&script=1",
             "--from +0.5 --to +9.2 --where tid=7 --frames script")]:
        assert_agreement(box, page, source, address, words.split())


@pytest.mark.parametrize("types, end, is_rough", [
    (periods.WALL, 9, True), (periods.WALL, 11, False), (periods.CPU, 9, False)])
def test_a_short_range_of_waits_is_called_rough(box, page, types, end, is_rough):
    source = recording(box, "a.pb.gz", 20, [("p;read", 1, 5), ("p;read", 15, 5)], types=types)
    report(box, "-o", "a.html", source)
    page.open(box.dir / "a.html", f"#{between(0, end)}")
    texts = page.text("#summary"), report(box, "--to", f"+{end}", source).stdout
    assert ["a short range are rough" in text for text in texts] == [is_rough] * 2


def test_two_ranges_compare_as_in_diff(box, page):
    source = random_recording(box, 3, periods.CPU)
    report(box, "--to", "+2", "-o", "old.pb.gz", source)
    report(box, "--from", "+3", "-o", "new.pb.gz", source)
    report(box, "-o", "a.html", source)
    text = box.run(box.luasamp, "diff", "--top", 0, "old.pb.gz", "new.pb.gz").stdout
    figures = r" +([\d.]+%) +([\d.]+%) +([+-][\d.]+) (~| )"
    expected = {row[-1]: [*row[:2], f"{row[3]} {row[2]}".strip(),
                          *row[4:6], f"{row[7]} {row[6]}".strip()]
                for row in some(re.findall(rf"^{figures}{figures} .*?(\S+(?: \S+)?)$", text, re.M))
                if not re.match(ROOT, row[-1])}
    page.open(box.dir / "a.html", f"#view=table&{between(3, 10)}&{between(0, 2, 'old-')}")
    assert {row[-1]: list(map(plain, row[:-1])) for row in page.run(TABLE)
            if not re.match(ROOT, row[-1])} == expected


@pytest.mark.full
def test_unnamed_sets_the_switch(box, page):
    for words, width in (([], 50), (["--unnamed"], 40)):
        page.open(convert(box, GAME, "a.html", *words), "#view=inverted")
        assert (page.width("pathfind"), page.find("#unnamed").is_selected()) == (width, bool(words))


def test_a_real_recording_with_lines_and_source(box, page):
    for file in some((box.examples / "game").iterdir()):
        box.write(file.name, file.read_text() + "-- </script><img src=x onerror=window.hacked=1>\n")
    box.run(box.luasamp, "record", "--lines", "--mode", "cpu,alloc", "-o", "a.pb.gz", "--",
            "lua5.4", "game.lua", "0.6")
    report(box, "--source", "-o", "a.html", "a.pb.gz")
    page.open(box.dir / "a.html")
    for mode in ("alloc", "cpu"):
        assert_agreement(box, page, "a.pb.gz", f"mode={mode}", ["--mode", mode])
    page.show("view=table")
    page.row("pathfind (./ai.lua:20)").click()
    listing = report(box, "--source", "--top", 0, "a.pb.gz").stdout
    lines = re.search(r"^\./ai\.lua.*?\n\n", listing, re.M | re.S)[0]
    shares = {number: [own, total, number, text] for own, total, number, text
              in re.findall(r"^ *([\d.]+%) +([\d.]+%) +(\d+)  (.*)$", lines, re.M)}
    hot = page.run("return [...document.querySelectorAll('.hot')]"
                   ".map(r => [...r.cells].map(c => c.textContent))")
    for row in some(row for row in hot if row[0] != "0.0%"):
        assert row == shares[row[2]]
    assert "-- </script><img" in page.text("#source")


@pytest.mark.full
def test_source_that_is_missing_or_far_from_any_frame_stays_out(box, page):
    box.write("a.lua", "function f()\n" + "\n" * 100 + "secret = 1\n")
    path = convert(box, "p;f (a.lua:1) 5\np;g (gone.lua:7) 5\n", "a.html", "--source")
    assert "secret" not in path.read_text()
    page.open(path)
    page.click("f")
    assert "function f()" in page.text("#source") and "--lines" in page.text("#source")
    page.show("pick=g (gone.lua:7)")
    assert "gone.lua: No such file or directory; --source-root" in page.text("#source")


@pytest.mark.full
def test_a_heap_snapshot_has_the_rows_of_report(box, page):
    folded = "lua;_G;cache;[*] 3000\nlua;_G;users;cache 2000\nlua;[string table] 500\n"
    page.open(convert(box, folded, "a.html"))
    assert page.width("users") == 36 and not page.find("#timeline").is_displayed()
    assert_agreement(box, page, "converted.in", "pick=_G", [])
