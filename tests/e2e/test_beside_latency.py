"""`latency` beside a running recording."""
import re
import signal
import subprocess
import time

import pytest

from attaching import let_run
from beside import KINDS, Recorded, finish, finish_profile, start_beside, suspend
from harness import some, wait_until
from nginx import Nginx
from profiles import Profile
from test_latency import Report, assert_needle, demand, host_command

LEASE = 3  # seconds


def on_demand(box, kind="preloaded", library="lua5.4", **how):
    first = Recorded(box, kind, *host_command(box, library, "on_demand"), stdin=subprocess.PIPE,
                     **how)
    assert first.process.stdout.readline() == "ready\n"
    return first


def times_calls(box, first):
    """In a flood of calls, timing takes most of the time."""
    agent = start_beside(box, first.pid, "record", "-f", "-F", 1000)
    for _ in range(3):
        demand(first.process, "flood")
    return bool(finish_profile(agent).through("calls_begin").total)


@pytest.mark.full(but=["preloaded-lua5.4-plain"])
@pytest.mark.parametrize("kind, library, options", [
    *(pytest.param(kind, "lua5.4", {}, id=f"{kind}-lua5.4-plain") for kind in KINDS),
    pytest.param("preloaded", "luajit-5.1", {"stall": 20, "output": "first.pb.gz"}, id="stall"),
    pytest.param("preloaded", "lua5.3", {"mode": "alloc"}, id="alloc"),
    pytest.param("preloaded", "lua5.1", {"mode": "offcpu"}, id="offcpu")])
def test_two_at_once_find_the_slow_call(box, kind, library, options):
    first = on_demand(box, kind, library, options=options)
    demand(first.process, "needle")
    agents = [start_beside(box, first.pid, "latency") for _ in range(2)]
    printed = demand(first.process, "needle")
    for agent in some(agents):
        assert_needle(Report(printed + finish(agent)[0]))
    first.finish()
    if "stall" in options:
        stalls = box.run(box.luasamp, "report", "--stalls", first.output).stdout
        assert len(re.findall(r"\bslow \(", stalls)) >= 2, stalls


@pytest.mark.full
def test_the_recordings_stacks_stay_as_they_were(box):
    first = on_demand(box, options={"frequency": 1000})
    demand(first.process, "computing")
    agent = start_beside(box, first.pid, "latency")
    demand(first.process, "computing")
    assert "in   burn" in Report(finish(agent)[0]).slow("pcall slow")
    profile = Profile.read(first.output, first.finish()[1]).through("slow", "burn")
    assert len({stack[:stack.index(frame)] for stack in profile.stacks for frame in stack
                if frame.startswith("burn ")}) == 1, profile


@pytest.mark.full
def test_calls_that_are_left_by_a_jump(box):
    def counts(out):
        return {name: row.count for name, row in Report(out).rows.items()}
    first = on_demand(box)
    agent = start_beside(box, first.pid, "latency")
    demand(first.process, "jumps")
    alone = box.run(box.luasamp, "latency", "--", *host_command(box, "lua5.4", "jumps")).stdout
    assert counts(finish(agent)[0]) == counts(alone) and len(counts(alone)) > 2


def test_a_flood_costs_the_recording_nothing_and_loses_no_long_call(box):
    first = on_demand(box, library="luajit-5.1", options={"frequency": 1000})
    agent = start_beside(box, first.pid, "latency")
    demand(first.process, "computing")
    suspend(agent)
    began = time.monotonic()
    demand(first.process, "flood")
    is_leased = time.monotonic() - began < LEASE / 2
    agent.send_signal(signal.SIGCONT)
    out, said = finish(agent)
    report, lost = Report(out), int(re.search(r"(\d+) more were lost", out)[1])
    assert "had not ended" not in out
    if is_leased or "fell behind" not in said:
        assert report.rows["pcall", "host_sleep"].count == 20
        assert report.count + lost == 1 + 20 * 10001
    assert " 0 lost" in first.finish()[1]


@pytest.mark.full
def test_timing_ends_after_it_is_killed(box):
    first = on_demand(box, options={"frequency": 1000})
    agent = start_beside(box, first.pid, "latency")
    assert times_calls(box, first)
    agent.kill()
    wait_until(lambda: not times_calls(box, first), "the timing to end")


@pytest.mark.full
def test_a_call_that_never_ends_and_a_process_that_is_killed(box):
    first = on_demand(box)
    agent = start_beside(box, first.pid, "latency")
    print("spinning", file=first.process.stdin, flush=True)
    let_run(first.pid, 0.3)
    first.process.kill()
    out = finish(agent, interrupt=False)[0]
    assert out.startswith("100 calls")
    assert re.search(r"1 more had not ended.*pcall spin .*in   burn", out, re.S), out


@pytest.mark.full
def test_it_goes_on_alone_or_ends_with_the_recording(box):
    first = on_demand(box, "attached")
    agent = start_beside(box, first.pid, "latency")
    demand(first.process, "computing")
    finish(first.agent)
    assert "this one goes on" in agent.stderr.readline()
    demand(first.process, "outcomes")
    rows = Report(finish(agent)[0]).rows
    assert rows["pcall", "slow"].count and rows["resume", "worker"].count == 100

    confined = on_demand(box, prefix=[box.hosts / "hazards/confine", "common"])
    agent = start_beside(box, confined.pid, "latency")
    demand(confined.process, "computing")
    sidecar, = box.sidecars()
    box.run("kill", sidecar)
    out, said = finish(agent, interrupt=False)
    assert Report(out).count == 1 and "ending with the recording" in said


@pytest.mark.full
def test_a_lazily_bound_plugin_gets_advice_that_works(box):
    def time_calls(status, **variables):
        first = Recorded(box, "preloaded", box.hosts / "perl/loader",
                         *host_command(box, "plugin.so", "on_demand"), stdin=subprocess.PIPE,
                         env={"LOAD_LAZILY": 1, **variables})
        assert first.process.stdout.readline() == "ready\n"
        agent = start_beside(box, first.pid, "latency")
        demand(first.process, "computing")
        return finish(agent, status=status)
    advice, outcome = time_calls(1)[1].splitlines()
    assert outcome == "luasamp: no call went through a hook"
    name, value = re.search(r"start the program with (\w+)=(\w+)", advice).groups()
    out, said = time_calls(0, **{name: value})
    assert Report(out).count == 1 and said == ""


def test_under_seccomp_it_advises_starting_the_command(box):
    host = box.start(box.hosts / "hazards/confine", "common",
                     *host_command(box, "lua5.4", "on_demand"), stdin=subprocess.PIPE)
    assert host.stdout.readline() == "ready\n"
    said = box.run(box.luasamp, "latency", "-p", host.pid, status=1).stderr
    assert re.search("seccomp filter.*`luasamp latency -- COMMAND`", said), said


@pytest.mark.full
def test_nginx(box):
    with Nginx(box) as server:
        server.start(env={"LD_PRELOAD": box.library, "LUASAMP_EVERY": 1,
                          "LUASAMP_OUTPUT": "first-%t.folded"})
        agent = start_beside(box, server.master, "latency", "--by", "pid")
        server.work(0.3)
        server.reload()
        requests = server.load(1)
        out = finish(agent)[0]
        counts = {int(pid): int(count) for count, pid in
                  re.findall(r"^ *(\d+) .* resume +\[pid (\d+)\]", out, re.M)}
        assert len(counts) > 2 and "[unknown]" not in out
        assert requests <= sum(counts.get(pid, 0) for pid in server.workers()) <= requests + 32
        server.stop()
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
