"""Programs that use musl: their library, their stacks and their interpreters."""
import json
import subprocess
from pathlib import Path

import pytest

import acceptance
from attaching import A_HUNDRED, assert_unharmed, attach, has_library
from harness import some
from hazards import FOREVER, OUTPUT, run_profiled
from memories import assert_bytes, bytes_in, record
from musls import leave_out_musl, musl  # noqa: F401
from needs import need_namespaces
from shares import assert_at_least, assert_nearly_all
from test_new_programs import WAYS

pytestmark = pytest.mark.usefixtures("musl")
BUSY = "local function busy() while os.clock() < 0.3 do for i = 1, 1e5 do end end end busy()"


def whole(profile):
    return profile.where(lambda stack: "[unwind failed]" not in stack)


def start_situation(box, case, linking=""):
    host = box.start(box.hosts / f"situations{linking}", case)
    assert host.stdout.readline() == "ready\n", host.stderr.read()
    return host


@pytest.mark.full
@pytest.mark.parametrize("interpreter", ["lua", "lua-shared", "luajit"])
def test_the_main_commands_give_right_results(box, interpreter):
    box.run(*acceptance.command(box, "results", "lua", box.hosts / interpreter))
    acceptance.judge(box.dir / "results", "lua", root="main")


@pytest.mark.full(but=["steps"])
@pytest.mark.parametrize("program", ["steps", "steps-static"])
def test_the_stack_is_true_at_every_instruction(box, program):
    """It ends early at a few, such as the last of longjmp, which has left its own stack."""
    result = box.run(box.hosts / program)
    steps, wrong, early = map(int, result.stdout.split())
    assert steps > 50_000 and wrong == 0 and early <= steps / 10_000, result.stderr


@pytest.mark.full(but=["signal-"])
@pytest.mark.parametrize("engine, linking", [("signal", ""), ("ptrace", ""), ("ptrace", "-static")])
def test_samples_in_libc_keep_their_callers(box, engine, linking):
    host = start_situation(box, "in_libc", linking)
    options = ("--engine", engine, "-F", 999, "--max", 400)
    attach(box, host.pid, *options)  # a thread does not wait long while another learns rules
    profile = attach(box, host.pid, *options)
    assert_unharmed(host)
    assert_at_least(whole(profile).through("sort_and_print"), profile, 99.5)
    assert profile.through("main", "sort_and_print", "snprintf", "vfprintf").total
    for stack in some(whole(profile).through("compare_numbers").stacks):
        assert stack[stack.index("sort_and_print") + 1] in ("qsort", "qsort_r")
    assert profile.where(lambda stack: "main" not in stack).through("sort_and_print").total


@pytest.mark.full
@pytest.mark.parametrize("how", ["preloaded", "recorded"])
@pytest.mark.parametrize("interpreter", ["lua", "luajit"])
def test_interpreters_in_threads(box, interpreter, how):
    result = run_profiled(box, how, box.hosts / interpreter, box.write("busy.lua", BUSY),
                          env={"THREADS": 3})
    profile = result.profile
    assert_at_least(whole(profile).through("run_script", "<main>", "busy"), profile, 90)


@pytest.mark.full
def test_a_static_interpreter(box):
    profile = run_profiled(box, "recorded", box.hosts / "lua-static",
                           box.write("busy.lua", BUSY)).profile
    assert_at_least(whole(profile).through("main", "<main>", "busy"), profile, 90)


@pytest.mark.full
@pytest.mark.parametrize("interpreter", ["lua", "luajit"])
def test_memory(box, interpreter):
    run = record(box, box.hosts / interpreter, box.scripts / "memory/work.lua", "leak", 60000,
                 options=["--malloc"] * (interpreter == "lua"))
    assert "native walk failed in 0.0%, script walk in 0.0%" in run.stderr
    assert_bytes(run.live.through("leak"), bytes_in(run.stdout))


def test_memory_by_injection(box):
    host = box.start(box.hosts / "lua-shared", box.write("churn.lua", """
        local function churn() while true do local _ = {} end end
        print('ready') io.stdout:flush() churn()"""))
    assert host.stdout.readline() == "ready\n"
    assert_nearly_all(attach(box, host.pid, "--mode", "alloc", "-t", 0.3), "main", "churn")


