"""Attaching to running programs, among them those of tests/hosts/attach."""
import os
import re
import signal
from pathlib import Path

from harness import PATIENCE, some, wait_until
from profiles import Profile

A_HUNDRED = ("-F", 250, "--max", 100)  # samples: enough to tell nearly all from nine in ten


def start_host(box, name, *arguments, prefix=(), **options):
    host = box.start(*prefix, box.hosts / "attach" / name, *arguments, **options)
    assert host.stdout.readline() == "ready\n", host.stderr.read()
    return host


def assert_unharmed(host, pid=None):
    """Ends a host, which has been checking itself all along."""
    if host.poll() is None:
        os.kill(pid or host.pid, signal.SIGUSR1)
    out, err = host.communicate(timeout=PATIENCE)
    assert (host.returncode, out, err) == (0, "unharmed\n", "")


def start_attached(box, pid, *options, **how):
    """Returns once the library is sampling that process."""
    agent = box.start(box.stage / "luasamp-inject", "-o", "attached.folded", *options, pid, **how)
    wait_until(lambda: agent.poll() is not None or timer_count(pid), "the injection")
    assert agent.poll() is None, agent.stderr.read()
    return agent


def finish_attached(box, agent, interrupt=False):
    """The profile, with luasamp's messages as `said`."""
    if interrupt:
        agent.send_signal(signal.SIGINT)
    _, said = agent.communicate(timeout=PATIENCE)
    assert agent.returncode == 0, said
    return Profile.read(box.dir / "attached.folded", said)


def attach(box, pid, *options, **how):
    return finish_attached(box, box.start(box.stage / "luasamp-inject", "-o", "attached.folded",
                                          *options, pid, **how))


def has_library(pid):
    return "libluasamp" in Path(f"/proc/{pid}/maps").read_text()


def timer_count(pid):
    return Path(f"/proc/{pid}/timers").read_text().count("notify:")


def have_timers(pids):
    return all(map(timer_count, some(pids)))


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def let_run(pid, seconds):
    """Waits until the process has had that much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, "the process to run")


def armed_threads(pid):
    return {int(tid) for tid in re.findall(r"tid\.(\d+)", Path(f"/proc/{pid}/timers").read_text())}
