"""`luasamp doctor`, and the refusals that it shares with attaching."""
import re
import shutil
from pathlib import Path

import pytest

import needs
from attaching import assert_unharmed, has_library, let_run, start_attached, start_host
from harness import wait_until
from needs import need_namespaces, needs_root


def doctor(box, *arguments, status=0):
    return box.run(box.luasamp, "doctor", *arguments, status=status).stdout


def assert_refused(box, pid, cause, fix):
    for said in (doctor(box, pid, status=1),
                 box.run(box.stage / "luasamp-inject", pid, status=1).stderr):
        assert re.search(f"{cause}.*{fix}", said), said
    assert not list(box.dir.glob("*.folded"))


def test_the_machine(box):
    said = doctor(box)
    assert re.search(r"^ok +attach +allowed", said, re.M) and str(box.library) in said
    assert int(re.search(r"about (\d+) Hz", said).group(1)) >= 50


def test_a_kernel_whose_timers_interrupt_system_calls(box):
    old = ("setarch", "--uname-2.6", box.luasamp)
    assert re.search(r"^PROBLEM +kernel +before Linux 5.9",
                     box.run(*old, "doctor", status=1).stdout, re.M)
    assert "before Linux 5.9" in box.run(*old, "record", "--", "true").stderr


def test_a_missing_library(box):
    alone = shutil.copy(box.luasamp, box.dir)
    assert re.search("PROBLEM +library .*make install", box.run(alone, "doctor", status=1).stdout)


@pytest.mark.parametrize("program, loop, runtime", [
    ("lua5.4", "while true do end", r"Lua 5\.4"),
    ("luajit", "while true do end", r"LuaJIT 2\.1"),
    ("perl", "1 while 1", r"[Pp]erl v?5\.")])
def test_names_the_runtime_and_touches_nothing(box, program, loop, runtime):
    target = box.start(program, "-e", loop)
    let_run(target.pid, 0.05)
    said = doctor(box, target.pid)
    assert re.search(rf"^ok +runtime +{runtime}.*, supported", said, re.M), said
    assert re.search(r"^ok +engine +signal", said, re.M) and not has_library(target.pid)


def test_a_static_program_without_a_runtime(box):
    host = start_host(box, "awkward-static", "plain")
    said = doctor(box, host.pid)
    assert "native frames only" in said and "ptrace, because it is statically linked" in said
    assert_unharmed(host)


def test_no_such_process(box):
    assert_refused(box, 2**22 + 1, "no such process", "ps -e")


@needs_root
def test_another_user(box):
    host = start_host(box, "awkward", "plain", root=True)
    assert_refused(box, host.pid, "another user, root", "as that user")


def test_not_dumpable(box):
    host = start_host(box, "awkward", "not_dumpable")
    assert_refused(box, host.pid, "not dumpable", "luasamp record --")


def test_already_traced(box):
    tracer = start_host(box, "awkward", "plain", prefix=("strace", "-o", "/dev/null"))
    pid = int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())
    assert_refused(box, pid, rf"already traced by strace \(pid {tracer.pid}\)", "detach")


def test_yama(box):
    """Stands in for it: a user namespace has no right to a process outside, and sees its own file
    in place of the setting."""
    inside = ("unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec",
              "mount -t tmpfs none /proc/sys/kernel; mkdir /proc/sys/kernel/yama;"
              'echo 1 >/proc/sys/kernel/yama/ptrace_scope; exec "$@"', "sh")
    need_namespaces(box)
    host = start_host(box, "awkward", "plain")
    for words in (["doctor"], ["doctor", host.pid], ["record", "-p", host.pid]):
        result = box.run(*inside, box.luasamp, *words, status=1)
        assert re.search(r"Yama .*ptrace_scope is 1.*luasamp record --",
                         result.stdout + result.stderr), result


def test_32_bit(box):
    try:
        target = box.start(box.hosts / "attach/spin-32")
    except OSError:
        needs.skip("32 bits")
    assert_refused(box, target.pid, "32-bit", "64-bit build")


def test_already_profiled(box):
    host = start_host(box, "awkward", "plain")
    first = start_attached(box, host.pid, "-o", "first.txt")
    status = Path(f"/proc/{host.pid}/status")
    wait_until(lambda: "TracerPid:\t0" in status.read_text(), "the release")
    assert re.search(rf"^ok +engine .*pid {first.pid}\) is recording it at 99 Hz.*work beside",
                     doctor(box, host.pid), re.M)


@pytest.mark.parametrize("arguments", [["x"], ["0"], ["1", "2"], ["99999999999"]])
def test_bad_usage(box, arguments):
    assert "one process id" in box.run(box.luasamp, "doctor", *arguments, status=2).stderr
