"""Heap snapshots: their totals, the pause, and the time and memory for 5 million objects."""
import os
import re
import statistics
import time

import benching
from heaps import Script, snapshot

LUAS = ["lua5.1", "lua5.2", "lua5.3", "lua5.4", "luajit"]
MB = 1 << 20
OBJECTS = 5 * 10**6
TOTAL_TARGET = 0.1  # percent
PAUSE_TARGET = 10  # ms, for the median
TIME_TARGET = 5  # s
MEMORY_TARGET = 64  # bytes an object, beyond the heap's size


def large(box, lua, shape, count):
    return Script(box, lua, name="large.lua", after=[shape, count])


def totals(box):
    worst = 0
    for lua in LUAS:
        script = Script(box, lua)
        script.run("")
        count = script.figures["count"]
        off = snapshot(box, script.pid).total - count
        print(f"{lua:<7} the total is {off:+5.0f} bytes from the collector's {count:.0f}")
        worst = max(worst, 100 * abs(off) / count)
        script.process.kill()
    return worst <= TOTAL_TARGET


def pauses(box, script):
    tables = [box.run(box.luasamp, "heap", script.pid).stdout for _ in range(7)]
    script.process.kill()
    times = [float(re.search(r"paused for ([\d.]+) ms", table)[1]) for table in tables]
    print(f"{script.figures['count'] / MB:.0f} MB: paused for a median of "
          f"{statistics.median(times):.1f} ms, at most {max(times):.1f} ms")
    return statistics.median(times)


def pause(box):
    """From the request to stop a thread until its release."""
    met = True
    for lua, count in (("lua5.4", 1_900_000), ("luajit", 2_000_000)):
        script = large(box, lua, "records", count)
        print(f"{lua:<7}", end=" ")
        met &= pauses(box, script) <= PAUSE_TARGET and script.figures["count"] >= 200 * MB
    print("lua5.4 under seccomp, where it is stopped instead,", end=" ")
    pauses(box, Script(box, box.hosts / "hazards/confine", "systemd", "lua5.4", name="large.lua",
                       after=["records", 1_900_000]))
    return met


def cost(box):
    met = True
    for lua in ("lua5.4", "luajit"):
        for shape in ("empty", "records", "linked"):
            script = large(box, lua, shape, OBJECTS)
            began = time.monotonic()
            agent = box.start(box.luasamp, "heap", "-o", "heap.pb.gz", script.pid)
            _, status, usage = os.wait4(agent.pid, 0)
            seconds, heap = time.monotonic() - began, script.figures["count"]
            assert status == 0, agent.stderr.read()
            extra = (usage.ru_maxrss * 1024 - heap) / OBJECTS
            print(f"{lua:<7} {shape:<8} {heap / MB:4.0f} MB: {seconds:4.1f} s, the heap's size and "
                  f"{extra:3.0f} bytes an object")
            met &= seconds <= TIME_TARGET and extra <= MEMORY_TARGET
            script.process.kill()
    return met


if __name__ == "__main__":
    benching.main(totals, pause, cost)
