"""Judging what tests/acceptance/run left: record, a bare preload, injection, dump and heap."""
import json
import re

from harness import some
from profiles import Profile, function_of
from shares import assert_at_least, assert_shares, gather, margin, truths

HOARD = 20 * 100_000  # bytes of text
WORKLOADS = {
    "lua": {"prefix": "", "in C": "string.gsub", "file": "work.lua", "lines": (5, 6),
            "waits at": [11, 29, 36, 45], "hoard": ("package.loaded", "hoard")},
    "perl": {"prefix": "main::", "in C": "List::Util::first", "file": "work.pl", "lines": (18, 19),
             "waits at": [23, 43, 50, 53], "hoard": ("@main::hoard",)},
}
FAILURES = ("[unwind failed]", "[unknown]", "[truncated]")


def command(box, folder, language, *interpreter, luasamp=None, library=None):
    """The driver's command line, for a run outside any root or guest."""
    return [box.stage / "acceptance/run", folder, luasamp or box.luasamp, library or box.library,
            language, *interpreter]


def _output(folder, name, status=0):
    out, err, code = ((folder / f"{name}.{part}").read_text() for part in ("out", "err", "status"))
    assert int(code) == status, f"{name} ended with {code}{out}\n{err}"
    return out, err


def _way_to(workload, function):
    prefix = workload["prefix"]
    return ["<main>", f"{prefix}outer", workload["in C"], f"{prefix}callback", prefix + function]


def _recording(folder, way, number):
    """The profile and the true shares, from a target that behaved as it does alone."""
    name = f"{way}{number}"
    out, said = _output(folder, f"target{number}" if way == "inject" else name, status=7)
    assert re.fullmatch(r"(ready\n)?TRUTH heavy \S+\nTRUTH light \S+\n", out), out
    if way != "record":
        assert said == ""
        said = _output(folder, name)[1] if way == "inject" else \
            (folder / f"{name}.folded.log").read_text()
    walks = re.search(r" 0 lost; native walk failed in (\S+)%, script walk in (\S+)%", said)
    assert walks and "ptrace stopped" not in said, said
    # The compiler's code around exit has no tables, and one sample of its page faults weighs much.
    profile = Profile.read(folder / f"{name}.folded", said)
    assert max(map(float, walks.groups())) <= 0.5 + margin(0.5, profile.samples), said
    return profile, truths(out)


def _judge_stacks(profile, workload, root):
    """Gives the samples of the two functions."""
    names = [workload["prefix"] + name for name in ("heavy", "light")]
    working = profile.where(lambda stack: set(names) & set(map(function_of, stack)))
    assert_at_least(working, profile, 90)
    way = _way_to(workload, "share_out")
    for stack in some(working.stacks):
        functions = list(map(function_of, stack))
        assert not set(FAILURES) & set(stack), stack
        assert "<main>" in functions, stack
        script = functions.index("<main>")
        assert root in functions[:script], stack
        assert functions[script:script + len(way)] == way, stack
        assert functions[script + len(way)] in names, stack
    for name, line in some(zip(names, workload["lines"])):
        frames = {frame for frame in working.frames() if function_of(frame) == name}
        assert len(frames) == 1 and frames.pop().endswith(f"/{workload['file']}:{line})"), working
    assert_at_least(profile.where(lambda stack: not set(FAILURES) & set(stack)), profile, 99.5)
    return working


def judge_recordings(folder, language, root):
    workload, runs = WORKLOADS[language], []
    for number in some(range(1, len(list(folder.glob("record*.status"))) + 1)):
        for way in ("record", "preload", "inject"):
            profile, shares = _recording(folder, way, number)
            working = _judge_stacks(profile, workload, root)
            name, share = workload["prefix"] + "light", shares["light"]
            assert abs(working.share(name) - share) <= margin(share, working.samples), \
                f"{way}: {name} took {share}%\n{working}"
            runs.append((working, {name: share}))
    whole = sum(working.total for working, _ in runs)
    worth = whole ** 2 / sum(working.total ** 2 / working.samples for working, _ in runs)
    assert_shares(*gather(runs.pop, worth * 0.999))


def judge_dump(folder, language, root):
    workload = WORKLOADS[language]
    out, said = _output(folder, "dump")
    (thread,) = json.loads(out)["threads"]
    assert (thread["state"], said) == ("sleeping", "")
    frames = thread["frames"]
    names = [frame["name"] for frame in frames]
    way = _way_to(workload, "await_line")[::-1]
    assert way[0] in names, names
    script = names.index(way[0])
    assert names[script:script + len(way)] == way, names
    assert [frame["line"] for frame in frames if "line" in frame] == workload["waits at"]
    assert frames[0]["kind"] == "native" and root in names[script + len(way):], names
    assert not set(FAILURES) & set(names)


def judge_heap(folder, language):
    heap = Profile.parse(_output(folder, "heap")[0])
    assert HOARD <= heap.through(*WORKLOADS[language]["hoard"]).total <= 1.01 * HOARD, heap


def judge(folder, language, root="__libc_start_main"):
    """`root` is a native function that every stack has below its script frames."""
    judge_dump(folder, language, root)
    judge_heap(folder, language)
    judge_recordings(folder, language, root)
