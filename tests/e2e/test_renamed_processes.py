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


def assert_named(profile, sub, name, package="main::"):
    part = profile.through(package + sub)
    assert_at_least(part.where(lambda stack: stack[0] == name), part, 100)


@pytest.mark.full(but=["signal"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_a_forked_worker(box, engine):
    run = box.run(box.luasamp, "record", *TICK, "--engine", engine, "-f", "--",
                  "perl", "-e", SERVER)
    profile = Profile.parse(run.stdout.removeprefix("ready\n"))
    assert_named(profile, "before", "master")
    assert_named(profile, "after", "worker")


RENAMER = """
local ffi = require "ffi"
ffi.cdef [[int prctl(int, const char *); long syscall(long, long, const char *);
           unsigned long pthread_self(void); int pthread_setname_np(unsigned long, const char *);]]
local ways = {
  prctl = function(name) ffi.C.prctl(15, name) end,
  syscall = function(name) ffi.C.syscall(157, 15, name) end,
  pthread = function(name) ffi.C.pthread_setname_np(ffi.C.pthread_self(), name) end,
  proc = function(name) local f = io.open("/proc/self/comm", "w") f:write(name) f:close() end,
}
local function spin(seconds) local stop = os.clock() + seconds
  repeat for _ = 1, 1e5 do end until os.clock() > stop end
function ping() spin(0.02) end
function pong() spin(0.02) end
spin(0.8)
for _ = 1, 15 do ways[...]("ping") ping() ways[...]("pong") pong() end
"""


@pytest.mark.full(but=["pthread", "proc"])
@pytest.mark.parametrize("way", ["prctl", "syscall", "pthread", "proc"])
def test_renamings_late_in_a_threads_life(box, way):
    """No hook sees a write to /proc. Only the first may be noticed late."""
    run = box.run(box.luasamp, "record", "-F", 999, "-f", "--",
                  "luajit", "-joff", box.write("renamer.lua", RENAMER), way)
    profile = Profile.parse(run.stdout)
    assert_named(profile, "pong", "pong", package="")
    pings = profile.through("ping")
    late = pings.where(lambda stack: stack[0] != "ping").total
    assert pings.total > 100 and late <= (profile.total / 100 if way == "proc" else 0)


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
