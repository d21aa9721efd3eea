"""--mode offcpu, --min and --distr."""
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import pprofs
from attaching import has_library
from harness import PATIENCE, some, wait_until
from nginx import Nginx
from offcpu import TIMINGS, buckets, naps, record, start_ready
from outside import status_of
from profiles import Profile, function_of
from shares import assert_nearly_all, margin

SCRIPTS = {"lua5.4": "naps.lua", "luajit": "naps.lua", "perl": "naps.pl"}
OFFCPU = ("--mode", "offcpu")
DOZE = r'sub doze { syswrite STDOUT, "waiting\n"; sysread STDIN, my $line, 1 } '


def assert_split(profile, printed, timing, seen):
    """`brief` and `lengthy` have their true shares, and their total within 5%. No poll sees a
    stack that waits for a CPU, so on a busy machine half of that time may stray."""
    accounts = naps(printed)
    waking = 1 - sum(accounts[name].asleep for name in ("brief", "lengthy")) / sum(
        accounts[name].off_cpu for name in ("brief", "lengthy"))
    truth = {name: account.asleep if timing == "estimated" else account.off_cpu
             for name, account in accounts.items()}
    true_total = truth["brief"] + truth["lengthy"]
    brief, lengthy = profile.through("brief").total, profile.through("lengthy").total
    assert brief + lengthy == pytest.approx(true_total, rel=0.05 + waking / 10), profile
    assert 100 * brief / (brief + lengthy) == pytest.approx(
        100 * truth["brief"] / true_total, abs=margin(30, seen) + 50 * waking), profile


@pytest.mark.full(but=["lua5.4-recorded"])
@pytest.mark.alone
@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("runtime", SCRIPTS)
def test_script_functions_share_the_blocked_time(box, runtime, timing):
    """Twelve processes give over 4,000 polls in four seconds at the default rate."""
    one = f"{runtime} {box.scripts / SCRIPTS[runtime]} {box.hosts / 'offcpu' / runtime} 400"
    profile = record(box, *OFFCPU, "--", "sh", "-c", f"{one} & " * 12 + "wait", timing=timing)
    assert naps(profile.printed)["brief"].count == 12 * 400, profile.said
    named = Profile({tuple(frame.removeprefix("main::") for frame in stack): weight
                     for stack, weight in profile.stacks.items()})
    assert_split(named, profile.printed, timing, profile.samples * 0.8)
    assert ("these figures are estimates" in profile.said) == (timing == "estimated")
    assert re.search(r"self +total +function\n.*lengthy \(", profile.said), profile.said
    whole = named.through("__libc_start_main", "<main>", "lengthy", "nap", "wait_for")
    assert whole.total > 0.99 * named.through("lengthy").total


@pytest.mark.full(but=["estimated"])
@pytest.mark.alone
@pytest.mark.parametrize("timing", TIMINGS)
def test_waits_shorter_than_a_poll_are_not_outweighed(box, timing):
    profile = record(box, *OFFCPU, "--", box.hosts / "offcpu/waits", "split", 16, 300,
                     timing=timing)
    assert_split(profile, profile.printed, timing, profile.samples * 0.9)


def record_attached(box, threads, rounds, case, *options):
    """Lets the threads start only when the kernel is recording the switches of each."""
    record(box, *OFFCPU, "--", "sleep", "0.1", timing="recorded")
    host = start_ready(box, box.hosts / "offcpu/waits", case, threads, rounds,
                       stdin=subprocess.PIPE)
    agent = box.start(box.luasamp, "record", "-o", "off.folded", *OFFCPU, *options, "-p", host.pid)
    maps = Path(f"/proc/{agent.pid}/maps")
    wait_until(lambda: agent.poll() is not None or maps.read_text().count("perf_event") > threads,
               "the switch records")
    assert agent.poll() is None, agent.stderr.read()
    assert not has_library(host.pid)
    truth, trouble = host.communicate(timeout=PATIENCE)
    assert host.returncode == 0, trouble
    printed, said = agent.communicate(timeout=PATIENCE)
    assert agent.returncode == 0, said
    profile = Profile.read(box.dir / "off.folded", said)
    profile.printed = printed
    return profile, naps(truth)


