"""Sampling from outside: --engine ptrace."""
import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest

from attaching import assert_unharmed, has_library, let_run, start_host
from harness import PATIENCE, some, wait_until
from nginx import Nginx
from outside import start_ready, start_situation, status_of, threads_of, wait_for_states
from profiles import Profile, function_of
from shares import FAST, assert_at_least, assert_true_shares, seconds_at, truths

RECORD = ["record", "--engine", "ptrace", "-o", "out.folded"]


def record(box, *arguments, **how):
    result = box.run(box.luasamp, *RECORD, *arguments, **how)
    profile = Profile.read(box.dir / "out.folded", result.stderr)
    profile.output = result.stdout
    return profile


def deep_loop(depth):
    return ("local function descend(n) if n > 0 then return 1 + descend(n - 1) end "
            f"print('ready') io.stdout:flush() while true do end end descend({depth})")


def whole(profile):
    return profile.where(lambda stack: "[unwind failed]" not in stack)


@pytest.mark.full
@pytest.mark.alone
@pytest.mark.parametrize("interpreter, script, case", [
    ("lua5.4", "split.lua", "loops"), ("lua5.4", "split.lua", "coroutine"),
    ("luajit", "split.lua", "loops"), ("luajit", "split.lua", "gsub"),
    ("perl", "split.pl", "loops")])
def test_script_shares_are_true(box, interpreter, script, case):
    """Alone, since on a busy CPU this engine overstates the calls that read the clock."""
    def record_split():
        profile = record(box, *FAST, "--", interpreter, box.scripts / script, case,
                         1.5 * seconds_at(FAST))
        prefix = "main::" if interpreter == "perl" else ""
        shares = {prefix + name: share for name, share in truths(profile.output).items()}
        return profile.where(lambda stack: shares.keys() & map(function_of, stack)), shares
    profile = assert_true_shares(record_split)
    assert_at_least(whole(profile), profile, 99)


@pytest.mark.full
@pytest.mark.parametrize("build, options", [("", []), ("-static", []),
                                            ("-frames", ["--framepointer"])])
def test_each_thread_gets_its_cpu_time(box, build, options):
    profile = record(box, "--freq=200", *options, "--", box.hosts / f"outside/situations{build}",
                     "shares")
    # Weights come from CPU clocks; only what a thread uses after its last stop is missed.
    assert 0.9 * 300 <= profile.through("heavy").total <= 302, profile
    assert 0.8 * 100 <= profile.through("light").total <= 102, profile
    assert_at_least(whole(profile), profile, 99)


def test_a_static_program_gets_this_engine_by_itself(box):
    result = box.run(box.luasamp, "record", "-f", "--", box.hosts / "outside/situations-static",
                     "shares")
    assert "ptrace stopped" in result.stderr and ";heavy;burn" in result.stdout


def test_attaches_until_max_and_leaves_nothing(box):
    host = start_situation(box, "workers")
    wait_for_states(host.pid, "SRR")
    sleeps = status_of(host.pid, "voluntary_ctxt_switches")
    profile = record(box, "--max", 100, "--by", "thread", "-p", host.pid)
    assert profile.total + profile.unsampled == 100
    assert profile.through("grind").total and profile.through("polish").total
    assert all("grinder" in stack[1] for stack in some(profile.through("grind").stacks))
    assert status_of(host.pid, "voluntary_ctxt_switches") == sleeps
    assert not has_library(host.pid)
    assert {status_of(tid, "TracerPid") for tid in threads_of(host.pid)} == {"0"}
    assert_unharmed(host)


def test_only_the_chosen_thread_is_stopped(box):
    host = start_situation(box, "workers")
    wait_for_states(host.pid, "SRR")
    let_run(host.pid, 0.1)
    by_name = {status_of(tid, "Name"): tid for tid in threads_of(host.pid)}
    sleeps = status_of(by_name["grinder"], "voluntary_ctxt_switches")
    profile = record(box, "--max", 30, "-L", by_name["polisher"], "-p", host.pid)
    assert profile.share("polish") == 100
    assert status_of(by_name["grinder"], "voluntary_ctxt_switches") == sleeps


@pytest.mark.full(but=["restless"])
@pytest.mark.parametrize("case", ["restless", "signalled", "churning"])
def test_frequent_stops_do_no_harm(box, case):
    """On a busy CPU, a thread that runs for microseconds at a time may not be met in 2 s. So the
    stops go on until one has found it."""
    host = start_situation(box, case)
    profile = record(box, "-F", 5000, "-t", 2, "-p", host.pid)
    if not profile.total:
        profile = record(box, "-F", 5000, "--max", 20, "-p", host.pid)
    assert_unharmed(host)
    assert profile.through(case).total


@pytest.mark.parametrize("call", ["sleep", "epoll_wait", "read"])
def test_a_blocked_call_is_not_disturbed(box, call):
    host = start_host(box, "blocked", call, 20)
    box.run(box.luasamp, *RECORD, "-F", 2000, "-t", 0.7, "-p", host.pid)
    assert_unharmed(host)


