"""arm64, under emulation. Each guest is booted once, for all the tests that judge its results."""
import functools
import json
import re

import pytest

import acceptance
import arm64
import test_hazards
import memories
import stalls
from harness import some
from offcpu import kernel_frames, naps
from shares import assert_at_least, assert_nearly_all, margin, truths

pytestmark = pytest.mark.full

INTERPRETERS = pytest.mark.parametrize("interpreter", ["lua5.4", "luajit", "perl"])
LUAS = pytest.mark.parametrize("lua", ["lua5.4", "luajit"])
boot = functools.cache(arm64.boot)


def on(*names):
    return pytest.mark.parametrize("guest", [
        pytest.param(name, marks=pytest.mark.xdist_group(f"arm64-{name}")) for name in names],
        indirect=True)


@pytest.fixture
def guest(request, stage):
    return boot(stage, request.param)


def assert_whole(profile):
    assert "native walk failed in 0.0%, script walk in 0.0%" in profile.said, profile.said
    assert not set(acceptance.FAILURES) & profile.frames(), profile


def assert_split(profile, prefix=""):
    """Of the functions that the workload has timed."""
    shares = {prefix + name: share for name, share in truths(profile.printed).items()}
    working = profile.where(lambda stack: any(frame.split(" (")[0] in shares for frame in stack))
    assert working.samples > 80, profile
    for name, share in some(shares.items()):
        assert abs(working.share(name) - share) <= margin(share, working.samples), working


def assert_naps(profile, prefix=""):
    accounts = naps(profile.printed)
    brief, lengthy = (profile.through(prefix + name).total for name in ("brief", "lengthy"))
    truth = 100 * accounts["brief"].asleep / (accounts["brief"].asleep + accounts["lengthy"].asleep)
    assert abs(100 * brief / (brief + lengthy) - truth) <= margin(truth, 1200), profile


@on("4k", "16k")
def test_the_machine_is_the_one_meant(guest, request):
    is_first = request.node.callspec.params["guest"] == "4k"
    features = guest.output("features")[0].split()
    assert [name in features for name in ("paca", "bti", "sve")] == [is_first] * 3
    assert guest.output("pages")[0] == ("4\n" if is_first else "16\n")
    assert guest.output("user")[0] == "nobody\n"
    assert (" signed 0 " not in guest.output("steps")[0]) == is_first


@on("4k", "16k")
@INTERPRETERS
def test_the_main_commands_give_right_results(guest, interpreter):
    acceptance.judge(guest.folder / interpreter, "perl" if interpreter == "perl" else "lua")


@on("4k", "16k")
def test_a_walk_is_right_at_every_instruction(guest):
    out = guest.output("steps")[0]
    counts = {name: int(count) for name, count in re.findall(r"(\w+) (\d+)", out.splitlines()[-1])}
    assert counts["steps"] > 3000 and counts["signals"] > 50 and counts["blocked"] >= 7, out
    assert counts["wrong"] == 0, out
    assert counts["gaps"] <= 2, out  # after a call by pointer, and in the vDSO


@on("4k", "16k")
def test_a_borrowed_thread_survives_a_signal_or_our_death_at_each_step(guest):
    turns = re.findall(r"^\w+ (?:signalled|killed) (\d+)$", guest.output("borrow")[0], re.M)
    assert len(turns) == 12 and min(map(int, turns)) > 20


@on("4k")
@pytest.mark.parametrize("name", ["lua5.1", "lua5.2", "lua5.3", "hidden-lua", "framepointer"])
def test_other_luas_and_frame_pointers(guest, name):
    profile = guest.profile(f"split-{name}")
    assert_whole(profile)
    assert_split(profile)
    assert_at_least(profile.through("scheduler", "coroutine.resume", "[coroutine]", "worker"),
                    profile.through("scheduler"), 99)


@on("4k")
@pytest.mark.parametrize("lua", ["lua5.1", "lua5.4", "hidden-lua"])
def test_lines_come_from_the_interpreters_register(guest, lua):
    profile = guest.profile(f"lines-{lua}")
    counts = [profile.through(f"<main> (/guest/lines.lua:{line})").total for line in (5, 6, 7)]
    for count in some(counts):
        assert abs(100 * count / sum(counts) - 100 / 3) <= margin(100 / 3, sum(counts)), profile


@on("4k", "16k")
@INTERPRETERS
def test_the_ptrace_engine(guest, interpreter):
    profile = guest.profile(f"ptrace-{interpreter}", status=7)
    assert "ptrace" in profile.said
    prefix = "main::" * (interpreter == "perl")
    assert_split(profile, prefix)
    working = profile.through(prefix + "heavy")
    assert working.through("__libc_start_main", "<main>", prefix + "outer", prefix + "callback",
                           prefix + "heavy").total == working.total, working


@on("4k", "16k")
@INTERPRETERS
def test_time_off_the_cpu(guest, interpreter):
    profile = guest.profile(f"offcpu-{interpreter}")
    prefix = "main::" * (interpreter == "perl")
    assert_naps(profile, prefix)
    sleeping = profile.through(prefix + "lengthy")
    assert sleeping.through("__libc_start_main", prefix + "lengthy").total == sleeping.total
    assert not set(acceptance.FAILURES) & sleeping.frames(), sleeping


