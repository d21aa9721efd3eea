"""What the benchmarks share. `make bench` puts tests/e2e on the path."""
import array
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import Box, fill_stage


def main(*parts):
    """Runs the parts that the arguments name, or all. Each takes a box, and says whether its
    target was met."""
    named = {part.__name__: part for part in parts}
    with tempfile.TemporaryDirectory() as stage:
        fill_stage(Path(stage))
        box = Box(Path(stage))
        try:
            missed = [name for name in sys.argv[1:] or named if not named[name](box)]
        finally:
            box.close()
    sys.exit(f"Target missed: {', '.join(missed)}" if missed else 0)


def process_seconds(pid):
    """Of all its threads; it may be a zombie."""
    return time.clock_gettime(~pid << 3 | 2)


def status_kib(pid, field):
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


class HandlerTimes:
    """Microseconds in the handler for each sample: luasamp's, unless `env` preloads another."""

    def __init__(self, box, run, **env):
        times = box.write("times", bytes(1 << 20))
        times.chmod(0o666)
        profiler = env.pop("LD_PRELOAD", box.library)
        run({"HANDLER_TIMES": times, "LUASAMP_OUTPUT": "timed.folded",
             "LD_PRELOAD": f"{box.hosts}/handler_time.so:{profiler}", **env})
        words = array.array("I", times.read_bytes())
        self.times = [word / 1000 for word in words[1:1 + words[0]]]
        cuts = statistics.quantiles(self.times, n=100, method="inclusive")
        self.median, self.p99 = cuts[49], cuts[98]

    def __str__(self):
        return (f"{len(self.times):5} samples  median {self.median:5.1f} us  "
                f"p99 {self.p99:5.0f} us")
