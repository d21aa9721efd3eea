"""--mode wall."""
import os
import re
from pathlib import Path

import pytest

from harness import some
from offcpu import TIMINGS, naps, record
from shares import margin

STATES = ("[running]", "[blocked]", "[waiting for a CPU]")


def held_by_ptrace(profile):
    """In microseconds. A thread that waits in a stop for luasamp to get a CPU is blocked too."""
    found = re.search(r"(\d+) stops of (\d+) us", profile.said)
    return int(found[1]) * int(found[2]) if found else 0


def stolen_us():
    """What a hypervisor has taken from the CPU. The kernel gives that time to no thread."""
    cpu = min(os.sched_getaffinity(0))
    line = re.search(rf"^cpu{cpu} .*", Path("/proc/stat").read_text(), re.M)
    return int(line[0].split()[8]) * 1e6 / os.sysconf("SC_CLK_TCK")


def on_one_cpu():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


@pytest.mark.full(but=["signal-recorded"])
@pytest.mark.alone
@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_states_add_up_to_elapsed_time(box, engine, timing):
    """Four threads want 1.6 CPUs and get one."""
    stolen = -stolen_us()
    profile = record(box, "--mode", "wall", "--engine", engine, "--by", "thread", "--",
                     box.hosts / "offcpu/waits", "wall", 4, 50, timing=timing,
                     preexec_fn=on_one_cpu)
    stolen += stolen_us()
    assert all(sum(state in stack for state in STATES) == 1 for stack in some(profile.stacks))
    threads = re.findall(r"^ELAPSED (\d+) (\d+) (\d+) (\d+)$", profile.printed, re.M)
    assert len(threads) == 4
    for tid, elapsed, cpu, paused in some(map(int, thread) for thread in threads):
        own = profile.where(lambda stack: re.search(rf"\b{tid}\b", stack[1]))
        assert 0.95 * elapsed - paused - stolen <= own.total <= 1.05 * elapsed, own
        assert 0.9 * cpu - paused <= own.through("[running]").total <= 1.1 * cpu, own
        assert own.share("[waiting for a CPU]") > 10, own

    asleep = naps(profile.printed)["lengthy"].asleep
    assert 0.95 * asleep <= profile.through("[blocked]", "lengthy").total \
        <= 1.05 * asleep + held_by_ptrace(profile) + len(threads) * stolen, profile.said
    running = profile.through("[running]")
    assert running.share("compute") > 98 - margin(98, running.total / 10_000), running
    summary = re.search(r"running .*\((.*)%\), blocked .*\((.*)%\), waiting for a CPU .*\((.*)%\)",
                        profile.said)
    assert [float(share) for share in summary.groups()] == pytest.approx(
        [profile.share(state) for state in STATES], abs=0.1)


def test_one_script_function_shows_in_both_states(box):
    script = box.write("both.lua", f"""
        package.cpath = "{box.hosts}/offcpu/lua5.4/?.so"
        local nap = require("nap")
        local function serve()
          local stop = os.clock() + 0.02
          while os.clock() < stop do for _ = 1, 10000 do end end
          nap("serve", 20000)
        end
        for _ = 1, 50 do serve() end""")
    profile = record(box, "-I", "--", "lua5.4", script)
    assert profile.through("[running]", "serve").total == pytest.approx(1_000_000, rel=0.15)
    assert profile.through("[blocked]", "serve").total == pytest.approx(
        naps(profile.printed)["serve"].asleep, rel=0.15)
