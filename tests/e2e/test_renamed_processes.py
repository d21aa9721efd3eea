"""A process that renames itself during a recording has its new name from then on."""
import subprocess

import pytest

from attaching import finish_attached, start_attached
from harness import PATIENCE
from profiles import Profile
from shares import TICK, assert_at_least

SERVER = """
sub spin { my $stop = (times)[0] + 0.3; while ((times)[0] < $stop) { $x++ for 1 .. 1e4 } }
sub before { spin() } sub after { spin() }
$0 = 'master'; $| = 1; print "ready\\n"; <STDIN>;
if (fork) { wait } else { before(); $0 = 'worker'; after() }
"""


def assert_named(profile, sub, name):
    part = profile.through(f"main::{sub}")
    assert_at_least(part.where(lambda stack: stack[0] == name), part, 100)


@pytest.mark.full(but=["signal"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_a_forked_worker(box, engine):
    run = box.run(box.luasamp, "record", *TICK, "--engine", engine, "-f", "--",
                  "perl", "-e", SERVER)
    profile = Profile.parse(run.stdout.removeprefix("ready\n"))
    assert_named(profile, "before", "master")
    assert_named(profile, "after", "worker")


@pytest.mark.full
def test_a_forked_worker_when_attached(box):
    server = box.start("perl", "-e", SERVER, stdin=subprocess.PIPE)
    assert server.stdout.readline() == "ready\n"
    agent = start_attached(box, server.pid, *TICK, "--engine", "signal")
    server.communicate("", timeout=PATIENCE)
    profile = finish_attached(box, agent)
    assert_named(profile, "before", "master")
    assert_named(profile, "after", "worker")


@pytest.mark.full
def test_a_process_whose_first_thread_only_waits(box):
    job = "use threads; sub after { 1 while (times)[0] < 1 }" \
          "select undef, undef, undef, 0.3; $0 = 'renamed'; threads->create('after')->join"
    run = box.run(box.luasamp, "record", *TICK, "-f", "--", "perl", "-e", job)
    assert Profile.parse(run.stdout).through("renamed", "main::after").total