@pytest.mark.full
@pytest.mark.parametrize("interpreter", ["lua", "luajit"])
def test_a_program_that_was_started_through_its_loader(box, interpreter):
    command = ("/lib/ld-musl-x86_64.so.1", box.hosts / interpreter)
    profile = run_profiled(box, "recorded", *command, box.write("busy.lua", BUSY)).profile
    assert_at_least(whole(profile).through("main", "<main>", "busy"), profile, 90)
    host = box.start(*command, box.write("wait.lua", "print('ready') io.stdout:flush() io.read()"),
                     stdin=subprocess.PIPE)
    assert host.stdout.readline() == "ready\n"
    (thread,) = json.loads(box.run(box.luasamp, "dump", "--json", host.pid).stdout)["threads"]
    assert "<main>" in [frame["name"] for frame in thread["frames"]]


@pytest.mark.full
def test_a_container_that_has_only_musl(box):
    """The library gets there as a file in memory, and the container's loader makes the trial."""
    need_namespaces(box)
    script = box.write("forever.lua", FOREVER[2])
    for file, place in (("/lib/ld-musl-x86_64.so.1", "lib"), (box.hosts / "lua-shared", "."),
                        (box.hosts / "liblua.so", "lib"), (script, ".")):
        box.run("install", "-D", "-t", f"root/{place}", file)
    box.run("mkdir", "root/proc")
    outer = box.start("unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork",
                      "--root=root", "--mount-proc", "/lua-shared", "/forever.lua")
    assert outer.stdout.readline() == "ready\n", outer.stderr.read()
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    for engine in ("ptrace", "signal"):
        profile = attach(box, pid, "--engine", engine, *A_HUNDRED)
        assert_nearly_all(whole(profile), "main", "<main>", "busy")
        assert has_library(pid) == (engine == "signal")


@pytest.mark.full(but=["execvp"])
@pytest.mark.parametrize("way", WAYS)
def test_a_glibc_program_gets_its_own_library(box, way):
    successor = box.stage / "hosts/hazards/successor"
    result = run_profiled(box, "recorded", box.hosts / "hazards/starter", way, successor, 200,
                          "ran", env={"PATH": f"{successor.parent}:/usr/bin"})
    assert (result.stdout, result.stderr, result.profile.said) == ("ran\n", "", "")
    assert result.profile.through("after_exec").total >= 10


@pytest.mark.parametrize("wrong, right, hosts", [
    ("libluasamp.so", "libluasamp-musl.so", "hosts/musl"),
    ("libluasamp-musl.so", "libluasamp.so", "hosts")])
def test_the_wrong_library_names_the_right_one(box, wrong, right, hosts):
    command = (box.stage / hosts / "hazards/hazard", "waits_for_signals")
    result = box.run(*command, env={"LD_PRELOAD": box.stage / wrong})
    assert result.stdout == "ready\nunharmed\n" and result.stderr.count("\n") == 1
    assert f"preload {right} instead; the program runs unprofiled" in result.stderr


@pytest.mark.full
def test_without_its_library_a_program_is_sampled_by_ptrace(box):
    leave_out_musl(box)
    host = start_situation(box, "in_libc")
    said = box.run(box.luasamp, "record", "-o", OUTPUT, *A_HUNDRED, "-p", host.pid).stderr
    assert_unharmed(host)
    launched = run_profiled(box, "recorded", box.hosts / "lua", box.write("busy.lua", BUSY)).profile
    assert launched.through("main", "busy").total
    for message in some([said, launched.said]):
        assert "with ptrace" in message and "libluasamp-musl.so is neither in" in message


@pytest.mark.full
@pytest.mark.parametrize("case, cause", [
    ("in_callback", "a callback"), ("loader_locked", "dynamic loader locked"),
    ("queueing", "inside libc"), ("changing_user", "inside libc")])
def test_an_unsafe_target_is_sampled_by_ptrace(box, case, cause):
    host = start_situation(box, case)
    profile = attach(box, host.pid, *A_HUNDRED)
    assert "with ptrace" in profile.said and cause in profile.said
    assert_nearly_all(whole(profile), "busy")
    assert not has_library(host.pid)
    assert_unharmed(host)


@pytest.mark.full
def test_an_abort_in_calibration_spares_the_program(box):
    result = run_profiled(box, "recorded", box.hosts / "aborting", box.write("busy.lua", BUSY))
    assert (box.dir / "aborted").exists() and result.profile.through("main").total
