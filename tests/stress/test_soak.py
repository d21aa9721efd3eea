"""Every runtime at the highest rate, side by side."""
import os
import re
import statistics
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import needs
from attaching import let_run
from harness import Box, some
from hazards import OUTPUT, Play, preload

HIGHEST_RATE = 10000
READINGS = 40
SETTLED_SECONDS = 300  # in a shorter run, tables are still filling
LEEWAY_KIB = 1024

RUNS = [("lua5.4", "fast"), ("lua5.3", "injected"), ("luajit", "fast"), ("luajit", "injected"),
        ("perl", "fast"), ("perl", "injected")]


def command_of(box, runtime):
    if runtime == "perl":
        return "perl", box.scripts / "soak/soak.pl"
    module = "luajit-2.1" if runtime == "luajit" else runtime
    return runtime, box.scripts / "soak/soak.lua", box.hosts / f"churn/{module}.so"


def resident_kib(pid):
    """Its own and shared memory, but not that of files, which comes and goes with the load."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"^Rss(?:Anon|Shmem):\s*(\d+)", status, re.M)))


class Run:
    def __init__(self, box, runtime, way, more_env):
        self.name = f"{runtime} {'injected' if way == 'injected' else 'preloaded'}"
        env = {} if way == "injected" else {**preload(box, way), "LUASAMP_VERBOSE": 1,
                                            "LUASAMP_FREQUENCY": HIGHEST_RATE}
        self.play = Play(box, way, command=command_of(box, runtime), env={**env, **more_env},
                         rate=HIGHEST_RATE)
        self.memory = {"host": [], "agent": [], "stacks": []}

    def read_memory(self):
        assert self.play.host.poll() is None, f"{self.name}: {self.play.host.stderr.read()}"
        self.memory["host"].append(resident_kib(self.play.host.pid))
        self.memory["agent"].append(resident_kib(self.play.agent_pid))
        output = self.play.box.dir / OUTPUT
        self.memory["stacks"].append(output.read_bytes().count(b"\n") if output.exists() else 0)

    def quarters(self, whose):
        readings, size = self.memory[whose], READINGS // 4
        return [int(statistics.median(readings[at:at + size])) for at in range(0, READINGS, size)]

    def growth(self, whose):
        _, second, _, last = self.quarters(whose)
        return last - second

    def finish(self):
        let_run(self.play.host.pid, 0.5)
        self.play.box.write("stop", "")
        self.profile = self.play.finish()
        rate, lost = re.search(r"at (\d+) Hz.*\n *(\d+) lost", self.profile.said).groups()
        self.lost = int(lost)
        print(f"\n{self.name}: {self.profile.total * int(rate) // HIGHEST_RATE} stacks walked; "
              f"KiB by quarter: host {self.quarters('host')}, agent {self.quarters('agent')}; "
              f"distinct stacks {self.quarters('stacks')}")
        print(*re.search(r"luasamp: \d+ samples.*\n.*", self.profile.said).group().split())

    def check(self):
        in_script = self.profile.where(lambda stack: any("raise (" in frame for frame in stack))
        assert in_script.total > self.profile.total / 50, f"{self.name}\n{self.profile}"
        assert self.lost == 0, self.name

    def check_memory(self):
        assert self.growth("host") <= LEEWAY_KIB, self.name
        # The profile still meets new stacks.
        assert self.growth("agent") <= LEEWAY_KIB + self.quarters("agent")[1] / 10, self.name


def soak(stage, seconds, env_of=lambda box: {}):
    with ExitStack() as stack:
        boxes = [stack.enter_context(closing(Box(stage))) for _ in RUNS]
        runs = [Run(box, *run, env_of(box)) for box, run in zip(boxes, RUNS)]
        for _ in range(READINGS):
            time.sleep(seconds / READINGS)
            for run in runs:
                run.read_memory()
        for run in runs:
            run.finish()
    for run in some(runs):
        run.check()
    return runs


@pytest.mark.alone
def test_nothing_is_harmed_or_lost(stage):
    soak(stage, 5)


@pytest.mark.full
@pytest.mark.alone
def test_memory_does_not_grow(stage):
    seconds = float(os.environ.get("SOAK_SECONDS", SETTLED_SECONDS))
    runs = soak(stage, seconds)
    if seconds < SETTLED_SECONDS:
        needs.skip("long soak", SETTLED_SECONDS)
    for run in some(runs):
        run.check_memory()
