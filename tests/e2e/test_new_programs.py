"""What a profiled program starts runs as it would unprofiled, whatever it is linked against."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import PATIENCE, some, wait_until
from hazards import BUSY, OUTPUT, run_profiled
from musls import leave_out_musl
from needs import need_namespaces, needs_root
from nginx import Nginx
from profiles import Profile

WAYS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve", "execveat",
        "syscall", "vfork", "posix_spawn", "posix_spawnp", "system", "popen", "wordexp"]
every_way = pytest.mark.parametrize("way", WAYS)


def hazard(box, name):
    return box.hosts / "hazards" / name


def start(box, way, *command, **options):
    env = {"PATH": f"/no/such:{Path(command[0]).parent}:/usr/bin", **options.pop("env", {})}
    return run_profiled(box, "recorded", hazard(box, "starter"), way, *command, env=env, **options)


@pytest.mark.full(but=["execvp", "posix_spawn"])
@every_way
def test_a_musl_program_gets_its_own_library(box, way):
    result = start(box, way, hazard(box, "successor-musl"), 200, "ran")
    assert (result.stdout, result.stderr, result.profile.said) == ("ran\n", "", "")
    assert result.profile.through("after_exec").total >= 10


@pytest.mark.full
@every_way
def test_a_glibc_program_is_still_sampled(box, way):
    result = start(box, way, hazard(box, "successor"), 200, "ran")
    assert result.stdout == "ran\n" and result.profile.through("after_exec").total >= 10


@pytest.mark.full
def test_the_advice_for_a_musl_child_without_its_library_works(box):
    command = ("sh", "-c", '"$0" 500; true', hazard(box, "successor-musl"))
    leave_out_musl(box)
    said = run_profiled(box, "recorded", *command).profile.said
    assert "and its children are not sampled: it has musl" in said
    advice = re.search(r"`luasamp record (.*)`", said)
    result = run_profiled(box, "recorded", *command, options=advice[1].split())
    assert result.profile.through("after_exec").total


@pytest.mark.full
@pytest.mark.parametrize("how", ["as a child", "as the command"])
@pytest.mark.parametrize("program", ["script", "loader", "32 bits"])
def test_programs_whose_loader_is_not_plain_to_see(box, program, how):
    script = box.write("script", f"#!{hazard(box, 'successor-musl')} 1\n")
    script.chmod(0o755)
    command = {"script": [script], "32 bits": [hazard(box, "exit-32")],
               "loader": ["/lib/ld-musl-x86_64.so.1", hazard(box, "successor-musl"), 1]}[program]
    result = run_profiled(box, "recorded", *["env"] * (how == "as a child"), *command)
    assert result.stderr == ""
    assert ("no x86-64 program" in result.profile.said) == (program == "32 bits")


@pytest.mark.full
@pytest.mark.parametrize("version, is_sampled", [(b"17", False), (b"99", True)])
def test_another_glibc_gets_the_library_unless_it_is_older(box, version, is_sampled):
    loader = box.write("loader", re.sub(rb"(?<= release version 2\.)\d\d", version,
                                        Path("/lib64/ld-linux-x86-64.so.2").read_bytes()))
    loader.chmod(0o755)
    result = run_profiled(box, "recorded", "env", loader, "/usr/bin/printenv")
    assert ("LD_PRELOAD" in result.stdout) == is_sampled
    assert ("older glibc" in result.profile.said) != is_sampled


def test_other_preloaded_libraries_stay(box):
    other = hazard(box, "twin_a.so")
    box.write("unreadable", Path("/usr/bin/printenv").read_bytes()).chmod(0o111)
    result = run_profiled(box, "recorded", "env", "./unreadable", "LD_PRELOAD",
                          env={"LD_PRELOAD": other})
    assert result.stdout == f"{other}\n"


@pytest.mark.full
@pytest.mark.parametrize("way", ["execve", "posix_spawn", "system", "popen"])
def test_a_root_without_the_library(box, way):
    need_namespaces(box)
    for program in ("/bin/sh", "/bin/echo"):
        for file in [program, *re.findall(r"/\S+", box.run("ldd", program).stdout)]:
            box.run("install", "-D", file, f"root{file}")
    result = start(box, way, "/bin/echo", "a", "b", "c", env={"ROOT": "root"},
                   prefix=("unshare", "--map-root-user"))
    assert (result.stdout, result.stderr) == ("a b c\n", "")
    assert "in its root" in result.profile.said


@pytest.mark.full
@needs_root
def test_a_user_who_cannot_read_the_library(box):
    (box.dir / "private").mkdir(mode=0o700)
    shutil.copy(box.library, box.dir / "private")
    result = box.run(shutil.copy(box.luasamp, box.dir / "private"), "record", "-q", "setpriv",
                     "--reuid=65534", "true", root=True)
    assert "cannot be read by its user" in result.stderr and "ld.so" not in result.stderr


def test_a_relative_path_holds_in_another_folder(box):
    result = box.run_preloaded("sh", "-c", 'cd /; "$@"', "sh", *BUSY, env={
        "LD_PRELOAD": "../libluasamp.so", "LUASAMP_OUTPUT": OUTPUT})
    assert result.stderr == "" and Profile.read(box.dir / OUTPUT).through("busy").total


@pytest.mark.full(but=["execve-URG"])
@pytest.mark.parametrize("sampling", ["PROF", "URG"])
@every_way
def test_blocked_and_ignored_signals_are_inherited(box, way, sampling):
    """The static program shows the kernel's own view."""
    command = (hazard(box, "successor-static"), 0, "status")
    env = {"DEAF": 1, "PATH": hazard(box, "")}
    alone = box.run(hazard(box, "starter"), way, *command, env=env).stdout
    ignored = int(re.search(r"SigIgn:\t(\w+)", alone)[1], 16)
    assert ignored >> (signal.Signals[f"SIG{sampling}"] - 1) & 1
    profiled = start(box, way, *command, env={"DEAF": 1}, options=["--signal", sampling])
    assert profiled.stdout == alone