@pytest.mark.alone
def test_histogram_counts_each_block(box):
    profile, truth = record_attached(box, 1, 100, "mix", "--distr")
    counts = buckets(profile.printed)
    late = truth["brief"].late + truth["lengthy"].late
    stray = 3  # a wait can be preempted before it blocks, and a page fault can block
    assert counts.get(512, 0) + counts[1024] == pytest.approx(400, abs=late + stray), counts
    assert counts[16384] == pytest.approx(100, abs=late + stray), counts
    assert sum(counts.values()) == pytest.approx(500, abs=stray), counts
    least, mean, most = map(int, re.match(r"min/avg/max: (\d+)/(\d+)/(\d+)\n", profile.printed)
                            .groups())
    assert least < 2048 and most >= 19900
    assert mean * 500 == pytest.approx(sum(account.off_cpu for account in truth.values()), rel=0.05)


@pytest.mark.full
@pytest.mark.alone
def test_min_drops_shorter_blocks(box):
    profile, truth = record_attached(box, 1, 60, "mix", "--min", 16384, "--distr")
    assert profile.through("lengthy").total == pytest.approx(truth["lengthy"].off_cpu, rel=0.05)
    brief = truth["brief"]
    in_late_ones = brief.off_cpu - 1000 * (brief.count - brief.late)
    assert profile.through("brief").total <= 0.02 * truth["lengthy"].off_cpu + in_late_ones
    assert min(buckets(profile.printed)) == 16384
    assert "shorter than --min is left out" in profile.said


@pytest.mark.full
def test_total_survives_more_switches_than_the_buffer_holds(box):
    profile, truth = record_attached(box, 1, 400, "flood", "-F", 3)
    assert "overflowed their buffer" in profile.said
    blocked = profile.where(lambda stack: "main" not in stack and "read" not in stack[-1])
    assert 0.5 < blocked.total / truth["brief"].off_cpu < 2, profile


@pytest.mark.parametrize("timing", TIMINGS)
def test_threads_that_never_wake_are_counted_and_left_asleep(box, timing):
    host = start_ready(box, box.hosts / "offcpu/waits", "idle", 20)
    tasks = list(Path(f"/proc/{host.pid}/task").iterdir())
    wait_until(lambda: all(") S " in (task / "stat").read_text() for task in some(tasks)), "sleep")
    before = [(task / "schedstat").read_text() for task in tasks]
    profile = record(box, *OFFCPU, "--max", 2100, "-p", host.pid, timing=timing)
    assert [(task / "schedstat").read_text() for task in tasks] == before
    assert 2100 <= round(profile.samples) < 2100 + 2 * 21
    assert profile.through("run", "idle").total == pytest.approx(
        20 * profile.through("main").total, rel=0.05)


def test_one_thread_can_be_chosen(box):
    host = start_ready(box, box.hosts / "offcpu/waits", "idle", 3)
    profile = record(box, *OFFCPU, "--max", 10, "-L", host.pid, "-p", host.pid)
    assert profile.share("main") > 99


@pytest.mark.full
@pytest.mark.alone
def test_bare_preload(box):
    result = box.run_preloaded(box.hosts / "offcpu/waits", "split", 16, 300, env={
        "LD_PRELOAD": box.library, "LUASAMP_MODE": "offcpu", "LUASAMP_OUTPUT": "off.folded"})
    profile = Profile.read(box.dir / "off.folded")
    assert_split(profile, result.stdout, "recorded", profile.through("nap").total / 20000)


def start_recording(box, *words):
    return box.start(box.luasamp, "record", *OFFCPU, *words, stdin=subprocess.PIPE)


def let_poll(agent):
    """Once the command says that it waits, lets luasamp poll it for a while, and then tells it to
    go on. Gives the microseconds that this took: the busier the machine, the more."""
    assert agent.stdout.readline() == "waiting\n", agent.stderr.read()
    began, goal = time.monotonic(), int(status_of(agent.pid, "voluntary_ctxt_switches")) + 100
    wait_until(lambda: int(status_of(agent.pid, "voluntary_ctxt_switches")) >= goal, "the polls")
    waited = 1e6 * (time.monotonic() - began)
    print(file=agent.stdin, flush=True)
    return waited


def finish_recording(box, agent, status=0):
    said = agent.communicate(timeout=PATIENCE)[1]
    assert agent.returncode == status, said
    return Profile.read(box.dir / "off.folded")


