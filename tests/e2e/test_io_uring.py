"""Loops that wait in io_uring_enter, and the threads that the kernel gives them."""
import pytest

from attaching import assert_unharmed, attach, cpu_seconds, start_host
from harness import wait_until
from needs import needs_io_uring
from outside import dump, threads_of, wait_for_states
from shares import assert_at_least

pytestmark = needs_io_uring


@pytest.mark.full(but=["waits"])
@pytest.mark.parametrize("case", ["waits", "submits_and_waits"])
def test_a_waiting_loop_is_injected(box, case):
    host = start_host(box, "uring", case)
    profile = attach(box, host.pid, "--engine", "signal", "-F", 1000, "--max", 50)
    assert_at_least(profile.through("main", "busy"), profile, 90)
    assert "could not be stopped" not in profile.said
    assert case != "waits" or "returned early" not in profile.said
    assert_unharmed(host)


@pytest.mark.full
def test_a_wait_that_was_ended_early_is_owned_up_to(box):
    host = start_host(box, "uring", "submits_for_long")
    wait_for_states(host.pid, "S")
    assert "returned early" in attach(box, host.pid, "--engine", "signal", "-t", 0.1).said


def start_polled(box):
    host = start_host(box, "uring", "polled")
    wait_until(lambda: len(threads_of(host.pid)) == 2, "the kernel's thread")
    return host


@pytest.mark.full
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_the_kernel_s_thread_has_its_time_apart(box, engine):
    host = start_polled(box)
    worker = f"{host.pid}/task/{threads_of(host.pid)[1]}"
    before = cpu_seconds(worker)
    profile = attach(box, host.pid, "--engine", engine, "-F", 200, "-t", 1)
    shown = profile.as_written[("uring", "[io_uring]", "[not sampled]")] / 200
    assert 0 < shown <= cpu_seconds(worker) - before + 0.03
    assert_at_least(profile.through("main", "busy"), profile, 99)
    assert "kernel's threads for io_uring" in profile.said
    assert "could not be stopped" not in profile.said
    assert_unharmed(host)


@pytest.mark.full
def test_dump_and_off_cpu_profiles_leave_it_out(box):
    host = start_host(box, "uring", "waits")
    wait_until(lambda: len(threads_of(host.pid)) == 2, "the kernel's thread")
    assert len(dump(box, host.pid)["threads"]) == 1
    profile = attach(box, host.pid, "--mode", "offcpu", "--by", "thread", "-t", 0.5)
    assert profile.through("main").total and "iou-" not in str(profile.frames())
    assert_unharmed(host)
