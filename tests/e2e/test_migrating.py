"""The command lines of docs/migrating.md, and the other profilers' spellings."""
import os
import re

import pytest

import pprofs
from harness import REPO, some, wait_until
from profiles import Profile
from reporting import report

GUIDE = (REPO / "docs/migrating.md").read_text()

# Spends CPU time in `spin` and in the kernel, 40 calls deep, and blocks in `nap`.
WORKLOAD = """
local zero = io.open("/dev/zero")
local function spin() for i = 1, 5e6 do local _ = i % 7 end for _ = 1, 9 do zero:read(1e6) end end
local function nap() os.execute("sleep 0.05") end
local function descend(n) if n > 0 then descend(n - 1) else spin() nap() end end
io.open("started", "w"):close()
repeat descend(40) until os.clock() > tonumber(arg[1])
"""
PERL_WORKLOAD = "sub spin { my $x; $x += $_ for 1 .. 1e5 } open my $f, '>started'; spin() while 1"


def start(box, *command):
    process = box.start(*command or ("lua5.4", box.write("job.lua", WORKLOAD), 1000))
    wait_until((box.dir / "started").exists, "the workload")
    return process.pid


def record(box, *options):
    result = box.run(box.luasamp, "record", "-f", "--no-children", *options, "--", "lua5.4",
                     box.write("job.lua", WORKLOAD).name, 0.4)
    profile = Profile.parse(result.stdout)
    profile.said = result.stderr
    assert profile.total
    return profile


def is_script(frame):
    return ".lua:" in frame


def is_kernel(frame):
    return frame.endswith("_[k]")


@pytest.mark.parametrize("old, new", re.findall(r"^\| `(.*)` \| `(luasamp.*)` \|$", GUIDE, re.M))
def test_each_command_of_the_guide_shows_the_workload(box, old, new):
    pid = start(box, *(["perl", "-e", PERL_WORKLOAD] if old.startswith("pl-") else []))
    # So that the number of samples ends the run, however busy the machine is.
    new = re.sub(r"(-t|PID) \d+", r"\1 1000", new).replace("record", "record --max 30")
    new = new.replace("--freq=10 --max=100", "--freq=100 --max=30")
    program, *words = re.sub(r"\b(PID|TID)\b", str(pid), new).split()
    shown = box.run(box.stage / program, *words).stdout
    for path in [*box.dir.glob("*.bt"), *box.dir.glob("*.folded")]:
        shown += report(box, "-f", path).stdout
    assert ("_[k]" if "-K" in words else "main::spin" if old.startswith("pl-")
            else "job.lua:") in shown


def test_script_frames_only(box):
    frames = record(box, "--lua-user-stacks-only").frames()
    assert "spin (job.lua:3)" in frames and not frames & {"lua_pcallk", "read"}


def test_native_frames_only(box):
    frames = record(box, "--disable-lua-user-trace").frames()
    assert "lua_pcallk" in frames and not any(map(is_script, some(frames)))


@pytest.mark.full(but=["--max-frame-depth"])
@pytest.mark.parametrize("option", ["--max-frame-depth", "--perf-max-stack-depth"])
def test_depth(box, option):
    profile = record(box, option, 10)
    in_script = profile.where(lambda stack: is_script(stack[-1]))  # no inlined C comes on top
    assert max(map(len, in_script.stacks)) == 11 and "[truncated]" in in_script.frames()


@pytest.mark.full(but=["options3-True-True"])
@pytest.mark.parametrize("options, user, kernel", [
    (["-u"], True, False), (["-U"], True, False), (["--user-stacks-only"], True, False),
    (["-k", "-u"], True, True), (["-K"], False, True), (["--kernel-stacks-only"], False, True)])
def test_user_and_kernel_frames(box, options, user, kernel):
    frames = record(box, "--mode", "offcpu", *options).frames()
    assert (any(map(is_script, frames)), any(map(is_kernel, frames))) == (user, kernel)


def test_the_delimiter_is_between_user_and_kernel_frames(box):
    stacks = [stack for stack in record(box, "--mode", "offcpu", "-k", "-d").stacks if "-" in stack]
    for stack in some(stacks):
        at = stack.index("-")
        assert all(map(is_kernel, some(stack[at + 1:])))
        assert not any(map(is_kernel, some(stack[:at])))


@pytest.mark.full
@pytest.mark.parametrize("option", ["-I", "--include-idle"])
def test_idle_time(box, option):
    assert {"spin (job.lua:3)", "nap (job.lua:4)"} <= record(box, option).frames()


def test_frequency_pid_and_trailing_seconds(box):
    box.run(box.luasamp, "record", "--freq=49", "-o", "a.pb.gz", "--pid", start(box), "1")
    profile = pprofs.decode((box.dir / "a.pb.gz").read_bytes())
    assert profile.period == round(1e9 / 49) and profile.duration_ns >= 1e9


def test_one_cpu(box):
    cpu = min(os.sched_getaffinity(0))
    for chosen, has_samples in ((cpu, True), (cpu + 1, False)):
        result = box.run("taskset", "-c", cpu, box.luasamp, "record", "-f", "-C", chosen, "--",
                         "lua5.4", box.write("job.lua", WORKLOAD), 0.2)
        assert bool(result.stdout) == has_samples


@pytest.mark.full
@pytest.mark.parametrize("option, value", [("-a", "-DMAXACTION=100000"),
                                           ("--stack-storage-size", "8192")])
def test_an_option_without_effect_says_so(box, option, value):
    assert f"{option} has no effect" in record(box, option, value).said


@pytest.mark.parametrize("words, message", [
    (["-c", "1000000", "--", "true"], "samples by time"),
    (["-F", "99"], "no system-wide mode"),
    (["-f", "5"], "no system-wide mode"),
])
def test_what_is_refused_is_explained(box, words, message):
    assert message in box.run(box.luasamp, "record", *words, status=2).stderr
