"""Rates above the kernel's tick: real through perf events, and right totals without them."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from attaching import descriptors, finish_attached, let_run, start_attached
from harness import PATIENCE, wait_until
from needs import TICK_HZ, needs_perf, needs_root, needs_slow_tick
from nginx import Nginx
from profiles import Profile
from shares import FAST, assert_shares, assert_true_shares, gather, seconds_at, truths

# A tick often ends a thread's turn, so on a busy machine it meets more than its time's worth.
TICKS_ALONE = 2 * TICK_HZ
AWAITING = {"AWAIT_EVENTS": 1}

pytestmark = needs_slow_tick


def busy(box):
    return box.hosts / "rates/busy"


def achieved(said):
    return int(re.search(r"at (\d+) Hz", said).group(1))


def record(box, rate, *case, prefix=(), wrapper=(), env=None):
    run = box.run(*prefix, box.luasamp, "record", "-F", rate, "-o", "out.folded", "--", *wrapper,
                  busy(box), *case, env=env)
    assert run.stdout.endswith("unharmed\n")
    profile = Profile.read(box.dir / "out.folded", run.stderr)
    profile.printed = run.stdout
    return profile


def assert_paced(profile, rate, seconds, part):
    """In that much CPU time with an event, at least that part of the samples was really taken."""
    taken = achieved(profile.said) * (profile.total + profile.unsampled) / rate
    assert taken >= part * rate * seconds, profile.said


def assert_true_mix(box, rate, check, **how):
    """Time in the kernel is sampled by ticks alone, so theirs is the count that the error has."""
    def record_mix():
        profile = record(box, rate, "mix", 6000, **how)
        check(profile)
        assert_total(profile, rate)
        profile.samples_per_count = min(profile.samples_per_count, TICK_HZ / rate)
        return profile, truths(profile.printed)
    assert_shares(*gather(record_mix))


def assert_total(profile, rate):
    seconds = float(re.search(r"CPU (\S+)", profile.printed).group(1))
    assert abs((profile.total + profile.unsampled) / rate - seconds) <= 0.03 * seconds, profile.said


def events_of(agent):
    def target(fd):
        try:
            return os.readlink(f"/proc/{agent.pid}/fd/{fd}")
        except FileNotFoundError:
            return ""
    return sum("perf_event" in target(fd) for fd in descriptors(agent.pid))


@pytest.mark.full(but=["4999"])
@needs_perf
@pytest.mark.parametrize("rate", [999, 4999])
def test_the_rate_is_real(box, rate):
    """It runs for longer than one event may last."""
    profile = record(box, rate, "spin", 4000, env=AWAITING)
    assert_paced(profile, rate, 4, 0.9)
    assert achieved(profile.said) <= rate
    assert " 0 lost" in profile.said and "at the kernel's tick" not in profile.said
    assert_total(profile, rate)


@pytest.mark.full
@needs_perf
@pytest.mark.parametrize("rate", [999, 4999])
def test_system_time_stays_with_its_cause(box, rate):
    def check(profile):
        assert achieved(profile.said) > TICK_HZ
    assert_true_mix(box, rate, check)


@pytest.mark.full
@needs_perf
def test_script_frames_at_a_high_rate(box):
    def record_split():
        run = box.run(box.luasamp, "record", *FAST, "-o", "out.folded", "--", "luajit",
                      box.scripts / "split.lua", "loops", seconds_at(FAST))
        assert achieved(run.stderr) > TICKS_ALONE
        return Profile.read(box.dir / "out.folded", run.stderr), truths(run.stdout)
    assert_true_shares(record_split)


@pytest.mark.full(but=["signal"])
@needs_perf
@pytest.mark.parametrize("case, seconds", [
    pytest.param(case, seconds, id=case[0]) for case, seconds in [
        (("sleep", 1500), 1.5), (("signal", 1000), 1), (("fork", 1000), 1.1),
        (("threads", 300, 8), 2.4)]])
def test_hosts_are_unharmed_and_sampled_fast(box, case, seconds):
    assert_paced(record(box, 4999, *case, env=AWAITING), 4999, seconds, 0.5)


@needs_perf
def test_exec_with_a_signal_pending_and_none_after(box):
    assert record(box, 4999, "exec", 0, box.hosts / "rates/busy-static").total


@needs_perf
def test_a_program_that_follows_exec_gets_a_new_event(box):
    script = 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; exec "$0" "$@"'
    profile = record(box, 4999, "spin", 700, wrapper=("sh", "-c", script), env=AWAITING)
    assert_paced(profile, 4999, 0.7, 0.8)


@needs_perf
def test_under_a_bare_preload(box):
    host = box.start(busy(box), "count", 200, env={
        "LD_PRELOAD": box.library, "LUASAMP_FREQUENCY": 999, "LUASAMP_OUTPUT": "out.folded"})
    assert host.stdout.readline() == "ready\n"
    assert descriptors(host.pid) == ["0", "1", "2"]
    assert "perf_event" not in Path(f"/proc/{host.pid}/maps").read_text()


@pytest.mark.full
@needs_perf
@needs_root
def test_nginx_workers_that_have_dropped_root(box):
    with Nginx(box, daemon=False) as server:
        agent = server.start(box.luasamp, "record", "-F", 999, "-o", "out.folded", "--", root=True)
        server.work(cpu_seconds=1.5)
        server.stop()
        said = agent.communicate(timeout=PATIENCE)[1]
    assert achieved(said) > TICKS_ALONE and "refuses" not in said


def events_after(host):
    host.send_signal(signal.SIGUSR1)
    line = host.stdout.readline()
    assert line.startswith("EVENTS"), line
    return int(line.split()[1])


@pytest.mark.full
@needs_perf
def test_attached_and_no_signal_after_detaching(box):
    host = box.start(busy(box), "count", 200)
    let_run(host.pid, 0.05)
    agent = start_attached(box, host.pid, "-F", 4999)
    assert host.stdout.readline() == "ready\n"
    let_run(host.pid, 1.5)
    assert_paced(finish_attached(box, agent, interrupt=True), 4999, 1.5, 0.8)
    assert events_after(host) == 0


@pytest.mark.full
@needs_perf
@pytest.mark.parametrize("fate, most", [(signal.SIGKILL, 0), (signal.SIGSTOP, 3 * 999)])
def test_events_end_without_the_agent(box, fate, most):
    host = box.start(busy(box), "count", 300)
    let_run(host.pid, 0.05)
    agent = start_attached(box, host.pid, "-F", 999)
    assert host.stdout.readline() == "ready\n"
    agent.send_signal(fate)
    os.waitid(os.P_PID, agent.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    assert events_after(host) <= most


@pytest.mark.full
@needs_perf
def test_events_of_ended_threads_are_closed(box):
    agent = box.start(box.luasamp, "record", "-F", 999, "-o", "out.folded", "--", "sh", "-c",
                      '"$0" threads 200 16; exec cat', busy(box), stdin=subprocess.PIPE)
    wait_until(lambda: events_of(agent) > 12, "the threads' events")
    wait_until(lambda: events_of(agent) <= 3, "the events to be closed")
    agent.communicate(timeout=PATIENCE)


@pytest.mark.full
@pytest.mark.parametrize("answer", ["refuse", "kill"])
def test_without_perf_events_totals_are_right_and_the_rate_is_told(box, answer):
    def check(profile):
        assert "perf events are not allowed" in profile.said and "999 asked for" in profile.said
        assert achieved(profile.said) < TICKS_ALONE
    assert_true_mix(box, 999, check, prefix=(box.hosts / "rates/forbid_perf", answer))


def test_a_sidecar_survives_a_filter_that_kills(box):
    box.run_preloaded(box.hosts / "rates/forbid_perf", "kill", "env", f"LD_PRELOAD={box.library}",
                      busy(box), "spin", 500,
                      env={"LUASAMP_FREQUENCY": 999, "LUASAMP_OUTPUT": "out.folded"})
    assert "perf events are not allowed" in (box.dir / "out.folded.log").read_text()
    assert Profile.read(box.dir / "out.folded").total > 450


@needs_perf
def test_a_target_under_such_a_filter_is_sampled_fast(box):
    profile = record(box, 999, "spin", 1000, wrapper=(box.hosts / "rates/forbid_perf", "kill"),
                     env=AWAITING)
    assert_paced(profile, 999, 1, 0.8)


@needs_perf
def test_a_process_that_refuses_events_is_named_as_the_cause(box):
    profile = record(box, 999, "undumpable", 1000)
    assert "not dumpable" in profile.said and achieved(profile.said) < TICKS_ALONE
    assert_total(profile, 999)