def test_time_before_exec_keeps_its_names(box):
    agent = start_recording(box, "-o", "off.folded", "--", "perl", "-e",
                            DOZE + "doze; exec 'sh', '-c', 'echo waiting; read line'")
    before, after = let_poll(agent), let_poll(agent)
    profile = finish_recording(box, agent)
    assert profile.through("perl", "main::doze").total > before / 2
    assert profile.through("sh").total > after / 2
    assert not profile.through("sh", "main::doze").total


@pytest.mark.full
@pytest.mark.parametrize("timing", TIMINGS)
def test_time_of_an_unreadable_process_goes_to_no_other_stack(box, timing):
    """157 is prctl, and 4 is PR_SET_DUMPABLE."""
    profile = record(box, *OFFCPU, "--", "perl", "-e", """
        sub shown { select undef, undef, undef, 0.005 for 1 .. 50 }
        use Time::HiRes 'time';
        my $began = time;
        shown; syscall 157, 4, 0; sleep 2; syscall 157, 4, 1; shown;
        print 1e6 * (time - $began - 2)""", timing=timing)
    assert 0 < profile.through("main::shown").total < 1.1 * float(profile.printed)
    assert re.search("time off the CPU is missing.*not dumpable", profile.said)


def test_each_period_gets_its_part_of_a_long_block(box):
    agent = start_recording(box, "--every", 1, "-o", "p.pb.gz", "--", "cat")
    wait_until(lambda: len(list(box.dir.glob("p-*.pb.gz"))) >= 4, "four periods")
    agent.communicate(timeout=PATIENCE)
    first, *whole = (pprofs.decode(path.read_bytes()) for path in sorted(box.dir.glob("p-*"))[:4])
    assert first.total and all(period.total for period in some(whole))
    assert sum(period.total for period in whole) == pytest.approx(
        sum(period.duration_ns for period in whole), rel=0.1)


def test_children_are_followed_without_the_library(box):
    agent = start_recording(box, "--engine", "ptrace", "-o", "off.folded", "--", "sh", "-c",
                            'perl -e "$0"; true', DOZE + "doze")
    waited = let_poll(agent)
    assert finish_recording(box, agent).through("perl").total > waited / 2


def test_a_killed_process_leaves_its_profile(box):
    agent = start_recording(box, "-o", "off.folded", "--", "perl", "-e", DOZE + "doze; kill 9, $$")
    waited = let_poll(agent)
    profile = finish_recording(box, agent, status=128 + signal.SIGKILL)
    assert profile.through("main::doze").total > waited / 2


@pytest.mark.full
def test_blocking_call_tops_an_nginx_worker(box):
    with Nginx(box, workers=1) as server:
        gateway = box.dir / "gateway.lua"
        gateway.chmod(0o644)
        gateway.write_text(gateway.read_text().replace("return gateway", """
            local ffi = require("ffi")
            ffi.cdef("int usleep(unsigned microseconds);")
            local function ask_legacy_backend() assert(ffi.C.usleep(20000) == 0) end
            jit.off(ask_legacy_backend) -- once inlined into a trace, it counts as its caller
            function gateway.wait_for_stock()
              ask_legacy_backend()
              send_json({ in_stock = true })
            end
            return gateway"""))
        server.start()
        with server.loaded("/orders"), server.loaded("/slow"):
            profile = record(box, *OFFCPU, "--max", 200, "-p", server.workers()[0])
        server.stop()
    in_lua = profile.where(lambda stack: any(".lua:" in frame for frame in stack))
    top = max(in_lua.stacks, key=in_lua.stacks.get)
    assert [function_of(frame) for frame in top if "gateway.lua" in frame] == [
        "gateway.wait_for_stock", "ask_legacy_backend"], profile
    assert "usleep" in top
    assert_nearly_all(in_lua, "ask_legacy_backend")


@pytest.mark.full(but=["recorded"])
@pytest.mark.parametrize("timing", TIMINGS)
def test_the_first_block_in_a_lua_that_was_just_loaded(box, timing):
    box.write("job.lua", "local function doze() io.popen('sleep 0.5'):read() end doze()")
    folder = box.hosts / "lua"
    profile = record(box, *OFFCPU, "--no-children", "--", folder / "loader", folder / "embed.so",
                     "job.lua", timing=timing, env={"LOAD_LATE": 1})
    assert profile.through("<main>", "doze").total > 250_000, profile
