"""--mode await: its cost at 100,000 yields a second, and its error with 10,000 coroutines."""
import os
import statistics
import time

import benching
from harness import REPO
from test_await import SPLIT, record_steady

COROUTINES, YIELDS_A_SECOND, SECONDS, PAIRS = 10000, 100000, 2, 5
COST_TARGET, SHARE_TARGET, TOTAL_TARGET = 3, 2, 5  # percent, points and percent


def steps_for_rate(box, lua, script):
    steps = 500
    for _ in range(3):
        took = float(box.run(lua, script, 3, steps).stdout)
        steps = round(steps * 3 * COROUTINES / YIELDS_A_SECOND / took)
    return steps


def own_clocks(agent):
    with open(f"/proc/{agent.pid}/schedstat") as counts:
        return int(counts.read().split()[0]) / 1e9, time.monotonic()


def profiled(box, command):
    """The program's CPU time in its loop; luasamp's share of a CPU after its first second; and its
    CPU time in that second."""
    agent = box.start(box.luasamp, "record", "-q", "--mode", "await", "-o", "await.folded", "--",
                      *command)
    time.sleep(1)
    first, began = own_clocks(agent)
    took = float(agent.stdout.readline())
    used, ended = own_clocks(agent)
    agent.communicate()
    return took, 100 * (used - first) / (ended - began), first


def cost(box):
    """The two of a pair take turns on one CPU, so that the machine's moods fall on both."""
    script, is_met = box.write("yields.lua", (REPO / "tests/bench/yields.lua").read_text()), True
    for lua in ("lua5.4", "luajit"):
        command = ["taskset", "-c", min(os.sched_getaffinity(0)), lua, script,
                   SECONDS * YIELDS_A_SECOND // COROUTINES,
                   steps_for_rate(box, lua, script)]
        added, own, firsts, rates = [], [], [], []
        for _ in range(PAIRS):
            beside = box.start(*command)
            took, share, first = profiled(box, command)
            plain = float(beside.communicate()[0])
            firsts.append(1000 * first)
            added.append(100 * (took / plain - 1))
            own.append(share)
            rates.append(SECONDS * YIELDS_A_SECOND / plain)
        whole = statistics.median(added) + statistics.median(own)
        print(f"{lua} at {statistics.median(rates):.0f} yields a second: the program "
              f"{statistics.median(added):+.1f}% ({min(added):+.1f} to {max(added):+.1f}), luasamp "
              f"{statistics.median(own):.1f}%, together {whole:.1f}% (target {COST_TARGET}%); "
              f"{statistics.median(firsts):.0f} ms in luasamp's first second")
        is_met &= whole <= COST_TARGET
    return is_met


def error(box):
    is_met = True
    for lua in ("lua5.1", "lua5.4", "luajit"):
        profile, seconds = record_steady(box, lua, "split", "preloaded", 10000)
        for file in box.dir.glob("period-*"):
            file.unlink()
        worst = max(abs(profile.share(name) - share) for name, share in SPLIT.items())
        total = 100 * (profile.total / (1e6 * seconds * COROUTINES) - 1)
        print(f"{lua}, {profile.samples:.0f} samples: shares off by at most {worst:.1f} points "
              f"(target {SHARE_TARGET}), the total by {total:+.1f}% (target {TOTAL_TARGET}%)")
        is_met &= worst <= SHARE_TARGET and abs(total) <= TOTAL_TARGET
    return is_met


if __name__ == "__main__":
    benching.main(cost, error)
