"""report and diff on pprof files of any sample type, and what survives from pprof to pprof."""
import json
import re
import subprocess
from collections import Counter

import pytest

import gos
import pprofs
from harness import REPO, some
from reporting import GAME, convert, report, stacks_of, table

HEAP_TYPES = [("alloc_objects", "count"), ("alloc_space", "bytes"),
              ("inuse_objects", "count"), ("inuse_space", "bytes")]
CPU_TYPES = [("samples", "count"), ("cpu", "nanoseconds")]
HEAP = [("main;keep", [3, 3 << 20, 3, 3 << 20], {"bytes": (1 << 20, ""), "agent": "a;b"}),
        ("main;drop", [900, 9 << 20, 0, 0], {"age": (-5, "seconds")}),
        ("main;small", [1, 512, 1, 512], {})]


@pytest.fixture
def heap(box):
    return box.write("heap", pprofs.encode(HEAP_TYPES, HEAP, ("space", "bytes"), 4096))


def converted(box, *words):
    report(box, "-o", "out.pb.gz", *words)
    return pprofs.decode((box.dir / "out.pb.gz").read_bytes())


def as_given(profile):
    return [(";".join(sample.frames), sample.values, sample.labels) for sample in profile.samples]


def test_bytes_are_shown_as_sizes_without_a_margin(box, heap):
    text = report(box, heap).stdout
    assert text.startswith("Live memory profile: 3.0 MB\n") and "±" not in text
    assert re.search(r" 512 B  small\n", text) and " Size " in text
    assert list(table(text)) == ["keep", "small", "main"]
    assert "--mode chooses among alloc_objects, alloc_space, inuse_objects, inuse_space." in text
    assert "keep (3.0 MB, 99.98%)" in report(box, "--format", "svg", heap).stdout
    (shown,) = json.loads(report(box, "--format", "speedscope", heap).stdout)["profiles"]
    assert (shown["unit"], shown["weights"]) == ("bytes", [3 << 20, 512])


@pytest.mark.parametrize("kind, headline, drop", [
    ("alloc_objects", "alloc_objects profile: 904 objects", 900),
    ("alloc_space", "Allocation profile: 12.0 MB", 9 << 20),
])
def test_a_type_is_chosen_by_mode_or_by_the_file(box, heap, kind, headline, drop):
    assert report(box, "--mode", kind, heap).stdout.startswith(headline + "\n")
    assert stacks_of(box, "--mode", kind, heap)[("main", "drop")] == drop
    assert converted(box, "--mode", kind, heap).default_type == kind
    assert report(box, "out.pb.gz").stdout.startswith(headline + "\n")


def test_other_units_keep_their_names(box):
    path = box.write("power", pprofs.encode([("energy", "joules")], [("f", [7], {})]))
    assert report(box, path).stdout.startswith("energy profile: 7 joules\n")


@pytest.mark.parametrize("mode", ["space", "cpu"])
def test_a_type_that_the_file_lacks(box, heap, mode):
    assert f"no sample type '{mode}'; --mode takes one that it has: alloc_objects, alloc_space, " \
        in report(box, "--mode", mode, heap, status=1).stderr


def test_a_mode_that_no_file_explains(box):
    assert "--mode takes cpu, offcpu, wall, await, alloc or live, not 'alloc_space'; see " \
        "`luasamp report --help`" \
        in report(box, "--mode", "alloc_space", box.write("game", GAME), status=2).stderr
    cpu = convert(box, GAME, "cpu.pb.gz", "--mode", "cpu")
    result = report(box, "--mode", "wall", cpu)
    assert result.stdout.startswith("CPU profile") and "holds CPU samples" in result.stderr


def test_an_empty_type_names_the_others(box):
    path = box.write("freed", pprofs.encode(HEAP_TYPES, HEAP[1:2]))
    assert "for inuse_space; --mode takes alloc_objects, " in report(box, path, status=1).stderr


@pytest.mark.parametrize("command", ["report", "diff"])
def test_unlike_units_are_refused(box, heap, command):
    def refusal(*files):
        return box.run(box.luasamp, command, *files, status=1).stderr

    allocs = box.write("allocs", pprofs.encode(HEAP_TYPES[:2], [("f", [1, 2], {})]))
    assert re.search(r"cannot .*allocated bytes", refusal(heap, allocs))
    assert "CPU samples" in refusal(heap, convert(box, GAME, "cpu.pb.gz", "--mode", "cpu"))
    folded = box.write("folded", "main;keep 1048576\n")
    for files in ((heap, folded), (folded, heap)):
        advice = re.search(r"; (--mode \S+) says", refusal(*files))[1].split()
        shown = box.run(box.luasamp, command, *advice, *files).stdout
        assert f"Live memory profile: {'4.0' if command == 'report' else '1.0'} MB" in shown


