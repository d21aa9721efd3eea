"""The sampling error that report, diff and the page print, and when they print none."""
import json
import math
import re

import pytest

import pprofs
from harness import some
from reporting import convert, report, stacks_of

HALVES = "p;a 500\np;b 500\n"
SHORT = "p;a 450\np;b 450\np;[not sampled] 100\n"
STEP = "kept step with the kernel's tick"
ASSUMES = "assumes that each count is one sample"


def recording(box, name, stacks, *comments):
    packed = convert(box, stacks, name, "--mode", "cpu").read_bytes()
    return box.write(f"{name}.in", pprofs.with_comments(packed, *comments))


def margins(text):
    """Each function's self share and its margin."""
    rows = re.findall(r"^ *([\d.]+)% ±([\d.]+) .*% ±\S+ +\d+  (.*)$", text, re.M)
    return {name: (float(share), float(margin)) for share, margin, name in some(rows)}


def side_of(page):
    return json.loads(re.search(r'"now":(\{.*?\})', page)[1])


def test_keeping_step_survives_and_withholds_every_margin(box):
    plain = recording(box, "a.pb.gz", "p;a 900\np;b 100\n", "observations=1000")
    stepping = recording(box, "b.pb.gz", HALVES, "observations=1000", "keeps_step: ")
    assert "±" in report(box, plain).stdout and STEP not in report(box, plain).stdout
    report(box, "--ignore", "nothing", "-l", "2", "-o", "sum.pb.gz", plain, stepping, plain)
    assert any(STEP in text
               for text in pprofs.decode((box.dir / "sum.pb.gz").read_bytes()).comments)
    for kind in ("text", "html", "svg"):
        text = report(box, "--format", kind, "sum.pb.gz").stdout
        assert "kept step" in text and "perf_event_paranoid=2" in text and "--engine ptrace" in text
    assert "±" not in report(box, "sum.pb.gz").stdout
    assert side_of(report(box, "--format", "html", "sum.pb.gz").stdout)["observations"] == 0
    assert STEP in report(box, "-f", "sum.pb.gz").stderr
    for files in ((plain, stepping), (stepping, plain)):
        text = box.run(box.luasamp, "diff", *files).stdout
        assert STEP in text and "sampling error" not in text and "~" not in text


@pytest.mark.parametrize("name", ["a.folded", "a.bt", "a.pb.gz"])
def test_time_that_was_not_sampled_widens_the_margin(box, name):
    path = convert(box, SHORT, name)
    text = report(box, path).stdout
    assert margins(text)["a"] == (45, 13.3)  # 10 + 1.96 * sqrt(0.45 * 0.55 / 900)
    assert "includes 10.0 points" in text
    assert stacks_of(box, path)[("p", "[not sampled]")] == 100


def test_a_filter_does_not_hide_what_was_not_sampled(box):
    """Of the 1000, `a` may have had 450 or 550."""
    convert(box, SHORT, "view.pb.gz", "--focus", "^[ab]$")
    assert margins(report(box, "view.pb.gz").stdout)["a"] == (50, 13.3)
    assert margins(report(box, "view.pb.gz", "view.pb.gz").stdout)["a"] == (50, 12.4)
    assert side_of(report(box, "--format", "html", "view.pb.gz").stdout)["unsampled"] == 10


def test_a_change_that_unsampled_time_can_explain_is_put_down_to_chance(box):
    old = box.write("old", "p;a 50000\np;b 50000\n")
    new = box.write("new", "p;a 40000\np;b 50000\np;[not sampled] 10000\n")
    assert "as all of them are" in box.run(box.luasamp, "diff", old, new).stdout


@pytest.mark.parametrize("count", [20, 300])
def test_the_interval_holds_near_nothing_and_near_everything(box, count):
    """For each true share, the exact chance of a result whose printed interval holds it."""
    seen = range(min(count, 24))
    rows = {}
    for hits in some(seen):
        stacks = f"p;top;rest {count - hits}\np;top {hits}\n"
        found = margins(report(box, "--top", "0", box.write("in", stacks)).stdout)
        rows[hits] = found["top"]
        assert found["rest"][1] == found["top"][1]
    for expected in (0.1, 0.2, 0.5, 1, 2, 2.9, 3.2, 5, 8):
        truth = expected / count
        held = sum(math.comb(count, hits) * truth**hits * (1 - truth)**(count - hits)
                   for hits, (share, margin) in rows.items() if abs(100 * truth - share) <= margin)
        assert held >= 0.95, expected


def test_a_filter_leaves_its_part_of_the_observations(box):
    path = recording(box, "a.pb.gz", "p;a 1000\np;b 1000\np;c 7990\np;d 10\n", "observations=500")
    assert margins(report(box, "--focus", "^[ab]$", path).stdout)["a"] == (50, 9.7)  # of 100
    assert margins(report(box, "--focus", "^d$", path).stdout)["d"] == (100, 79.4)  # of 1


def test_heavy_samples_do_not_borrow_the_certainty_of_light_ones(box):
    """Half of the sum rests on 10 observations, which makes it as good as 40."""
    coarse = recording(box, "a.pb.gz", HALVES, "observations=10")
    fine = recording(box, "b.pb.gz", HALVES, "observations=1000")
    assert margins(report(box, coarse, fine).stdout)["a"] == (50, 14.9)


def test_a_file_without_a_count_of_observations_says_what_is_assumed(box):
    folded = box.write("folded", HALVES)
    counted = recording(box, "a.pb.gz", HALVES, "observations=1000")
    report(box, "-o", "mixed.pb.gz", counted, folded)
    assert ASSUMES not in report(box, counted, counted).stdout
    for words in (["report", folded], ["report", "mixed.pb.gz"], ["diff", counted, folded],
                  ["report", "--format", "html", folded],
                  ["diff", "--format", "svg", folded, counted]):
        assert ASSUMES in box.run(box.luasamp, *words).stdout
