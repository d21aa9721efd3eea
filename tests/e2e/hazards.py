"""Playing the scenarios of tests/hosts/hazards, with each way of getting the profiler in."""
import os
import re
import select
import signal
import subprocess

from attaching import timer_count
from harness import PATIENCE, wait_until
from profiles import Profile

WORK_SECONDS = 0.3  # what each scenario spends at least where samples should find it
RATES = {"preloaded": 250, "timers": 250, "injected": 250, "fast": 4999, "old-glibc": 999,
         "stalls": 250}
WAYS = ("preloaded", "timers", "injected", "fast")
OUTPUT = "hazard.folded"
BUSY = ("lua5.4", "-e", "local function busy() while os.clock() < 0.3 do for i = 1, 1e5 do end "
        "end end busy()")
FOREVER = ("lua5.4", "-e", "local function busy() while true do end end "
           "print('ready') io.stdout:flush() busy()")


def run_profiled(box, how, *command, prefix=(), options=(), **details):
    """Runs a command "preloaded" or "recorded". The result has the profile, with luasamp's messages
    as `said`, and `stderr` is the rest."""
    if how == "preloaded":
        result = box.run_preloaded(*prefix, "env", f"LD_PRELOAD={box.library}",
                                   f"LUASAMP_OUTPUT={OUTPUT}", *command, **details)
        log = box.dir / f"{OUTPUT}.log"
        said = log.read_text() if log.exists() else ""
    else:
        result = box.run(*prefix, box.luasamp, "record", "-q", "-o", OUTPUT, *options, "--",
                         *command, **details)
        said = "".join(re.findall(r"^luasamp: .*\n", result.stderr, re.M))
        result.stderr = re.sub(r"^luasamp: .*\n", "", result.stderr, flags=re.M)
    result.profile = Profile.read(box.dir / OUTPUT, said)
    return result


def preload(box, way, *others):
    """The variables of a bare preload. At the fast rate the tripwire is set too. "timers" samples
    on SIGPROF, as where perf events are forbidden."""
    folder = box.hosts / "hazards"
    libraries = [folder / "old-glibc/libluasamp.so" if way == "old-glibc" else box.library,
                 *(folder / name for name in others + ("tripwire.so",) * (way == "fast"))]
    return {"LD_PRELOAD": ":".join(map(str, libraries)), "LUASAMP_FREQUENCY": RATES[way],
            **({"LUASAMP_SIGNAL": "PROF"} if way == "timers" else {}),
            **({"LUASAMP_STALL": 20} if way == "stalls" else {})}


class Play:
    """A host that is ready, is being profiled unless the way is "alone", and waits to begin."""

    def __init__(self, box, way, scenario=None, program="hazard", command=None, prefix=(),
                 env=None, output=OUTPUT, rate=None, **options):
        self.box, self.way, self.agent, self.pidfd = box, way, None, None
        variables = {} if way in ("alone", "injected") else preload(box, way)
        variables.update(env or {})
        if variables:
            variables["LUASAMP_OUTPUT"] = output
        self.host = box.start(*prefix, "env", *(f"{k}={v}" for k, v in variables.items()),
                              *command or (box.hosts / "hazards" / program, scenario),
                              stdin=subprocess.PIPE, **options)
        assert self.host.stdout.readline() == "ready\n", self.host.stderr.read()
        if way == "injected":
            self._inject(prefix, output, rate or RATES[way], options.get("root", False))
        if way != "alone":
            [self.agent_pid] = [self.agent.pid] if self.agent else box.sidecars()
            self.pidfd = os.pidfd_open(self.agent_pid)

    def _inject(self, prefix, output, rate, root):
        self.agent = self.box.start(*prefix, self.box.stage / "luasamp-inject", "--engine",
                                    "signal", "-F", rate, "-o", output, self.host.pid, root=root)
        wait_until(lambda: self.agent.poll() is not None or timer_count(self.host.pid),
                   "the injection")
        assert self.agent.poll() is None, self.agent.stderr.read()

    def tell(self, line=""):
        self.host.stdin.write(f"{line}\n")
        self.host.stdin.flush()

    def signal_agent(self, number):
        signal.pidfd_send_signal(self.pidfd, number)

    def end_host(self, status=0, output="unharmed\n"):
        out, err = self.host.communicate(timeout=PATIENCE)
        assert (self.host.returncode, out, err) == (status, output, "")

    def end_agent(self):
        """Returns its messages."""
        assert select.select([self.pidfd], [], [], PATIENCE)[0], "the agent does not end"
        os.close(self.pidfd)
        log = self.box.dir / f"{OUTPUT}.log"
        return self.agent.communicate()[1] if self.agent else \
            log.read_text() if log.exists() else ""

    def finish(self, **expected):
        """Lets the scenario run to its end. Returns the profile, with the messages as `said`."""
        self.end_host(**expected)
        if self.way == "alone":
            return None
        said = self.end_agent()
        return Profile.read(self.box.dir / OUTPUT, said)


def assert_sampled(profile, way, *names, seconds=WORK_SECONDS):
    """A timer counts CPU time exactly, but is read only on a clock tick: each thread's last few
    milliseconds go missing, and time near a function's edge may fall outside. So ask for half."""
    if way != "alone":
        assert profile.through(*names).total >= seconds * RATES[way] / 2, f"{names}\n{profile}"
