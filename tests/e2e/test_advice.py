"""Each test follows the advice that a message gives, and it must work."""
import os
import re
import signal
import subprocess

import pytest

from attaching import attach, finish_attached, start_attached
from harness import wait_until
from hazards import BUSY, FOREVER, OUTPUT, run_profiled
from musls import leave_out_musl
from needs import need_namespaces, needs_root
from outside import start_ready, start_situation, threads_of
from profiles import Profile

pytestmark = pytest.mark.full
SHIELDED = ("perl", "-e", r"""syscall 157, 4, 0; $| = 1; print "ready\n";
    sub work { 1 while (times)[0] < $ARGV[0] } work""")


def refusal(box, *arguments, **how):
    return box.run(box.luasamp, "record", "-o", OUTPUT, *arguments, status=1, **how).stderr


def engine_in(message):
    return re.search(r"--engine \w+", message)[0].split()


def test_a_death_by_sigprof_names_its_remedy(box):
    program = box.hosts / "hazards/resetter_x86_64"
    result = box.run(box.luasamp, "record", "--signal", "PROF", program,
                     status=128 + signal.SIGPROF)
    advice = re.search(r"record it with (.*)", result.stderr)[1].split()
    assert run_profiled(box, "recorded", program, options=advice).profile.through("main").total
    result = box.run(box.luasamp, "record", *advice, "sh", "-c", "kill -PROF $$",
                     status=128 + signal.SIGPROF)
    assert "--signal" not in result.stderr


def test_a_musl_command_under_the_signal_engine(box):
    command = (box.hosts / "hazards/successor-musl", 300)
    leave_out_musl(box)
    options = engine_in(refusal(box, "--engine", "signal", *command))
    assert run_profiled(box, "recorded", *command, options=options).profile.through("main").total


def test_a_musl_interpreter_is_not_sent_to_record_without_its_library(box):
    leave_out_musl(box)
    said = run_profiled(box, "recorded", box.hosts / "hazards/lookalike-musl", 300).profile.said
    assert "lookalike-musl gets native frames only" in said and "-- COMMAND" not in said


def test_a_process_that_cannot_be_injected_into(box):
    host = start_situation(box, "workers", "-static")
    options = engine_in(refusal(box, "--engine", "signal", "-p", host.pid))
    assert attach(box, host.pid, "--max", 20, *options).through("burn").total


def test_a_process_that_is_being_profiled(box):
    host = start_ready(box, *FOREVER)
    first = start_attached(box, host.pid)
    options = engine_in(refusal(box, "--lines", "--engine", "signal", "-p", host.pid))
    assert attach(box, host.pid, "--max", 20, "--lines", *options).through("busy").total
    finish_attached(box, first, interrupt=True)
    assert attach(box, host.pid, "--max", 20).through("busy").total


def test_a_program_that_confines_itself(box):
    command = ("sh", "-c", 'exec "$0" allows_few_calls', box.hosts / "hazards/hazard")
    options = engine_in(run_profiled(box, "preloaded", *command).profile.said)
    assert run_profiled(box, "recorded", *command, options=options).profile.through("work").total


def test_a_shielded_process(box):
    host = start_ready(box, *SHIELDED, 1000)
    assert "`luasamp record -- COMMAND`" in refusal(box, "-p", host.pid)
    assert run_profiled(box, "recorded", *SHIELDED, 0.3).profile.through("main::work").total


def test_a_shielded_command_is_not_sent_to_the_same_command(box):
    said = run_profiled(box, "recorded", "sh", "-c", '"$@"; true', "sh", *SHIELDED, 0.5,
                        options=["--engine", "ptrace"]).profile.said
    assert "not dumpable" in said and "-- COMMAND" not in said


def test_a_process_that_shields_itself_while_it_is_sampled(box):
    script = "1 while (times)[0] < 0.5; syscall 157, 4, 0; 1 while (times)[0] < 1"
    profile = run_profiled(box, "recorded", "perl", "-e", script,
                           options=["--engine", "ptrace"]).profile
    assert profile.total and profile.said.count("not dumpable") == 1


@needs_root
def test_running_as_root_or_as_the_owner(box):
    shielded, roots = start_ready(box, *SHIELDED, 1000), start_ready(box, *FOREVER, root=True)
    for host, function in ((shielded, "main::work"), (roots, "busy")):
        assert "as root" in refusal(box, "-p", host.pid)
        assert attach(box, host.pid, "--max", 20, root=True).through(function).total


def test_the_id_of_a_thread(box):
    host = start_situation(box, "workers")
    wait_until(lambda: len(threads_of(host.pid)) > 1, "a thread")
    thread = max(set(threads_of(host.pid)) - {host.pid})
    pid = re.search(r"of process (\d+): give that id", refusal(box, "-p", thread))[1]
    assert attach(box, pid, "--max", 20).through("burn").total


def test_a_process_that_is_traced(box):
    host = start_ready(box, *FOREVER)
    tracer = box.start("strace", "-o", "/dev/null", "-p", host.pid)
    assert "attached" in tracer.stderr.readline()
    os.kill(int(re.search(r"\(pid (\d+)\): detach or end", refusal(box, "-p", host.pid))[1]),
            signal.SIGTERM)
    tracer.communicate()
    assert attach(box, host.pid, "--max", 20).through("busy").total


def test_no_room_for_the_helper_that_traces(box):
    need_namespaces(box)

    def record(limit):
        return run_profiled(box, "recorded", box.hosts / "hazards/successor-static", 300, prefix=(
            "unshare", "--map-current-user", "prlimit", f"--nproc={limit}")).profile
    assert "raise `ulimit -u`" in record(2).said
    assert record(3).through("after_exec").total


def test_standard_output_under_a_bare_preload(box):
    said = box.run_preloaded("true", env={"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "-"}).stderr
    words = re.search(r"use `luasamp (.*)`", said)[1].split()
    assert Profile.parse(box.run(box.luasamp, *words, *BUSY).stdout).through("busy").total


def test_a_process_that_is_ending_gets_no_advice(box):
    """It takes a while to give back much memory, and refuses meanwhile as a shielded one does."""
    host = start_ready(box, "perl", "-e", r'$x = "x"; $x x= 1e9; $| = 1; print "ready\n"; <STDIN>',
                       stdin=subprocess.PIPE)
    dump = box.start("sh", "-c", 'kill -9 $1; while "$0" dump $1 2>said; do :; done', box.luasamp,
                     host.pid)
    dump.communicate()
    assert "ended" in (box.dir / "said").read_text()
