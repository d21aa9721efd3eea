"""Kernels that lack something, as a seccomp filter or a false version makes them seem."""
import re

import pytest

import acceptance
from attaching import A_HUNDRED, assert_unharmed, has_library, start_host
from hazards import BUSY, FOREVER
from profiles import Profile
from shares import assert_nearly_all

NEEDED = pytest.mark.parametrize("feature, name", [
    ("memfd_create", "memfd_create"), ("getrandom", "getrandom"), ("seals", "file seals"),
    ("locks", "open file description locks")])
PRINTS = ("lua5.4", "-e", "print('ran')")


def lacking(box, feature):
    return box.hosts / "kernel/lacking", feature


def complaint(name):
    return f"this kernel lacks {name}; luasamp needs Linux 3.17"


def test_doctor_names_the_oldest_kernel(box):
    said = box.run(box.luasamp, "doctor", status=None).stdout
    assert re.search(r"^ok +kernel +Linux \d.*needs 3\.17$|before Linux 5\.9", said, re.M)


@pytest.mark.full(but=["memfd_create-memfd_create"])
@NEEDED
def test_record_names_what_it_misses_and_uses_ptrace(box, feature, name):
    old = (*lacking(box, feature), box.luasamp)
    said = box.run(*old, "doctor", status=1).stdout
    assert re.search(f"^PROBLEM +kernel +{complaint(name)}", said, re.M)
    said = box.run(*old, "record", "-F", 250, "-o", "out.folded", "--", *BUSY).stderr
    assert f"with ptrace: {complaint(name)}" in said
    assert Profile.read(box.dir / "out.folded", said).through("busy").total


@pytest.mark.full
@NEEDED
def test_a_preloaded_program_runs_without_it(box, feature, name):
    result = box.run_preloaded(*lacking(box, feature), "env", f"LD_PRELOAD={box.library}", *PRINTS)
    assert result.stdout == "ran\n" and complaint(name) in result.stderr


@pytest.mark.full
def test_dump_says_why_it_has_no_script_frames(box):
    process = box.start("luajit", "-joff", *FOREVER[1:])
    assert process.stdout.readline() == "ready\n"
    result = box.run(*lacking(box, "memfd_create"), box.luasamp, "dump", process.pid)
    assert complaint("memfd_create") + "): use a newer kernel" in result.stderr
    assert "lua_pcall" in result.stdout


@pytest.mark.full
def test_nothing_is_injected_without_the_signal_mask(box):
    host = start_host(box, "awkward", "plain")
    said = box.run(*lacking(box, "masks"), box.luasamp, "record", *A_HUNDRED, "-o", "out.folded",
                   "-p", host.pid).stderr
    assert "with ptrace" in said and not has_library(host.pid)
    assert_nearly_all(Profile.read(box.dir / "out.folded", said), "busy")
    assert_unharmed(host)


@pytest.mark.full
def test_the_main_commands_need_nothing_newer(box):
    box.run(*lacking(box, "newer"), *acceptance.command(box, "results", "lua", "lua5.4"),
            env={"INJECT_OPTIONS": "--trust-seccomp", "RATE": 250, "CPU_SECONDS": 5})
    acceptance.judge(box.dir / "results", "lua")


@pytest.mark.full
@pytest.mark.parametrize("mode", ["offcpu", "wall", "alloc"])
def test_the_other_modes_need_nothing_newer(box, mode):
    script = box.write("nap.lua", """local function nap()
      for i = 1, 1e5 do local _ = {i} end
      io.popen("sleep 0.3"):read("a")
    end
    nap()""")
    said = box.run(*lacking(box, "newer"), box.luasamp, "record", "--mode", mode,
                   "-o", "out.folded", "--", "lua5.4", script).stderr
    assert Profile.read(box.dir / "out.folded", said).through("nap").total


def test_blocks_are_estimated_where_records_would_count_preemptions(box):
    said = box.run("setarch", "--uname-2.6", box.luasamp, "record", "--mode", "offcpu", "--",
                   "sleep", 0.2).stderr
    assert "estimates: this kernel lacks the perf events needed" in said