@pytest.mark.full(but=["workers"])
@pytest.mark.parametrize("case", ["signalled", "workers"])
def test_the_target_survives_the_profilers_death(box, case):
    host = start_situation(box, case)
    chance = random.Random(1)
    for _ in range(15):
        sleeps = [status_of(tid, "voluntary_ctxt_switches") for tid in threads_of(host.pid)]
        agent = box.start(box.luasamp, *RECORD, "-F", 10000, "-p", host.pid)
        wait_until(lambda: sleeps != [status_of(tid, "voluntary_ctxt_switches")
                                      for tid in threads_of(host.pid)], "the first stop")
        time.sleep(chance.random() / 50)
        agent.kill()
        agent.communicate()
        let_run(host.pid, 0.01)
    assert_unharmed(host)


def test_job_control_works_while_it_is_sampled(box):
    host = start_situation(box, "workers")
    agent = box.start(box.luasamp, *RECORD, "-F", 5000, "-p", host.pid)
    for _ in range(20):
        let_run(host.pid, 0.03)
        host.send_signal(signal.SIGSTOP)
        wait_for_states(host.pid, "TTT")
        host.send_signal(signal.SIGCONT)
    assert_unharmed(host)
    _, said = agent.communicate(timeout=PATIENCE)
    assert agent.returncode == 0 and "ptrace stopped" in said


def test_follows_children_and_exec(box):
    script = box.scripts / "split.lua"
    profile = record(box, "--", "sh", "-c",
                     f"lua5.4 {script} loops 0.5; exec luajit {script} gsub 0.5")
    assert profile.through("lua5.4", "heavy").total and profile.through("luajit", "long_gsub").total


def test_a_process_that_is_met_in_an_exec_is_not_given_up(box):
    again = 'exec sh -c "$0" "$0"'
    process = box.start("sh", "-c", again, again)
    for _ in range(40):
        said = box.run(box.luasamp, *RECORD, "-t", 0.01, "-p", process.pid).stderr
        assert "cannot read" not in said


def test_gives_the_commands_exit_status(box):
    box.run(box.luasamp, *RECORD, "-F", 5000, "--", "lua5.4", "-e",
            "while os.clock() < 0.2 do end os.exit(7)", status=7)


def test_a_program_replaced_on_disk(box):
    program = box.dir / "program"
    shutil.copy(box.hosts / "outside/situations", program)
    host = box.start(program, "workers")
    assert host.stdout.readline() == "ready\n"
    program.unlink()
    shutil.copy(box.hosts / "outside/situations-static", program)
    profile = record(box, "--max", 50, "-p", host.pid)
    assert profile.through("grind", "burn").total and profile.through("polish").total


@pytest.mark.full
def test_covers_the_workers_of_nginx(box):
    with Nginx(box) as server:
        server.start()
        with server.loaded():
            profile = record(box, "-F", 299, "--max", 600, "-p", server.master)
        server.stop()
    assert profile.through("ngx_http_core_content_phase", "fetch_orders").total > profile.total / 10
    assert_at_least(whole(profile), profile, 98)


@pytest.mark.full
def test_wall_mode_weighs_running_time_in_microseconds(box):
    profile = record(box, "--mode", "wall", "--", box.hosts / "outside/situations", "shares")
    assert 1.35e6 <= profile.through("[running]", "heavy").total <= 1.52e6, profile


def test_a_library_that_a_native_program_loads_later_is_named(box):
    profile = record(box, "--", box.hosts / "outside/late_library")
    assert_at_least(profile.through("main", "adler32_z"), profile, 80)


@pytest.mark.full(but=["ptrace-process"])
@pytest.mark.parametrize("whom", ["process", "group"])
@pytest.mark.parametrize("use", ["ptrace", "dump", "signal"])
def test_the_target_runs_on_while_luasamp_is_stopped(box, use, whom):
    """A deep stack keeps its thread held for long enough to be caught."""
    host = start_ready(box, "lua5.4", "-e", deep_loop(3000))
    command = ["dump", host.pid] if use == "dump" else \
        ["record", "-f", "--engine", use, "-F", 2000, "-t", 0.2, "-p", host.pid]
    send = os.kill if whom == "process" else os.killpg
    stops = 0
    while stops < 150:
        agent = box.start(box.luasamp, *command, stdout=subprocess.DEVNULL)
        while agent.poll() is None:
            send(agent.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, agent.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            wait_until(lambda: status_of(host.pid, "TracerPid") == "0", "the release", 30)
            send(agent.pid, signal.SIGCONT)
            time.sleep(random.random() / 500)
            stops += 1
        assert agent.returncode == 0, agent.stderr.read()


@pytest.mark.full
def test_a_deep_stack_is_stopped_less_often(box):
    host = start_ready(box, "lua5.4", "-e", deep_loop(150000))
    began = time.monotonic()
    profile = record(box, "--max", 150, "-p", host.pid)
    elapsed = time.monotonic() - began
    stops, pause_us = map(int, re.search(r"\((\d+) stops of (\d+) us", profile.said).groups())
    assert profile.through("descend").total == 150 - profile.unsampled > 0
    assert (stops - 1) * pause_us / 1e6 < elapsed / 4  # no rest follows the last stop