@pytest.mark.full
@pytest.mark.parametrize("sampling", ["PROF", "URG"])
def test_sampling_goes_on_after_an_exec_that_fails(box, sampling):
    result = run_profiled(box, "preloaded", "perl", "-MPOSIX", "-e", """
        $SIG{$_} = 'IGNORE' for qw(PROF URG SEGV BUS);
        sigprocmask SIG_BLOCK, POSIX::SigSet->new(27, 23);
        exec '/no/such'; sub work { 1 while (times)[0] < 0.3 } work""",
                          env={"LUASAMP_SIGNAL": sampling})
    assert result.profile.through("main::work").total >= 10


@pytest.mark.full
def test_a_profile_goes_on_through_a_binary_upgrade_of_nginx(box):
    with Nginx(box) as server:
        server.start("env", f"LD_PRELOAD={box.library}", "LUASAMP_EVERY=1", "LUASAMP_BY=pid",
                     "LUASAMP_OUTPUT=period-%t.folded", "bash", "-c",
                     'exec "$(command -v "$0")" "$@"')
        server.process.wait(PATIENCE)  # a master ignores SIGUSR2 while its first parent lives
        old, pid_file = server.master, box.dir / "nginx.pid"
        os.kill(old, signal.SIGUSR2)
        wait_until(lambda: (box.dir / "nginx.pid.oldbin").exists() and pid_file.exists() and
                   pid_file.read_text(), "the new master")
        server.master = int(pid_file.read_text())
        os.kill(old, signal.SIGQUIT)
        wait_until(lambda: len(server.workers()) == 2 and
                   not (box.dir / "nginx.pid.oldbin").exists(), "the old master to end")
        workers = server.workers()
        server.work(cpu_seconds=1.5)
        server.stop()
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
    periods = [Profile.read(path) for path in box.dir.glob("period-*.folded")]
    for pid in some(workers):
        assert sum(period.through(f"[pid {pid}]").total for period in periods) >= 75
