"""Go programs, always stripped, from Debian's Go, conda-forge's newest and Go 1.27."""
import re
import subprocess

import pytest

from attaching import A_HUNDRED, has_library
from gos import BUILDS, SOURCE, program
from harness import wait_until
from offcpu import kernel_frames, record, start_ready
from outside import status_of, threads_of
from shares import FAST, assert_at_least, assert_true_shares, seconds_at, truths


def record_waiting(box, path, case, *options):
    host = start_ready(box, path, case, stdin=subprocess.PIPE)
    if case == "parked":  # it is ready before its goroutines have run
        wait_until(lambda: {status_of(tid, "State") for tid in threads_of(host.pid)} == {"S"},
                   "the goroutines to park")
    profile = record(box, *options, "-p", host.pid)
    assert not has_library(host.pid)
    assert (host.communicate(), host.returncode) == (("", ""), 0)
    return profile


@pytest.mark.full(but=["debian"])
@pytest.mark.parametrize("build", BUILDS)
def test_parked_goroutines_show_their_split(box, build):
    profile = record_waiting(box, program(box, build), "parked", "--mode", "offcpu", "--max", 20000)
    sleeping = profile.through("main.sleeper", "time.Sleep", "[sleep]")
    locking = profile.through("main.locker", "sync.(*Mutex).Lock")
    reading = profile.through("main.main", "main.parked", "main.awaitInput", "[syscall]")
    assert {stack[-1] for stack in locking.stacks} <= {"[semacquire]", "[sync.Mutex.Lock]"}
    shares = [101 * part.total / profile.total for part in (sleeping, locking, reading)]
    assert shares == pytest.approx([30, 70, 1], abs=0.5), profile


def test_a_running_goroutine_has_its_stack(box):
    profile = record(box, *A_HUNDRED, "--", program(box, "debian"), "busy", 0.6)
    assert_at_least(profile.through("runtime.main", "main.main", "main.busy"), profile, 90)


@pytest.mark.full
@pytest.mark.parametrize("build", BUILDS)
def test_cpu_profile_is_taken_from_outside(box, build):
    def record_busy():
        profile = record(box, *FAST, "--", program(box, build), "busy", seconds_at(FAST))
        assert "ptrace" in profile.said
        working = profile.through("runtime.main", "main.main", "main.busy")
        assert_at_least(working, profile, 90)
        return working, truths(profile.printed)
    assert assert_true_shares(record_busy).through("main.heavy", "main.scramble").total


@pytest.mark.full
@pytest.mark.parametrize("build", ["debian", "newest", "1.27"])
def test_goroutines_that_come_and_go_get_no_wrong_stack(box, build):
    profile = record_waiting(box, program(box, build), "restless", "--mode", "offcpu",
                             "--max", 5000)
    assert "[unwind failed]" not in profile.frames(), profile.through("[unwind failed]")
    sleeping = profile.through("[sleep]")
    assert sleeping.total and sleeping.through("main.descend", "time.Sleep").total == sleeping.total
    receiving = profile.through("main.spawner", "[chan receive]")
    assert receiving.total and not receiving.through("main.descend").total


def test_lines_and_kernel_frames(box):
    profile = record_waiting(box, program(box, "debian"), "parked", "--mode", "offcpu", "--lines",
                             "-k", "--max", 1000)
    source = SOURCE.read_text().split("\n")
    line = source.index("\t\ttime.Sleep(time.Second)") + 1
    assert any(re.fullmatch(rf"main\.sleeper \(.*main\.go:{line}\)", frame)
               for frame in profile.frames()), profile
    calls = profile.through("main.awaitInput", "[syscall]")
    assert kernel_frames(max(calls.stacks, key=calls.stacks.get))[0] == "sys_read"


def test_unknown_release_gets_thread_stacks_and_a_warning(box):
    binary = program(box, "debian").read_bytes()
    future = box.write("future", re.sub(rb"(?s)(\xff Go buildinf:.{19}go1\.)\d\d", rb"\g<1>99",
                                        binary))
    future.chmod(0o755)
    profile = record_waiting(box, future, "parked", "--mode", "offcpu", "--max", 100)
    assert re.search(r"go1\.99.*shows threads and not goroutines", profile.said)
    assert profile.through("runtime.futex").total and profile.through("main.awaitInput").total
    assert not profile.through("main.locker").total
