"""`luasamp record -- COMMAND` stands in for its command: signals, the terminal, and pid 1."""
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, some, wait_until
from hazards import BUSY, FOREVER, OUTPUT, run_profiled
from needs import need_namespaces
from outside import start_ready, status_of
from profiles import Profile

AS_PID_1 = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")
# Prints the number of each signal that it gets, until its input ends.
LISTENER = ("/usr/bin/python3", "-uc", """
import signal, sys, threading
every = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, every)
def listen():
    while True:
        print(int(signal.sigwait(every)))
threading.Thread(target=listen, daemon=True).start()
print("ready")
sys.stdin.read()""")


def record(box, *options):
    return (box.luasamp, "record", "-o", OUTPUT, *options, "--")


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.full(but=["signal"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_every_signal_is_passed_on_once(box, engine):
    agent = start_ready(box, *record(box, "--engine", engine), *LISTENER, stdin=subprocess.PIPE)
    for number in some(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}):
        agent.send_signal(number)
        assert agent.stdout.readline() == f"{int(number)}\n"
    out, said = agent.communicate(timeout=PATIENCE)
    assert (agent.returncode, out) == (0, "") and f"Wrote {OUTPUT}" in said


@pytest.mark.full
def test_signals_are_passed_on_after_the_profile_has_ended(box):
    agent = start_ready(box, *record(box, "-t", 0.1), *FOREVER)
    wait_until((box.dir / OUTPUT).exists, "the profile")
    agent.send_signal(signal.SIGUSR1)
    assert agent.wait(PATIENCE) == 128 + signal.SIGUSR1


@pytest.mark.full
def test_an_alarm_that_was_set_before_is_the_commands(box):
    box.run("perl", "-e", "alarm 1; exec @ARGV", *record(box), *FOREVER,
            status=128 + signal.SIGALRM)
    assert (box.dir / OUTPUT).exists()


@pytest.mark.parametrize("deaf", [{}, {"DEAF": 1}])
def test_masks_and_dispositions_are_inherited(box, deaf):
    probe = f"{box.hosts}/hazards/successor-static 0 status"
    script = box.write("script", f'#!/usr/bin/perl\nexec "$ENV{{WRAPPER}} {probe}"')
    script.chmod(0o755)
    seen = [box.run(box.hosts / "hazards/starter", "execve", script,
                    env={"WRAPPER": wrapper, **deaf}).stdout
            for wrapper in ("env", f"{box.luasamp} record env")]
    assert "SigIgn" in seen[0] and seen[0] == seen[1]


def test_the_command_has_the_same_descriptors(box):
    def listed(*wrapper):
        return box.run("sh", "-c", 'exec "$@" <&- 2>&- 7</dev/null', "sh", *wrapper, "perl", "-e",
                       'print grep { -e "/proc/self/fd/$_" } 3 .. 1100').stdout
    assert listed(*record(box)) == listed() == "7"


class Terminal:
    """An interactive shell."""

    def __init__(self, box):
        self.fd, inner = pty.openpty()
        self.shell = box.start("setsid", "--ctty", "--wait", "bash", "--norc", "-ib", stdin=inner,
                               stdout=inner, stderr=inner, env={"PS1": "prompt> ", "TERM": "dumb"})
        os.close(inner)
        self.unread = ""
        self.expect("prompt> ")

    def type(self, *words, end="\n"):
        os.write(self.fd, (" ".join(map(str, words)) + end).encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.fd], [], [], PATIENCE)[0], self.unread
            self.unread += os.read(self.fd, 4096).decode()
        self.unread = self.unread[found.end():]
        return found


@pytest.fixture
def terminal(box):
    terminal = Terminal(box)
    yield terminal
    os.close(terminal.fd)


def start_echo(box, terminal, preamble=""):
    """Returns the pids of a command that answers each line, and of luasamp."""
    script = box.write("echo.pl", preamble + r"""; $| = 1; print "ready $$ ", getppid, "\n";
        print "got $_" while <STDIN>""")
    terminal.type(*record(box), "perl", script)
    return map(int, terminal.expect(r"ready (\d+) (\d+)\s").groups())


@pytest.mark.full(but=["plain"])
@pytest.mark.parametrize("preamble", ["", "setpgrp", "$SIG{TSTP} = sub { kill STOP => $$ }"],
                         ids=["plain", "own group", "stops itself"])
