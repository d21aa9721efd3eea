"""Recording memory, and judging bytes by their sampling error."""
import math
import re

import luajits
import luas
from profiles import Profile
from reporting import report
from shares import SIGMAS

INTERVAL = 8192
LUAS = [*luas.DEBIAN, *luas.CONDA, *luajits.EVERY]


def interpreter(box, name):
    return luajits.find(box.stage, name) if name.startswith("luajit") else luas.find(name)


def work(box, name, *words):
    return interpreter(box, name), box.scripts / "memory/work.lua", *words


def read(box, mode, path="memory.pb.gz", interval=INTERVAL):
    """An empty profile has no stacks."""
    profile = Profile.parse(report(box, "-f", "--mode", mode, path, status=None).stdout)
    profile.samples_per_count = 1 / interval
    return profile


def bytes_in(output):
    return int(re.findall(r"BYTES (\d+)", output)[-1])


def record(box, *command, options=(), interval=INTERVAL, **how):
    """Gives the finished run, with its profiles as `alloc` and `live`."""
    run = box.run(box.luasamp, "record", "--mode", "alloc,live", "--alloc-interval", interval, "-o",
                  "memory.pb.gz", *options, "--", *command, **how)
    run.alloc, run.live = (read(box, mode, interval=interval) for mode in ("alloc", "live"))
    return run


def assert_bytes(profile, true_bytes, interval=INTERVAL):
    allowed = SIGMAS * math.sqrt(true_bytes * interval) + interval
    assert allowed < true_bytes / 3, "too few samples to judge"
    assert abs(profile.total - true_bytes) <= allowed, \
        f"{profile.total} bytes, not {true_bytes} +- {allowed:.0f}\n{profile}"
