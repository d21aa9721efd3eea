"""The figures above a table or a graph describe the stacks that it shows."""
import gzip
import re

import pytest

import pprofs
from reporting import GAME, convert, report

FROZEN = "70.9% compiled, 29.1% in C"
SECOND = 10**9

# Reads no clock, since time in that call would be another activity.
JOB = """
local kept = {}
for i = 1, 1e5 do kept[i] = {} end
local function sweep() for i = 1, 150 do collectgarbage() end end
local function count() for i = 1, 1e8 do end end
sweep() count()
"""


def labelled(box, name, *samples):
    """Each sample is a function, its weight, its activity and its service."""
    return box.write(name, pprofs.encode([("samples", "count")], [
        (function, [weight], {"activity": activity, "service": service})
        for function, weight, activity, service in samples]))


@pytest.fixture
def mixed(box):
    return labelled(box, "mixed", ("f", 500, "compiled", "a"), ("f", 100, "gc", "a"),
                    ("g", 300, "gc", "b"), ("h", 100, "interpreted", "b"))


def heading(text):
    return text.split("\n\n")[0].splitlines()


@pytest.mark.parametrize("words, activity, share", [
    (["--focus", "^f"], "83.3% compiled, 16.7% in the collector", 60),
    (["--ignore", "^f"], "25.0% interpreted, 75.0% in the collector", 40),
    (["--service", "b", "--ignore", "^h"], "100.0% in the collector", 30),
    (["-l", "2"], "55.6% compiled, 44.4% in the collector", 90),
])
def test_filters(box, mixed, words, activity, share):
    lines = heading(report(box, *words, mixed).stdout)
    assert lines[:3] \
        == [f"{10 * share} samples", activity, f"Filtered: {share}.0% of 1000 samples."]
    report(box, *words, "-o", "view.pb.gz", mixed)
    assert heading(report(box, "view.pb.gz").stdout) == lines
    for kind in ("svg", "html"):
        assert activity in report(box, *words, "--format", kind, mixed).stdout


def test_both_sides_of_a_diff(box, mixed):
    other = labelled(box, "other", ("f", 10, "c", "a"), ("g", 10, "gc", "a"))
    lines = heading(box.run(box.luasamp, "diff", "--focus", "^f", mixed, other).stdout)
    assert "Old: 83.3% compiled, 16.7% in the collector" in lines and "New: 100.0% in C" in lines


def test_a_sum(box, mixed):
    other = labelled(box, "other", ("f", 400, "gc", "a"), ("[not sampled]", 100, "outside", "a"))
    assert heading(report(box, mixed, other, box.write("folded", "f 500\n")).stdout) == [
        "2000 samples", "25.0% compiled, 5.0% interpreted, 40.0% in the collector, "
        "5.0% not sampled, 25.0% from files that do not say"]


def test_a_sum_of_views_and_a_view_of_a_view(box):
    gate = convert(box, GAME, "gate.pb.gz", "--service", "gate")
    assert heading(report(box, gate, gate).stdout)[1:] == ["Filtered: 28.0% of 2000 samples."]
    assert heading(report(box, "--ignore", "json", gate).stdout)[1:] \
        == ["Filtered: 8.0% of 1000 samples."]
    two = convert(box, GAME, "two.pb.gz", "-l", "2")
    assert "Only the 2 heaviest" in report(box, two).stdout
    assert heading(report(box, two, two).stdout)[1:] == [
        "Filtered: 60.0% of 2000 samples.",
        "Remarks that hold for only some of the files are left out."]


@pytest.mark.parametrize("order", ["wpp", "pwp", "ppw", "wpw"])
def test_a_warning_in_one_file_outlives_the_sum(box, order):
    packed = convert(box, GAME, "game.pb.gz").read_bytes()
    files = {"p": box.write("plain", pprofs.with_comments(packed, "Shared.")),
             "w": box.write("warned", pprofs.with_comments(packed, "Shared.", "Beware."))}
    assert heading(report(box, *(files[letter] for letter in order)).stdout)[1:] \
        == ["Shared.", "In some of the files: Beware."]


def test_a_share_in_a_comment_is_not_passed_off_as_a_view_s(box):
    packed = convert(box, GAME, "game.pb.gz").read_bytes()
    whole = box.write("whole", pprofs.with_comments(packed, FROZEN))
    view = box.write("view", pprofs.with_comments(packed, FROZEN, "Filtered: 9.0% of 9 samples."))
    assert heading(report(box, whole).stdout) == ["1000 samples", FROZEN]
    for words in (["--focus", "pathfind", whole], ["-l", "2", whole], [view]):
        lines = heading(report(box, *words).stdout)
        assert FROZEN not in lines and f"Before filtering: {FROZEN}" in lines
    assert FROZEN not in report(box, whole, "game.pb.gz").stdout


def test_the_duration_of_a_sum_leaves_out_gaps_and_counts_an_overlap_once(box):
    plain = gzip.decompress(convert(box, GAME, "game.pb.gz").read_bytes())
    files = [box.write(f"at{start}", plain + pprofs.message((9, start * SECOND), (10, 10 * SECOND)))
             for start in (100, 4000, 105, 115)]
    assert heading(report(box, *files).stdout) == ["4000 samples, over 35.00 s"]


def test_a_recording_keeps_what_the_vm_did_in_each_stack(box):
    box.run(box.luasamp, "record", "-o", "a.pb.gz", "--", "lua5.4", box.write("job.lua", JOB))
    for function, activity in (("sweep", "in the collector"), ("count", "interpreted")):
        text = report(box, "--focus", f"^{function} ", "a.pb.gz").stdout
        (share,) = re.findall(rf"([\d.]+)% {activity}", text)
        assert float(share) > 85, text


def test_speedscope_shows_time_that_was_not_sampled_as_no_thread(box):
    strings = ["", "samples", "count", "[not sampled]", "pid", "77"]
    path = box.write("unsampled", pprofs.message(
        (1, pprofs.message((1, 1), (2, 2))),
        (2, pprofs.message((1, 1), (2, 3), (3, pprofs.message((1, 4), (2, 5))))),
        (4, pprofs.message((1, 1), (4, pprofs.message((1, 1))))),
        (5, pprofs.message((1, 1), (2, 3))), *[(6, text) for text in strings]))
    assert '"name":"not sampled (pid 77)"' in report(box, "--format", "speedscope", path).stdout
