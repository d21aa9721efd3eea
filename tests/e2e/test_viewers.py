"""Other people's programs read what luasamp writes."""
import random
import re
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest

from harness import some
from needs import needs_speedscope
from profiles import Profile
from reporting import GAME, ODD, ODD_NAMES, convert, stacks_of
from viewers import pprof, pprof_top, speedscope_table, svg_titles

PATHFIND = "pathfind (game/ai.lua:12)"


def test_pprof_shows_the_totals(box):
    heading, rows = pprof_top(convert(box, GAME, "a.pb.gz", "--mode", "cpu"))
    assert "File: game\nType: samples\n" in heading and "of 1000 total" in heading
    assert (rows[PATHFIND], rows["memcpy"]) == (("400", "550"), ("320", "320"))


def test_pprof_shows_files_lines_and_time(box):
    path = convert(box, GAME, "a.pb.gz", "--mode", "offcpu")
    assert pprof_top(path, "-files")[1]["game/ai.lua"] == ("400us", "550us")
    assert f"{PATHFIND} game/ai.lua:12" in pprof_top(path, "-lines")[1]


def test_pprof_shows_odd_names(box):
    assert pprof_top(convert(box, ODD, "a.pb.gz"))[1] \
        == {"odd": ("0", "100"), **{name: ("10", "10") for name in ODD_NAMES.values()}}


def test_what_pprof_merges_is_read_back(box):
    path = convert(box, GAME, "a.pb.gz")
    merged = box.write("merged.pb.gz", pprof("-proto", path, path))
    assert stacks_of(box, merged) == Profile.parse(GAME * 2).stacks


@pytest.mark.full(but=["a.speedscope.json"])
@needs_speedscope
@pytest.mark.parametrize("name", ["a.speedscope.json", "a.folded", "a.pb.gz"])
def test_speedscope_shows_the_totals(box, browser, name):
    rows = speedscope_table(browser, convert(box, GAME, name))
    assert rows["game"][0] == "1,000 (100%)"
    assert rows[PATHFIND] == ("550 (55%)", "400 (40%)")


@pytest.mark.full
@needs_speedscope
def test_speedscope_shows_odd_names_and_time(box, browser):
    rows = speedscope_table(browser, convert(box, ODD, "a.speedscope.json", "--mode", "wall"))
    assert {name: rows[name][0] for name in rows if name != "odd"} \
        == {name: "10.00µs (10%)" for name in ODD_NAMES.values()}


def test_xmllint_reads_odd_names(box):
    assert sorted(svg_titles(convert(box, ODD, "a.svg"))) == sorted(
        ["all (100 samples, 100.00%)", "odd (100 samples, 100.00%)",
         *(f"{name} (10 samples, 10.00%)" for name in ODD_NAMES.values())])


def test_each_box_of_a_random_profile_is_where_its_stacks_put_it(box):
    chance = random.Random(1)
    stacks = {tuple(chance.choices("abcde", k=chance.randint(1, 7))): chance.randint(1, 99)
              for _ in range(1500)}
    total, weights, callees = sum(stacks.values()), Counter(), defaultdict(set)
    for stack, count in stacks.items():
        for depth in range(len(stack) + 1):
            weights[stack[:depth]] += count
            callees[stack[:depth]].update(stack[depth:depth + 1])

    def boxes(path, start):
        """Narrow callees share a box to the right of the others, and its own weight follows."""
        yield path, start, weights[path]
        narrow = []
        for callee in [(*path, name) for name in sorted(callees[path])]:
            if weights[callee] / total * 1180 < 0.1:
                narrow.append(weights[callee])
                continue
            yield from boxes(callee, start)
            start += weights[callee]
        if sum(narrow) / total * 1180 >= 0.1:
            yield (*path, rf"\[{len(narrow)} narrow callees\]"), start, sum(narrow)
    visible = list(boxes((), 0))
    assert 100 < len(visible) < len(weights)

    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items())
    groups = ElementTree.parse(convert(box, text, "a.svg")).findall("{*}g/{*}g")
    bottom = int(groups[0][1].get("y"))
    assert len(groups) == len(visible)
    for (title, rect, _), (path, start, weight) in some(zip(groups, visible)):
        assert re.match(rf"{path[-1] if path else 'all'} \({weight} samples", title.text)
        assert int(rect.get("y")) == bottom - 17 * len(path)
        assert float(rect.get("x")) == pytest.approx(10 + 1180 * start / total, abs=0.01)
        assert float(rect.get("width")) == pytest.approx(1180 * weight / total, abs=0.01)
