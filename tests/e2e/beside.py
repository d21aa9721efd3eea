"""A recording that is running already, and the commands that come beside it."""
import os
import signal
from pathlib import Path

from attaching import start_attached, timer_count
from harness import PATIENCE, wait_until
from profiles import Profile

SYS_PPOLL = 271
KINDS = ["preloaded", "launched", "attached"]


def wait_for_loop(agent):
    """Only a session that has started waits in that call."""
    wait_until(lambda: agent.poll() is not None or
               Path(f"/proc/{agent.pid}/syscall").read_text().startswith(f"{SYS_PPOLL} "),
               "luasamp to start")
    assert agent.poll() is None, agent.stderr.read()
    return agent


def start_beside(box, pid, *command, **how):
    return wait_for_loop(box.start(box.luasamp, *command, "-p", pid, **how))


def finish(agent, interrupt=True, status=0):
    """What it has printed, and what it has said."""
    if interrupt:
        agent.send_signal(signal.SIGINT)
    out, said = agent.communicate(timeout=PATIENCE)
    assert agent.returncode == status, said
    return out, said


def finish_profile(agent, **how):
    """Of `record -f`."""
    return Profile.parse(*finish(agent, **how))


def record_beside(box, pid, *options, **how):
    run = box.run(box.luasamp, "record", "-f", *options, "-p", pid, **how)
    return Profile.parse(run.stdout, run.stderr)


def suspend(agent):
    agent.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, agent.pid, os.WSTOPPED)


class Recorded:
    """A program under the first recording. `options` are long ones, as in max_depth=9."""

    def __init__(self, box, kind, *command, options=None, prefix=(), env=None, **how):
        self.box, self.agent = box, None
        options = {"output": "first.folded", "verbose": True, **(options or {})}
        self.output = box.dir / options["output"]
        words = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
                 for name, value in options.items()]
        if kind == "preloaded":
            variables = [f"LUASAMP_{name.upper()}={1 if value is True else value}"
                         for name, value in options.items()]
            self.process = box.start(*prefix, "env", f"LD_PRELOAD={box.library}", *variables,
                                     *command, env=env, **how)
            self.pid = self.process.pid
        elif kind == "launched":
            self.process = self.agent = box.start(box.luasamp, "record", *words, "--", *command,
                                                  env=env, **how)
            children = Path(f"/proc/{self.agent.pid}/task/{self.agent.pid}/children")
            self.pid = int(wait_until(lambda: [child for child in children.read_text().split()
                                               if _has_timer(child)], "the command")[0])
        else:
            self.process = box.start(*command, env=env, **how)
            self.pid = self.process.pid
            self.agent = start_attached(box, self.pid, *words)
        if not prefix and options.get("mode") != "offcpu":
            wait_until(lambda: timer_count(self.pid), "the recording")

    def finish(self):
        """Waits for the program to end. Gives what it printed, and what luasamp said."""
        out, said = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0, said
        if not self.agent:
            wait_until(lambda: not self.box.sidecars(), "the sidecar to end")
            said = Path(f"{self.output}.log").read_text()
        elif self.agent is not self.process:
            said = finish(self.agent, interrupt=False)[1]
        return out, said


def _has_timer(pid):
    try:
        return timer_count(pid)
    except OSError:
        return False
