"""`luasamp latency`, in hosts that embed each Lua, and in nginx."""
import collections
import os
import re
import signal
import subprocess
import time

import pytest

from attaching import have_timers, timer_count
from harness import PATIENCE, some, wait_until
from nginx import Nginx
from profiles import function_of

LIBRARIES = ["lua5.1", "lua5.2", "lua5.3", "lua5.4", "luajit-5.1"]
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
AMOUNT = r" *([\d.]+ [num]?s)"
ROUNDING = 1.005  # of three digits
BUCKET = 1.04  # a percentile is right to 1 part in 32

Row = collections.namedtuple("Row", "count p50 p99 max total")


def seconds(amount):
    number, unit = amount.split()
    return float(number) * UNITS[unit]


class Report:
    def __init__(self, text):
        self.text = text
        self.count = int(re.search(r"^(\d+) calls of", text, re.M).group(1))
        self.buckets = {int(low): int(count)
                        for low, count in re.findall(r"(\d+) -> +\d+ \|.*\| (\d+)", text)}
        self.rows = {(call, name if "<main>" in name else function_of(name)):
                     Row(int(count), *map(seconds, amounts))
                     for count, *amounts, call, name
                     in re.findall(rf"^ *(\d+){AMOUNT * 4}  (\w+) +(.*)$", text, re.M)}
        self.slowest = re.split(r"\n(?= +[\d.]+ [num]?s  )", text.split("slowest calls:")[1])[1:]
        self.took = [float(took) for took in re.findall(r"TOOK (\S+)", text)]

    def slow(self, name):
        """The entry of the slowest call in which that name occurs."""
        found = [entry for entry in self.slowest if name in entry]
        assert found, self.text
        return found[0]


def host_command(box, library, *case):
    return box.hosts / "latency" / library, box.scripts / "calls.lua", *case


def measure(box, library, *case, options=()):
    return Report(box.run(box.luasamp, "latency", *options, "--",
                          *host_command(box, library, *case)).stdout)


def assert_needle(report):
    quick, slow = report.rows["pcall", "quick"], report.rows["pcall", "slow"]
    assert (report.count, quick.count, slow.count) == (10001, 10000, 1)
    needle, haystack = report.took
    assert 0.05 <= slow.max == slow.p50 <= needle * ROUNDING
    # A hundred calls took at least the 99th percentile, and all fit into what the host measured.
    assert quick.p50 <= quick.p99 <= BUCKET * quick.total / 100
    assert quick.total <= (haystack - needle) * ROUNDING
    assert sum(report.buckets.values()) == 10001 and max(report.buckets) >= 32768
    assert "returned" in report.slow("pcall slow (")


@pytest.mark.parametrize("library", LIBRARIES)
def test_one_slow_call_among_ten_thousand(box, library):
    assert_needle(measure(box, library, "needle"))


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_slow_call_through_a_dispatcher_gets_its_handlers_name(box, library):
    report = measure(box, library, "dispatched")
    assert list(report.rows) == [("pcall", "dispatch")]
    assert re.search(r"in +burn \(.*\n +from slow \(.*\n +from dispatch", report.slow("burn"))