def test_every_value_and_label_survives(box, heap):
    again = converted(box, heap)
    assert (again.types, again.period_type, again.period) == (HEAP_TYPES, ("space", "bytes"), 4096)
    assert as_given(again) == HEAP
    assert as_given(converted(box, "--ignore", "keep", heap)) == HEAP[1:]
    assert as_given(converted(box, "--ignore", "drop", heap)) == [HEAP[0], HEAP[2]]
    assert as_given(converted(box, "-l", "1", heap)) == HEAP[:1]
    assert as_given(converted(box, heap, heap)) \
        == [(stack, [2 * value for value in values], labels) for stack, values, labels in HEAP]


def test_a_sum_of_files_with_different_types_says_what_it_keeps(box, heap):
    other = box.write("other", pprofs.encode(HEAP_TYPES[3:], [("main;small", [8], {})]))
    assert "so it keeps only live bytes" in report(box, "-o", "x.pb.gz", heap, other).stderr
    both = converted(box, heap, other)
    assert both.types == HEAP_TYPES[3:]
    assert [sample.values for sample in both.samples] == [[3 << 20], [520]]


def test_a_filter_s_figure_is_not_given_to_another_type(box, heap):
    converted(box, "--focus", "keep", heap)
    assert "Filtered: 100.0% of 3.0 MB." in report(box, "out.pb.gz").stdout
    assert "Filtered: the file holds only some of the stacks.\n\n" \
        in report(box, "--mode", "alloc_objects", "out.pb.gz").stdout


def timed(box, name, period, *samples):
    return box.write(name, pprofs.encode(CPU_TYPES, [
        (stack, [1, period], {"timestamp": (time, "nanoseconds")} if time else {})
        for stack, time in samples], CPU_TYPES[1], period))


def test_the_times_of_samples_survive(box):
    def times(*words):
        return [(stack, values[0], labels.get("timestamp", [0])[0])
                for stack, values, labels in as_given(converted(box, *words))]

    slow = timed(box, "slow", 10**7, ("h", 0), ("f", 10), ("g", 20), ("f", 30))
    assert times(slow) == [("h", 1, 0), ("f", 1, 10), ("g", 1, 20), ("f", 1, 30)]
    assert times("--focus", "f", slow) == [("f", 1, 10), ("f", 1, 30)]
    fast = timed(box, "fast", 5 * 10**6, ("f", 0))
    doubled = [("h", 2, 0), ("f", 2, 10), ("g", 2, 20), ("f", 2, 30)]
    assert times(fast, slow) == [("f", 1, 0), *doubled]
    assert times(slow, fast) == [*doubled, ("f", 1, 0)]
    assert stacks_of(box, slow, fast) == {("h",): 2, ("f",): 5, ("g",): 2}


def test_the_limits_of_types(box):
    def refusal(types):
        return report(box, box.write("wide", pprofs.encode(types, [])), status=1).stderr

    assert "more than the limit of 64 sample types" in refusal([("a", "b")] * 65)
    assert "longer than the limit of 127 bytes" in refusal([("a" * 128, "b")])


def sums(profile):
    found = Counter()
    for sample in some(profile.samples):
        names = tuple(frame.split(" (")[0] for frame in sample.frames) or ("[unknown]",)
        for column, value in enumerate(sample.values):
            found[names, frozenset(sample.labels.items()), column] += value
    return found


@pytest.mark.full
def test_the_profiles_of_go_s_runtime(box):
    def go(*words):
        return subprocess.run(["go", *words], cwd=box.dir, env=gos.ENVIRONMENT, check=True,
                              capture_output=True, text=True).stdout

    go("run", REPO / "tests/hosts/go/profiles/main.go")
    for kind, title in [("cpu", "CPU"), ("heap", "Live memory"), ("allocs", "Allocation"),
                        ("mutex", "delay"), ("block", "delay"), ("goroutine", "goroutine")]:
        path = box.dir / f"{kind}.pb.gz"
        before, after = pprofs.decode(path.read_bytes()), converted(box, path)
        assert report(box, path).stdout.startswith(f"{title} profile: ")
        assert (after.types, after.period, sums(after)) \
            == (before.types, before.period, sums(before))
        first, second = (re.findall(r"(?m)(?:^Type: \w+| of \S+ total)$", go(
            "tool", "pprof", "-top", "-nodefraction=0", file)) for file in (path, "out.pb.gz"))
        assert len(first) == 2 and first == second
    assert re.search(r" 8\.0 MB  main\.keep ", report(box, "heap.pb.gz").stdout)
    # The runtime may keep a few bytes of its own that it made on the way.
    assert sum(size for stack, size in stacks_of(box, "heap.pb.gz").items()
               if "main.drop" in "".join(stack)) < 1 << 20
    assert re.search(r" 8\.0 MB  main\.drop ", report(box, "allocs.pb.gz").stdout)
    assert {stack[0] for stack in stacks_of(box, "--where", "route=/a;b", "--by", "route",
                                            "cpu.pb.gz")} == {"[route /a:b]"}