@on("4k", "16k")
def test_wall_time(guest):
    profile = guest.profile("wall")
    blocked = profile.through("[blocked]")
    blocked.printed = profile.printed
    assert_naps(blocked)
    assert profile.through("[running]", "<main>").total, profile


@on("4k", "16k")
def test_stops_make_no_call_of_an_event_loop_fail(guest):
    assert int(re.search(r"(\d+) stops of", guest.profile("loop").said)[1]) > 50
    assert guest.output("loop-host") == ("ready\nunharmed\n", "")


@on("4k", "16k")
def test_a_thread_in_a_handler_is_not_borrowed(guest):
    profile = guest.profile("handler")
    assert "with ptrace" in profile.said and "a signal handler" in profile.said
    assert_nearly_all(profile, "main", "raise", "on_hangup", "busy")
    assert guest.output("handler-host") == ("ready\nunharmed\n", "")


@on("4k", "16k")
@LUAS
def test_allocations_and_leaks(box, guest, lua):
    leaked = memories.bytes_in(guest.output(f"memory-{lua}")[0])
    alloc, live = (memories.read(box, mode, guest.folder / f"memory-{lua}.pb.gz")
                   for mode in ("alloc", "live"))
    assert live.share("leak") >= 95 and alloc.share("churn") > 80
    memories.assert_bytes(live.through("leak"), leaked)


@on("4k", "16k")
@LUAS
def test_latency(guest, lua):
    out = guest.output(f"latency-{lua}")[0]
    assert re.search(r"^10001 calls of", out, re.M) and re.search(r"^ *10000 .* quick ", out, re.M)
    longest = float(re.search(r"^ *1 +([\d.]+) ms .* pcall +slow ", out, re.M)[1])
    assert 50 <= longest <= 1005 * float(re.search(r"TOOK (\S+)", out)[1]), out


@on("4k")
def test_a_call_ends_when_a_longjmp_passes_its_hook(guest):
    out = guest.output("jumps")[0]
    assert re.search(r"^ *900 .* pcall +nested ", out, re.M), out
    assert "left by an error or a yield" in out and "unseen" not in out


@on("4k")
@pytest.mark.parametrize("language, pattern", [("perl", r"\w+\s\d|x"), ("lua", "%w+%s%d")])
def test_patterns(guest, language, pattern):
    profile = guest.profile(f"pattern-{language}")
    assert_at_least(profile.where(lambda stack: pattern in "".join(stack)), profile, 70)


@on("4k", "16k")
@LUAS
def test_stalls(box, guest, lua):
    took = [1000 * float(line.split()[0]) for line in guest.output(f"stalls-{lua}")[0].splitlines()]
    found = stalls.listed(box, guest.folder / f"stalls-{lua}.pb.gz")
    lengths = [stalls.through(found, "running", "cases.compute").length,
               stalls.through(found, "blocked", "fetch").length]
    assert lengths == pytest.approx(took, abs=20)


@on("4k", "16k")
@LUAS
def test_awaiting_coroutines(guest, lua):
    profile = guest.profile(f"await-{lua}")
    assert guest.output(f"await-host-{lua}") == ("ready\n", "")
    for name, count in some([("await_query", 30), ("await_lock", 7)]):
        share = 100 * count / 37
        assert profile.share("request", name) == pytest.approx(
            share, abs=margin(share, profile.samples)), profile


@on("4k")
@pytest.mark.parametrize("build", arm64.GO_BUILDS)
def test_go(guest, build):
    busy = guest.profile(f"go-{build}-busy")
    assert_split(busy)
    assert_at_least(busy.through("runtime.main", "main.main", "main.busy"), busy, 90)
    parked = guest.profile(f"go-{build}-parked")
    parts = [("main.sleeper", "time.Sleep", "[sleep]"), ("main.locker", "sync.(*Mutex).Lock"),
             ("main.main", "main.parked", "main.awaitInput", "[syscall]")]
    assert [1.01 * parked.share(*part) for part in parts] == pytest.approx([30, 70, 1], abs=0.5)
    assert guest.output(f"go-{build}-host") == ("ready\n", "")
    for thread in some(json.loads(guest.output(f"go-{build}-dump")[0])["threads"]):
        names = [frame["name"] for frame in thread["frames"]]
        assert len(names) > 3 and "[unwind failed]" not in names, names


@on("4k")
@pytest.mark.parametrize("scenario", arm64.SCENARIOS)
def test_a_host_that(guest, scenario):
    profile = guest.profile(scenario)
    assert profile.printed == "ready\nunharmed\n"
    worker = test_hazards.SCENARIOS[scenario] or scenario
    assert profile.through(worker).total >= 0.3 * 250 / 2, profile


@on("root")
def test_perf_events_and_kernel_stacks(guest):
    profile = guest.profile("events")
    assert_whole(profile)
    assert "perf events are not allowed" not in profile.said
    assert any(map(kernel_frames, profile.stacks))
    assert_split(profile)
    blocks = guest.profile("events-offcpu")
    assert "estimates" not in blocks.said
    assert_naps(blocks)
    assert any("el0_svc" in kernel_frames(stack) for stack in blocks.through("lengthy").stacks)