def test_job_control(box, terminal, preamble):
    command, _ = start_echo(box, terminal, preamble)
    for word in ("one", "two"):
        terminal.type(word)
        terminal.expect(f"got {word}")
        terminal.type("\x1a", end="")
        terminal.expect("Stopped")
        assert status_of(command, "State") == "T"
        terminal.type("fg")
        wait_until(lambda: status_of(command, "State") == "S", "the command to go on")
    terminal.type("\x03", end="")
    terminal.expect(f"Wrote {OUTPUT}(?s:.*)prompt> ")
    terminal.type("echo status $?")
    terminal.expect("status 130")


@pytest.mark.full
def test_a_command_that_declines_to_stop_keeps_its_terminal(box, terminal):
    start_echo(box, terminal, '$SIG{TSTP} = sub { print "declined\\n" }')
    terminal.type("\x1a", end="")
    terminal.expect("declined")
    terminal.type("more\n\x04", end="")
    assert "Stopped" not in terminal.expect(f"(?s).*got more.*Wrote {OUTPUT}")[0]


@pytest.mark.full
def test_luasamp_goes_on_when_the_command_alone_is_continued(box, terminal):
    command, agent = start_echo(box, terminal, "$SIG{TTIN} = 'IGNORE'; sub END { sleep 1000 }")
    os.kill(command, signal.SIGSTOP)
    terminal.expect("Stopped")
    os.kill(command, signal.SIGCONT)
    wait_until(lambda: status_of(agent, "State") != "T", "luasamp to go on")
    os.kill(command, signal.SIGTERM)
    terminal.expect(f"Wrote {OUTPUT}")


def test_as_pid_1_it_collects_orphans_and_ends_with_its_command(box):
    need_namespaces(box)
    agent = start_ready(box, *AS_PID_1, *record(box), "sh", "-c", """
        for i in 1 2 3; do (true &); done; (sleep 1000 &); echo ready; read line; exit 5""",
                        stdin=subprocess.PIPE)
    [init] = children(agent.pid)
    wait_until(lambda: len(children(init)) == 2, "the orphans to be collected")
    assert f"Wrote {OUTPUT}" in agent.communicate(timeout=PATIENCE)[1] and agent.returncode == 5


@pytest.mark.full(but=["crashes"])
@pytest.mark.parametrize("scenario", ["crashes", "aborts", "overflows_its_stack"])
def test_a_preloaded_pid_1_that_crashes_leaves_its_profile(box, scenario):
    need_namespaces(box)
    result = run_profiled(box, "preloaded", box.hosts / "hazards/hazard", scenario,
                          prefix=AS_PID_1, status=-signal.SIGSEGV)
    assert result.profile.through(scenario).total >= 15


@pytest.mark.full
def test_a_preloaded_pid_1_has_a_profile_long_before_ten_seconds(box):
    need_namespaces(box)
    host = start_ready(box, *AS_PID_1, "env", f"LD_PRELOAD={box.library}",
                       f"LUASAMP_OUTPUT={OUTPUT}", *FOREVER)
    path = box.dir / OUTPUT
    wait_until(lambda: path.exists() and Profile.read(path).through("busy").total, "samples", 9)
    os.kill(children(host.pid)[0], signal.SIGKILL)
    host.communicate(timeout=PATIENCE)
    assert Profile.read(path).through("busy").total


@pytest.mark.full(but=["a prefix"])
@pytest.mark.parametrize("name", ["a prefix", "a:prefix"])
def test_a_prefix_that_ld_preload_cannot_name(box, name):
    box.run("install", "-Dt", f"{name}/bin", box.luasamp)
    box.run("install", "-Dt", f"{name}/lib", box.library)
    result = box.run(box.dir / name / "bin/luasamp", "record", "-fq", "sh", "-c", '"$@"; true',
                     "sh", *BUSY)
    assert "ld.so" not in result.stderr and Profile.parse(result.stdout).through("busy").total >= 15


def test_a_folder_named_luasamp_is_not_the_sidecar(box):
    box.run("install", "-Dt", "bin", box.luasamp)
    box.run("install", "-Dt", "lib", box.library)
    box.run("mkdir", "lib/luasamp", "bin/libluasamp.so")
    result = box.run_preloaded("true", env={"LD_PRELOAD": box.dir / "lib/libluasamp.so",
                                            "LUASAMP_OUTPUT": OUTPUT})
    assert result.stderr == "" and (box.dir / OUTPUT).exists()
    assert "ld.so" not in box.run("bin/luasamp", "record", "true").stderr
