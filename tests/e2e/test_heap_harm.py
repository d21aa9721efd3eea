"""`luasamp heap` leaves the process as it was. The hosts have Lua loaded but no VM, so each is
copied before luasamp finds that there is nothing to show."""
import itertools
import os
import signal

import pytest

from attaching import assert_unharmed, descriptors, start_host
from harness import wait_until
from heaps import Script, children, forks, snapshot, under
from needs import need_namespaces
from outside import wait_for_states

WITH_LUA = {"LD_PRELOAD": "liblua5.4.so.0"}
WAYS = ["fork", "stop"]


def start(box, way, *program):
    prefix = [box.hosts / "hazards/confine", "systemd"] if way == "stop" else []
    return start_host(box, *program, prefix=prefix, env=WITH_LUA)


def copy(box, host):
    assert "has no VM just now" in box.run(box.luasamp, "heap", host.pid, status=1).stderr
    assert not forks(host.pid)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("program", ["childless", "registers_x86_64"])
def test_a_running_program_notices_nothing(box, way, program):
    host = start(box, way, program)
    for _ in range(3):
        copy(box, host)
    assert_unharmed(host)


@pytest.mark.full(but=["epoll_wait-fork", "epoll_wait-stop"])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("call", ["sleep", "poll", "epoll_wait", "read", "recv", "condition"])
def test_a_blocked_call_neither_fails_nor_returns_early(box, call, way):
    host = start(box, way, "blocked", call, 300)
    for _ in range(3):
        copy(box, host)
    assert_unharmed(host)


def assert_stopped_because(box, script, reason):
    heap = snapshot(box, script.pid)
    assert f"The process was stopped while it was copied, because {reason}" in heap.said
    assert under(heap, "_G", "cache") == pytest.approx(script.figures["users"], rel=0.01)


def test_under_seccomp_or_a_limit_the_process_is_stopped_instead(box):
    for prefix, reason in (([box.hosts / "hazards/confine", "systemd"], "it has a seccomp filter"),
                           (["prlimit", "--nproc=1"], "it is at a limit")):
        script = Script(box, *prefix, "lua5.4")
        assert_stopped_because(box, script, reason)
        script.assert_unharmed()


def test_a_stopped_process_stays_stopped(box):
    script = Script(box, "lua5.4")
    os.kill(script.pid, signal.SIGSTOP)
    wait_for_states(script.pid, "T")
    assert_stopped_because(box, script, "no safe point: it is stopped")
    wait_for_states(script.pid, "T")
    os.kill(script.pid, signal.SIGCONT)
    script.assert_unharmed()


@pytest.mark.full
def test_a_long_write_is_not_cut_short(box):
    script = Script(box, "lua5.4")
    script.process.stdin.write("io.write(('x'):rep(1e6), ' 1\\n')\n")
    script.process.stdin.flush()
    wait_until(lambda: open(f"/proc/{script.pid}/syscall").read().startswith("1 "), "the write")
    assert_stopped_because(box, script, "no safe point: its threads are blocked")
    assert script.process.stdout.readline() == "x" * 10**6 + " 1\n"


@pytest.mark.full
def test_the_first_process_of_a_container(box):
    need_namespaces(box)
    script = Script(box, "unshare", "--map-root-user", "--pid", "--fork", "lua5.4")
    (pid,) = children(script.pid)
    heap = snapshot(box, pid)
    assert under(heap, "_G", "cache") and not heap.said and not children(pid)


@pytest.mark.full
def test_a_process_that_is_being_recorded(box):
    script = Script(box, box.luasamp, "record", "-F", 2000, "--", "lua5.4", name="busy.lua")
    pid, = (pid for pid in children(script.pid) if open(f"/proc/{pid}/comm").read() == "lua5.4\n")
    for _ in range(5):
        heap = snapshot(box, pid)
        assert under(heap, "_G", "cache") and "stopped" not in heap.said and not children(pid)
    os.kill(int(pid), signal.SIGKILL)


def kill_at(box, host, step, **env):
    """Returns when the helper, which has luasamp's output open, has ended too."""
    env.update(LD_PRELOAD=box.hosts / "attach/die_at.so", DIE_AT=step)
    result = box.run(box.luasamp, "heap", host.pid, status=None, env=env)
    return result.returncode == -signal.SIGKILL


@pytest.mark.full(but=["23"])
@pytest.mark.parametrize("stride", [23, 2])
def test_luasamp_killed_at_any_step_leaves_no_child(box, stride):
    host = start(box, "fork", "blocked", "sleep", 100)
    before = descriptors(host.pid)
    for step in itertools.count(1, stride):
        was_killed = kill_at(box, host, step, DIE_ALONE=1)
        assert not children(host.pid) and descriptors(host.pid) == before
        if not was_killed:
            break
    assert step > 40
    assert_unharmed(host)


@pytest.mark.full
def test_with_its_helper_killed_too_the_child_runs_none_of_the_program(box):
    def is_alive(child):
        return open(f"/proc/{child}/stat").read().rpartition(") ")[2][0] != "Z"
    for step in itertools.count(1, 2):
        host = start(box, "fork", "childless")
        was_killed = kill_at(box, host, step)
        wait_until(lambda: not list(filter(is_alive, forks(host.pid))), "the child to end")
        assert_unharmed(host)
        if not was_killed:
            break
    assert step > 40
