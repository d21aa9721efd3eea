"""What memory profiles cost and how right they are, at the default interval."""
import resource
import statistics

import benching
import memories
from shares import margin

PAIRS = 7
DEFAULT = 512 << 10
LOOP = "local box = {} for i = 1, %d do box.it = { i } end"


def cpu_seconds(box, *command):
    """Of the program and of luasamp."""
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime
    before = used()
    box.run(*command)
    return used() - before


def added(box, mode, command):
    """In percent, as the median of pairs of runs."""
    profiled = box.luasamp, "record", "-q", "--mode", mode, "-o", "cost.pb.gz", "--", *command
    return statistics.median(
        100 * (cpu_seconds(box, *profiled) / cpu_seconds(box, *command) - 1) for _ in range(PAIRS))


def cost(box):
    dkjson = box.hosts / "dkjson.lua"
    is_met = True
    for name, command, most in [("dkjson, Lua 5.4", ("lua5.4", dkjson, 3), 3),
                                ("dkjson, LuaJIT", ("luajit", dkjson, 6), 3),
                                ("tables, Lua 5.4", ("lua5.4", "-e", LOOP % 1e7), 10),
                                ("tables, LuaJIT", ("luajit", "-e", LOOP % 2e7), 10)]:
        costs = {mode: added(box, mode, command) for mode in ("alloc", "live")}
        print(f"{name:<16}", *(f"{mode} {cost:+5.1f}%" for mode, cost in costs.items()),
              f"(target {most}%)", sep="  ")
        is_met &= max(costs.values()) <= most
    return is_met


def shares(box):
    is_met = True
    for lua in memories.LUAS[:4] + ["luajit2"]:
        split = memories.record(box, *memories.work(box, lua, "split", 3e6), interval=DEFAULT).alloc
        live = memories.record(box, *memories.work(box, lua, "unattended", 1e6),
                               interval=DEFAULT).live
        error, chance = abs(split.share("heavy") - 75), margin(75, split.samples) / 4.5 * 1.96
        print(f"{lua:<8} 75/25 is off by {error:.1f} points (chance: {chance:.1f});  "
              f"the leak is {live.share('leak'):.1f}% of live")
        is_met &= error <= chance + 2 and live.share("leak") >= 95
    return is_met


if __name__ == "__main__":
    benching.main(cost, shares)
