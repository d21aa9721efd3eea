"""Injection under seccomp: root reads the filters, and anybody else may vouch for them."""
import pytest

import acceptance
from attaching import A_HUNDRED, assert_unharmed, attach, has_library
from hazards import FOREVER
from needs import needs_to_read_filters
from outside import start_ready
from shares import assert_nearly_all

TRUSTING = ("--trust-seccomp", "--engine", "signal")


def start_filtered(box, case):
    return start_ready(box, box.hosts / "filters/filtered", case)


def start_confined(box, profile):
    return start_ready(box, box.hosts / "hazards/confine", profile, *FOREVER)


def test_an_unread_filter_needs_trust(box):
    host = start_confined(box, "docker")
    assert "--trust-seccomp" in box.run(box.luasamp, "doctor", host.pid).stdout
    assert "--trust-seccomp" in attach(box, host.pid, "--max", 5).said
    assert not has_library(host.pid)
    assert_nearly_all(attach(box, host.pid, *TRUSTING, *A_HUNDRED), "__libc_start_main", "busy")


def test_the_listed_calls_are_all_that_injection_makes(box):
    host = start_filtered(box, "exact")
    for options in (), ("--by", "thread"), ("--mode", "wall"), ("--stall", 100):
        profile = attach(box, host.pid, *TRUSTING, "-t", 0.2, *options)
    assert profile.through("busy").total and has_library(host.pid)
    assert_unharmed(host)


@needs_to_read_filters
@pytest.mark.full(but=["docker"])
@pytest.mark.parametrize("profile", ["docker", "systemd", "hardened", "mdwe", "inet-only"])
def test_root_injects_under_a_deployment_s_filter(box, profile):
    host = start_confined(box, profile)
    assert "can be injected" in box.run(box.luasamp, "doctor", host.pid, root=True).stdout
    found = attach(box, host.pid, *A_HUNDRED, root=True)
    assert_nearly_all(found, "__libc_start_main", "busy")
    assert "with ptrace" not in found.said and has_library(host.pid)


@needs_to_read_filters
@pytest.mark.full(but=["other_arguments-None", "no_new_code-mmap"])
@pytest.mark.parametrize("case, call", [
    ("exact", None), ("other_arguments", None), ("no_new_code", "mmap"),
    ("one_thread", "timer_create"), ("feigning", "sigaltstack")])
def test_a_filter_that_is_read_decides_whatever_the_user_says(box, case, call):
    host = start_filtered(box, case)
    profile = attach(box, host.pid, *(["--trust-seccomp"] if call else []), *A_HUNDRED, root=True)
    assert_nearly_all(profile, "busy")
    assert has_library(host.pid) == (not call)
    assert (f"forbids our use of {call}" in profile.said if call
            else "with ptrace" not in profile.said)
    assert_unharmed(host)


@needs_to_read_filters
@pytest.mark.full
@pytest.mark.parametrize("call", ["sleep", "epoll_wait", "condition"])
def test_reading_a_filter_disturbs_no_wait(box, call):
    host = start_ready(box, box.hosts / "hazards/confine", "docker", box.hosts / "attach/blocked",
                       call, 500)
    for _ in range(3):
        attach(box, host.pid, "--engine", "signal", "-t", 0.01, root=True)
    assert_unharmed(host)


@pytest.mark.full
@pytest.mark.parametrize("how, options", [
    ({}, ["--trust-seccomp"]), pytest.param({"root": True}, [], marks=needs_to_read_filters)])
def test_a_heap_snapshot_forks(box, how, options):
    host = start_confined(box, "docker")
    assert "--trust-seccomp" in box.run(box.luasamp, "heap", host.pid).stdout
    table = box.run(box.luasamp, "heap", *options, host.pid, **how).stdout
    assert "_G" in table and "was stopped" not in table and host.poll() is None


@pytest.mark.full
@pytest.mark.parametrize("profile, language, interpreter", [
    ("docker", "lua", "lua5.4"), ("docker", "lua", "luajit"), ("docker", "perl", "perl"),
    ("docker-20", "lua", "luajit")])
def test_the_main_commands_within_a_container_s_filter(box, profile, language, interpreter):
    box.run(box.hosts / "hazards/confine", profile,
            *acceptance.command(box, "results", language, interpreter),
            env={"INJECT_OPTIONS": "--trust-seccomp", "RATE": 250})
    acceptance.judge(box.dir / "results", language)
