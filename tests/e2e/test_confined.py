"""luasamp under the seccomp filters of deployments, which kill or refuse: see confine.c."""
import pytest

from attaching import attach
from hazards import BUSY, FOREVER, run_profiled
from outside import start_ready

PROFILES = ["systemd", "hardened", "common", "docker", "mdwe", "mdwe-prctl", "inet-only", "nnp"]
WITHOUT_PTRACE = PROFILES[:3]
every_profile = pytest.mark.parametrize("profile", PROFILES)


def confined(box, profile):
    return (box.hosts / "hazards/confine", profile)


@pytest.mark.full(but=["common-preloaded", "inet-only-preloaded"])
@pytest.mark.parametrize("how", ["preloaded", "recorded"])
@every_profile
def test_a_confined_program_is_sampled(box, profile, how):
    result = run_profiled(box, how, *BUSY, prefix=confined(box, profile))
    assert result.stderr == "" and result.profile.through("__libc_start_main", "busy").total >= 15
    assert ("socket" in result.profile.said) == (profile == "inet-only")


@pytest.mark.full(but=["docker"])
@pytest.mark.parametrize("profile", ["systemd", "docker", "mdwe"])
def test_a_profiled_program_that_enters_a_filter_is_still_sampled(box, profile):
    result = run_profiled(box, "preloaded", *confined(box, profile), *BUSY)
    assert result.profile.through("busy").total >= 15 and "seccomp" not in result.profile.said


@pytest.mark.full
@pytest.mark.parametrize("mode", ["offcpu", "wall"])
@pytest.mark.parametrize("profile", ["common", "hardened"])
def test_the_other_modes(box, profile, mode):
    result = run_profiled(box, "recorded", "perl", "-e", "sub nap { sleep 1 } nap",
                          prefix=confined(box, profile), options=["--mode", mode])
    assert result.profile.through("main::nap").total


@pytest.mark.full
@pytest.mark.parametrize("profile", ["common", "hardened"])
def test_other_interpreters_and_children(box, profile):
    script = 'luajit -e "$0"; perl -e "sub work { 1 while (times)[0] < 0.3 } work"'
    result = run_profiled(box, "preloaded", "sh", "-c", script, BUSY[-1],
                          prefix=confined(box, profile))
    assert result.profile.through("busy").total and result.profile.through("main::work").total


@pytest.mark.full(but=["systemd"])
@every_profile
def test_attaching_works_or_says_what_to_allow(box, profile):
    host = start_ready(box, *FOREVER)
    record = (*confined(box, profile), box.luasamp, "record", "-f", "--max", 20, "-p", host.pid)
    doctor = (*confined(box, profile), box.luasamp, "doctor", host.pid)
    allowed = {"ALSO": "ptrace"}
    if profile in WITHOUT_PTRACE:
        assert "SystemCallFilter=ptrace" in box.run(*record, status=1).stderr
        assert "SystemCallFilter=ptrace" in box.run(*doctor, status=1).stdout
    assert ";busy (" in box.run(*record, env=allowed).stdout
    assert host.poll() is None


@pytest.mark.full
@pytest.mark.parametrize("profile", ["systemd", "docker"])
def test_doctor_and_dump_survive(box, profile):
    host = start_ready(box, *FOREVER)
    status = int(profile in WITHOUT_PTRACE)
    doctor = box.run(*confined(box, profile), box.luasamp, "doctor", status=status)
    dump = box.run(*confined(box, profile), box.luasamp, "dump", host.pid, status=status)
    assert ("forbids ptrace" in doctor.stdout) == bool(status)
    assert "forbids ptrace" in dump.stderr if status else "busy" in dump.stdout


def test_a_command_that_cannot_be_sampled_still_runs(box):
    result = run_profiled(box, "recorded", box.hosts / "hazards/successor-static", 1, "ran",
                          prefix=confined(box, "systemd"))
    assert result.stdout == "ran\n" and "runs unprofiled" in result.profile.said


@pytest.mark.full
def test_the_reason_for_ptrace_is_given_once(box):
    host = start_ready(box, *confined(box, "docker"), "perl", "-e", r"""
        fork or last for 1 .. 3; $| = 1; print "ready\n" if $$ == getpgrp; 1 while 1""")
    profile = attach(box, host.pid, "--by", "pid", "--max", 200)
    assert len({stack[1] for stack in profile.through("<main>").stacks}) == 4
    assert profile.said.count("cannot be injected into") == 1
    assert "further processes were sampled with ptrace too" in profile.said
