"""Injection leaves the target as it found it, whatever it is doing and whatever befalls luasamp."""
import itertools
import os
import random
import signal
import time
from pathlib import Path

import pytest

import roots
from attaching import (A_HUNDRED, armed_threads, assert_unharmed, attach, descriptors,
                       finish_attached, has_library, let_run, start_attached, start_host)
from harness import PATIENCE, some, wait_until
from needs import needs_root
from shares import assert_nearly_all

SYS_WRITE, SYS_PPOLL = 1, 271
BRIEFLY = ("--engine", "signal", "-t", 0.01)


@pytest.mark.full(but=["20"])
@pytest.mark.parametrize("count", [20, 500])
def test_injections_into_hosts_busy_in_malloc(box, count):
    for _ in range(count // 2):
        host = start_host(box, "allocating", 3, prefix=("nice",))
        for _ in range(2):
            attach(box, host.pid, *BRIEFLY)
        assert has_library(host.pid)
        assert_unharmed(host)


def tracer_of(pid):
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        if tracer := int(status.read_text().partition("TracerPid:")[2].split()[0]):
            return tracer
    return 0


@pytest.mark.full(but=["6"])
@pytest.mark.parametrize("count", [6, 50])
def test_injectors_killed_at_a_random_moment(box, count):
    chance = random.Random(5)
    for turn in range(count):
        host = start_host(box, "allocating", 3, prefix=("nice",))
        agent = box.start(box.stage / "luasamp-inject", host.pid)
        while not (tracer := tracer_of(host.pid)) and not has_library(host.pid):
            assert agent.poll() is None, agent.stderr.read()
        helper = open_pidfd(tracer) if turn % 2 else None
        time.sleep(chance.uniform(0, 0.004))
        agent.kill()
        if helper:
            kill_by_pidfd(helper)
        agent.communicate(timeout=PATIENCE)
        let_run(host.pid, 0.05)
        assert_unharmed(host)


def open_pidfd(pid):
    try:
        return os.pidfd_open(pid) if pid else None
    except ProcessLookupError:
        return None


def kill_by_pidfd(pidfd):
    try:
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    except ProcessLookupError:
        pass
    os.close(pidfd)


@pytest.mark.full
@pytest.mark.parametrize("program", [("registers_x86_64",), ("blocked", "sleep", 100)])
def test_the_injector_killed_before_each_of_its_steps(box, program):
    for step in itertools.count(1):
        host = start_host(box, *program)
        before = descriptors(host.pid)
        agent = box.run(box.stage / "luasamp-inject", *BRIEFLY, host.pid, status=None,
                        env={"LD_PRELOAD": box.hosts / "attach/die_at.so", "DIE_AT": step})
        wait_until(lambda: host.poll() is not None or descriptors(host.pid) == before,
                   "our descriptors to be closed")
        assert_unharmed(host)
        if agent.returncode != -signal.SIGKILL:
            break
    assert agent.returncode == 0 and step > 20, agent.stderr


def test_registers_vectors_and_the_red_zone_are_restored(box):
    for _ in range(10):
        host = start_host(box, "registers_x86_64")
        attach(box, host.pid, *BRIEFLY)
        assert_unharmed(host)


@pytest.mark.full(but=["epoll_wait"])
@pytest.mark.parametrize("call", ["sleep", "poll", "epoll_wait", "epoll_pwait2", "read", "recv",
                                  "condition"])
def test_a_blocked_call_neither_fails_nor_returns_early(box, call):
    host = start_host(box, "blocked", call, 500)
    for _ in range(5):
        attach(box, host.pid, *BRIEFLY, "-F", 1000, "--no-children")
    assert has_library(host.pid)
    assert_unharmed(host)


@needs_root
@pytest.mark.full
@pytest.mark.parametrize("call", ["sleep", "poll", "condition"])
def test_a_sleep_that_was_stopped_before_on_glibc_2_41(box, call):
    libraries = roots.debian(13) / "usr/lib/x86_64-linux-gnu"
    host = start_host(box, "blocked", call, 3000,
                      prefix=(libraries / "ld-linux-x86-64.so.2", "--library-path", libraries))
    for _ in range(3):
        attach(box, host.pid, *BRIEFLY)
    assert_unharmed(host)


@pytest.mark.full
def test_waits_that_are_often_over_before_the_stop(box):
    for _ in range(20):
        host = start_host(box, "blocked", "sleep", 1)
        attach(box, host.pid, *BRIEFLY)
        assert_unharmed(host)


def await_call(host, number):
    path = Path(f"/proc/{host.pid}/syscall")
    wait_until(lambda: path.read_text().startswith(f"{number} "), "the system call")


@pytest.mark.full
@pytest.mark.parametrize("call", ["write", "terminal"])
def test_a_write_is_not_cut_short(box, call):
    host = start_host(box, "blocked", call, 3000)
    await_call(host, SYS_WRITE)
    attach(box, host.pid, "-t", 0.1, "--no-children")
    assert_unharmed(host)


@pytest.mark.full
def test_a_wait_is_not_ended_by_a_signal_that_it_masks(box):
    host = start_host(box, "blocked", "ppoll", 2000)
    await_call(host, SYS_PPOLL)
    host.send_signal(signal.SIGUSR2)
    attach(box, host.pid, "-t", 0.1)
    assert_unharmed(host)


def test_threads_in_malloc_when_adopting_them_allocates(box):
    for _ in range(5):
        host = start_host(box, "awkward", "many_keys")
        agent = start_attached(box, host.pid)
        wait_until(lambda: len(armed_threads(host.pid) - {host.pid}) == 3, "a timer on each thread")
        finish_attached(box, agent, interrupt=True)
        assert_unharmed(host)


@pytest.mark.full(but=["program2-busy-seccomp filter"])
@pytest.mark.parametrize("program, function, cause", [
    (("awkward", "in_handler"), "busy", "a signal handler"),
    (("awkward", "loader_locked"), "busy", "dynamic loader locked"),
    (("awkward", "seccomp"), "busy", "seccomp filter"),
    (("awkward-static", "plain"), "busy", "statically linked"),
    (("restless", "no_descriptors"), "busy", "cannot create a file"),
    (("awkward", "small_merged_stack"), "busy", "small stacks"),
    (("own_malloc",), "take", "its own malloc")])
def test_an_unsafe_target_is_sampled_by_ptrace(box, program, function, cause):
    host = start_host(box, *program)
    profile = attach(box, host.pid, *A_HUNDRED)
    assert "with ptrace" in profile.said and cause in profile.said
    assert_nearly_all(profile, function)
    assert not has_library(host.pid)
    assert_unharmed(host)


@pytest.mark.full(but=["changing_user-busy"])
@pytest.mark.parametrize("case, function", [
    ("leader_gone", "busy"), ("thread_churn", "brief"), ("fork_churn", "brief"),
    ("signal_storm", "busy"), ("crowd", "busy"), ("changing_user", "busy")])
def test_a_restless_host(box, case, function):
    for _ in range(3):
        host = start_host(box, "restless", case)
        profile = attach(box, host.pid, "--engine", "signal", "--max", 20)
        assert profile.through(function).total, profile
        assert_unharmed(host)


def test_a_thread_whose_guard_is_no_mapping(box):
    host = start_host(box, "awkward", "merged_stack")
    assert attach(box, host.pid, "--engine", "signal", "--max", 5).through("busy").total
    assert_unharmed(host)


def test_a_thread_on_a_small_stack(box):
    host = start_host(box, "awkward", "small_stack")
    assert_nearly_all(attach(box, host.pid, *A_HUNDRED), "busy")
    assert_unharmed(host)


def test_the_signal_engine_does_not_fall_back(box):
    host = start_host(box, "awkward-static", "plain")
    said = box.run(box.stage / "luasamp-inject", *BRIEFLY, host.pid, status=1).stderr
    assert "statically linked" in said and "--engine ptrace" in said
    assert_unharmed(host)


def test_a_stopped_process_stays_stopped(box):
    host = start_host(box, "awkward", "plain")
    host.send_signal(signal.SIGSTOP)
    status = Path(f"/proc/{host.pid}/status")
    wait_until(lambda: "T (stopped)" in status.read_text(), "the stop")
    assert "it is stopped" in attach(box, host.pid, "-t", 0.1).said
    assert "T (stopped)" in status.read_text() and not has_library(host.pid)
    host.send_signal(signal.SIGCONT)
    assert_unharmed(host)


@pytest.mark.full
def test_two_injectors_at_once(box):
    for _ in range(10):
        host = start_host(box, "allocating", 2)
        agents = [box.start(box.stage / "luasamp-inject", "-t", 0.2, "-o", f"{i}.folded", host.pid)
                  for i in range(2)]
        for agent in some(agents):
            said = agent.communicate(timeout=PATIENCE)[1]
            assert agent.returncode == 0 or "already" in said or "just attached" in said, said
        assert 0 in [agent.returncode for agent in agents]
        assert_unharmed(host)