@pytest.mark.full(but=["lua5.4", "luajit-5.1"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_waits_errors_and_coroutines(box, library):
    report = measure(box, library, "outcomes")
    assert {key: row.count for key, row in report.rows.items()} == {
        ("pcall", "sleepy"): 1, ("pcall", "failing"): 1, ("resume", "worker"): 100}
    assert 0.1 <= report.rows["pcall", "sleepy"].max <= report.took[0] * ROUNDING
    assert 0.02 <= report.rows["pcall", "failing"].max <= report.took[1] * ROUNDING
    worker = report.rows["resume", "worker"]
    assert worker.p50 <= BUCKET * report.took[2] / 50 and 0.03 <= worker.max
    assert "blocked" in report.slow("sleepy") and "never blocked" not in report.slow("sleepy")
    assert "raised an error" in report.slow("failing")
    assert "yielded" in report.text


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("library", ["lua5.2", "lua5.3", "lua5.4"])
def test_a_call_ends_when_an_error_or_a_yield_jumps_past_its_hook(box, library):
    report = measure(box, library, "jumps")
    failing, pausing = report.rows["pcall", "failing"], report.rows["pcall", "pausing"]
    assert (failing.count, pausing.count) == (1, 1) and min(failing.max, pausing.max) >= 0.02
    # The first resume has both, and a sleep of 0.2 s between them.
    assert failing.max + pausing.max <= report.took[0] * ROUNDING - 0.2
    assert report.rows["resume", "recovering"].count == 2
    assert [report.rows[call, "nested"].count for call in ("resume", "pcall")] == [300, 900]
    assert "left by an error or a yield" in report.slow("pcall failing")
    assert "unseen" not in report.text


def test_a_call_that_only_wraps_a_slow_one_is_not_listed_beside_it(box):
    report = measure(box, "lua5.4", "wrapped")
    assert [row.count for row in report.rows.values() if row.max >= 1] == [1, 1]
    assert len(report.slowest) == 1 and "resume <anonymous>" in report.slowest[0]


def test_calls_left_by_an_exception_are_counted_and_not_timed(box):
    report = measure(box, "lua5.4-c++", "jumps")
    assert report.count == 302 and "902 more were left unseen" in report.text


def test_threads_and_the_options_that_split_and_limit(box):
    report = measure(box, "luajit-5.1", "needle", 3, options=("--by", "thread"))
    assert sorted(row.count for row in report.rows.values()) == [1, 1, 1, 10000, 10000, 10000]
    report = measure(box, "luajit-5.1", "outcomes", options=("-l", 1))
    assert len(report.rows) == 1 and "and 2 more" in report.text
    box.write("report.txt", "old\n" * 1000)
    (box.dir / "report.txt").chmod(0o666)
    box.run(box.luasamp, "latency", "--max", 77, "-o", "report.txt", "--",
            *host_command(box, "luajit-5.1", "needle"))
    text = (box.dir / "report.txt").read_text()
    assert Report(text).count == 77 and "old" not in text


def start_on_demand(box, library):
    host = box.start(*host_command(box, library, "on_demand"), stdin=subprocess.PIPE)
    assert host.stdout.readline() == "ready\n"
    return host


def demand(host, case):
    """Gives what the case printed."""
    host.stdin.write(case + "\n")
    host.stdin.flush()
    printed = ""
    while (line := host.stdout.readline()) != "done\n":
        assert line, host.stderr.read()
        printed += line
    return printed


def attach(box, pid, *command, workers=()):
    """Returns when the process, or each worker, has its hooks, which come before its timer."""
    watched = workers or [pid]
    assert not any(map(timer_count, some(watched)))
    agent = box.start(box.luasamp, *command, "-p", pid)
    wait_until(lambda: agent.poll() is not None or have_timers(watched), "the injection")
    assert agent.poll() is None, agent.stderr.read()
    return agent


def detach(agent, status=0):
    agent.send_signal(signal.SIGINT)
    out, said = agent.communicate(timeout=PATIENCE)
    assert agent.returncode == status, said
    return said if status else out


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("library", ["lua5.4", "luajit-5.1"])
def test_attaching_again_and_again_between_recordings(box, library):
    host = start_on_demand(box, library)
    for command in (["latency"], ["record", "-f"], ["latency"], ["latency"]):
        agent = attach(box, host.pid, *command)
        printed = demand(host, "needle")
        out = detach(agent)
        if command == ["latency"]:
            assert_needle(Report(printed + out))
        else:
            assert "burn" in out and "timed_call" not in out
        demand(host, "needle")
    assert host.communicate(timeout=PATIENCE) == ("", "") and host.returncode == 0


def test_a_flood_of_short_calls_loses_no_long_one(box):
    """The agent is suspended meanwhile, so the rings are sure to fill."""
    host = start_on_demand(box, "luajit-5.1")
    agent = attach(box, host.pid, "latency", "-F", 1)
    demand(host, "outcomes")
    agent.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, agent.pid, os.WSTOPPED)
    demand(host, "flood")
    agent.send_signal(signal.SIGCONT)
    report = Report(detach(agent))
    assert report.rows["pcall", "host_sleep"].count == 20
    lost = int(re.search(r"(\d+) more were lost", report.text).group(1))
    assert report.count + lost == 102 + 20 * 10001


def test_an_idle_program_is_told_from_one_without_hooks(box):
    host = start_on_demand(box, "luajit-5.1")
    assert "was idle" in detach(attach(box, host.pid, "latency"), status=1)


@pytest.mark.parametrize("command", [("lua5.4", "-e", "pcall(print, 'ran')"),
                                     ("luajit", "-e", "pcall(print, 'ran')"), ("echo", "ran")],
                         ids=lambda command: command[0])
def test_where_no_hook_can_see_it_points_to_record(box, command):
    run = box.run(box.luasamp, "latency", "--", *command, status=1)
    assert run.stdout == "ran\n"
    assert "no hook can see" in run.stderr and "luasamp record" in run.stderr


@pytest.mark.full
def test_a_long_wait_for_nothing_is_cut_short_by_a_warning(box):
    agent = box.start(box.luasamp, "latency", "--", "luajit", "-e", "while true do end")
    assert "so far no hook" in agent.stderr.readline()


@pytest.mark.parametrize("arguments, status, message", [
    ((), 2, "name a command"),
    (("--mode", "wall", "--", "true"), 2, "--mode is an option of `luasamp record`"),
    (("--engine", "ptrace", "--", "true"), 2, "--engine ptrace is an option"),
    (("-o", "missing/report", "--", "echo", "ran"), 1, "cannot write missing/report"),
    (("--", "sh", "-c", "exit 7"), 7, "no hook"),
    (("--", "no-such-program"), 127, "no such program")])
def test_errors(box, arguments, status, message):
    run = box.run(box.luasamp, "latency", *arguments, status=status)
    assert message in run.stderr and not run.stdout


def test_a_filter_that_matches_nothing_says_so(box):
    run = box.run(box.luasamp, "latency", "--service", "none", "--",
                  *host_command(box, "luajit-5.1", "needle"), status=1)
    assert "no call matched" in run.stderr


HANDLERS = """
local function rebuild_cache()
  local x, goal = 0, os.clock() + 0.05
  while os.clock() < goal do
    for i = 1, 100000 do x = (x + i * 3) % 1001 end
  end
  return x
end

local function serve()
  ngx.say(ngx.var.arg_stale and rebuild_cache() or "fresh")
end

return serve
"""


@pytest.mark.full
@pytest.mark.parametrize("way", ["launched", "attached"])
def test_the_one_slow_request_of_nginx(box, way):
    box.write("handlers.lua", HANDLERS)
    with Nginx(box, daemon=False) as server:
        config = box.dir / "nginx.conf"
        config.write_text(config.read_text().replace(
            "location /slow",
            'location /item { content_by_lua_block { require("handlers")() } }\nlocation /slow'))
        if way == "launched":
            agent = server.start(box.luasamp, "latency", "--")
        else:
            server.start()
            agent = attach(box, server.master, "latency", workers=server.workers())
        began = time.monotonic()
        for i in range(10001):
            server.get("/item?stale=1" if i == 5000 else "/item")
        elapsed = time.monotonic() - began
        server.stop()
        out, said = agent.communicate(timeout=PATIENCE)
    assert agent.returncode == 0, said
    report = Report(out)
    row = max(report.rows.values())
    assert row.count == 10001 and 0.05 <= row.max < row.total <= elapsed * ROUNDING, out
    assert row.p50 <= BUCKET * row.total / 5000, out
    entry = report.slow("rebuild_cache (")
    assert "content_by_lua" in entry and "from serve (" in entry
