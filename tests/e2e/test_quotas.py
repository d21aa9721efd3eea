"""A program that fits its limits unprofiled fits them profiled."""
import re
import subprocess

import pytest

from harness import PATIENCE, wait_until
from hazards import BUSY, OUTPUT, run_profiled
from needs import need_namespaces
from outside import start_ready

both_ways = pytest.mark.parametrize("how", ["preloaded", "recorded"])


def limited_to(box, tasks):
    """A user namespace counts its own processes, and so none of the other tests'. tini
    collects a sidecar at once, which not every pid 1 does."""
    need_namespaces(box)
    return ("tini", "-s", "--", "unshare", "--map-current-user", "prlimit", f"--nproc={tasks}")


@pytest.mark.full(but=["preloaded"])
@both_ways
def test_one_spare_process_is_enough(box, how):
    result = run_profiled(box, how, box.hosts / "hazards/crowd", "thread", 10,
                          prefix=limited_to(box, 12))
    assert result.profile.through("when_crowded").total >= 10


@pytest.mark.full
@pytest.mark.parametrize("how, limit", [("preloaded", 12), ("preloaded", 130), ("recorded", 130)])
@pytest.mark.parametrize("kind", ["thread", "fork", "spawn"])
def test_the_profile_ends_when_the_program_needs_the_room(box, kind, how, limit):
    """`record` itself takes one place, as any wrapper does."""
    command = (box.hosts / "hazards/crowd", kind, limit - 1 - (how == "recorded"))
    profile = run_profiled(box, how, *command, prefix=limited_to(box, limit)).profile
    assert profile.through("compute").total >= 10 and "raise `ulimit -u`" in profile.said
    profile = run_profiled(box, how, *command, prefix=limited_to(box, limit + 3)).profile
    assert profile.through("when_crowded").total >= 10 and "ulimit" not in profile.said


@pytest.mark.full
def test_room_is_made_before_a_vfork(box):
    result = run_profiled(box, "preloaded", box.hosts / "hazards/crowd", "vfork", 11,
                          prefix=limited_to(box, 12))
    assert "raise `ulimit -u`" in result.profile.said


@pytest.mark.full
def test_a_program_over_its_limit_fails_as_it_does_alone(box):
    result = run_profiled(box, "preloaded", box.hosts / "hazards/crowd", "fork", 14,
                          prefix=limited_to(box, 12), status=1)
    assert result.stderr == "3 could not be started\n"


@pytest.mark.full
def test_programs_join_an_agent_without_threads(box):
    result = run_profiled(box, "recorded", "sh", "-c", '"$@"; true', "sh", *BUSY,
                          prefix=limited_to(box, 12))
    assert result.profile.through("busy").total >= 15


@pytest.mark.full(but=["8388608-recorded"])
@both_ways
@pytest.mark.parametrize("limit", ["8388608", "16777216", "65536:unlimited"])
def test_a_limit_on_file_sizes(box, how, limit):
    prefix = ("prlimit", f"--fsize={limit}")
    result = run_profiled(box, how, "sh", "-c", 'ulimit -f; "$@"', "sh", *BUSY, prefix=prefix)
    assert result.stdout == box.run(*prefix, "sh", "-c", "ulimit -f").stdout
    assert result.profile.through("busy").total >= 15 and "with ptrace" not in result.profile.said


@pytest.mark.full
def test_a_limit_too_low_for_shared_memory_is_named(box):
    profile = run_profiled(box, "recorded", *BUSY, prefix=("prlimit", "--fsize=65536")).profile
    assert profile.through("busy").total and "with ptrace" in profile.said
    advised = int(re.search(r"raise `ulimit -f` to (\d+) KiB", profile.said)[1])
    profile = run_profiled(box, "preloaded", *BUSY,
                           prefix=("prlimit", f"--fsize={advised * 1024}")).profile
    assert profile.through("busy").total >= 15


@pytest.mark.full
def test_a_profile_over_the_limit_is_an_error_and_no_death(box):
    result = box.run("prlimit", "--fsize=10:unlimited", box.luasamp, "record", "-o", OUTPUT, *BUSY,
                     status=1)
    assert f"cannot write {OUTPUT}: File too large" in result.stderr


@pytest.mark.full
@both_ways
def test_a_limit_on_address_space_is_pointed_out(box, how):
    result = run_profiled(box, how, *BUSY, prefix=("prlimit", f"--as={200 << 20}"))
    assert result.profile.through("busy").total >= 15 and "`ulimit -v`" in result.profile.said


@pytest.mark.full
@both_ways
def test_an_agent_that_runs_out_of_memory_says_so(box, how):
    """In wall mode it needs megabytes for each new process, which no slack in its heap can give."""
    wrapper = (box.luasamp, "record", "--mode", "wall") if how == "recorded" else \
        ("env", f"LD_PRELOAD={box.library}", f"LUASAMP_OUTPUT={OUTPUT}", "LUASAMP_MODE=wall")
    host = start_ready(box, *wrapper, "sh", "-c", 'echo ready; read line; "$@"; exit 7', "sh",
                       *BUSY, stdin=subprocess.PIPE)
    box.run("prlimit", "--data=4096", "--pid", *box.sidecars() or [host.pid])
    said = host.communicate(timeout=PATIENCE)[1]
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
    log = box.dir / f"{OUTPUT}.log"
    assert host.returncode == 7
    assert "out of memory" in said + (log.read_text() if log.exists() else "")
