"""LuaJIT: how true the shares are, how many stacks are whole, and what samples and markers cost."""
import re
import statistics

import benching
import luajits
from nginx import Nginx
from shares import TICK, truths

SECONDS = 4000 / TICK[1] + 0.1
CASES = ["loops", "calls", "gsub", "sort", "coroutine"]
ROUNDS = 7
LOOPS = {
    "two functions of one addition": """
        local function a(x) return x + 1 end local function b(x) return x + 3 end
        for i = 1, 3e8 do b(a(i)) end""",
    "a method on a table": """
        local p = { x = 1, y = 2 } function p:move(d) self.x = (self.x + d * self.y) % 1001 end
        for i = 1, 3e7 do p:move(i) end""",
    "strings and tables": """
        local function row(i) return { id = i, name = ("n%d"):format(i) } end
        local rows = {} for i = 1, 2e6 do rows[i % 100] = row(i) end""",
}


def percent(part, whole):
    return 100 * part.total / whole.total


def shares(box):
    print("split.lua: the worst error of a share (target: 3 points), and the samples that have "
          "their Lua stack and the native root (target: 99%)")
    is_met = True
    for package in luajits.DEBIAN:
        for flag in ("-jon", "-joff"):
            for case in CASES:
                profile = luajits.record(box, luajits.find(box.stage, package), flag,
                                         box.scripts / "split.lua", case, SECONDS)
                error = max(abs(profile.share(name) - share)
                            for name, share in truths(profile.run.stdout).items())
                lua = percent(profile.through("<main>").where(luajits.is_whole), profile)
                root = profile.share("__libc_start_main")
                is_met &= error <= 3 and min(lua, root) >= 99
                print(f"  {package:8}{flag:6}{case:10}{profile.total:5} samples  {error:.1f} points"
                      f"  Lua {lua:.2f}%  root {root:.2f}%", flush=True)
    return is_met


def states(box):
    print("states.lua: samples with whole stacks (target: 99%)")
    worst = 100
    for package in luajits.DEBIAN:
        profile = luajits.record(box, luajits.find(box.stage, package),
                                 box.scripts / "luajit/states.lua", SECONDS / 10)
        whole = percent(profile.through("__libc_start_main", "<main>").where(luajits.is_whole),
                        profile)
        worst = min(worst, whole)
        print(f"  {package:8}{profile.total:5} samples  {whole:.2f}%")
    return worst >= 99


def exact(box):
    print("--jit-exact: inlined functions that cost 75 and 25 (target: within 5 points)")
    worst = 0
    for package in luajits.DEBIAN:
        profile = luajits.record(box, luajits.find(box.stage, package),
                                 box.scripts / "luajit/inlined.lua", SECONDS,
                                 options=["--jit-exact"])
        heavy, light = profile.share("heavy"), profile.share("light")
        worst = max(worst, abs(heavy - 75), abs(light - 25))
        print(f"  {package:8}{profile.total:5} samples  {heavy:.1f} and {light:.1f}")
    return worst <= 5


def markers(box):
    print(f"CPU time with markers over that without, both profiled; median of {ROUNDS} rounds")
    for name, loop in LOOPS.items():
        def seconds(*options):
            return float(luajits.record_text(box, loop + " print(os.clock())",
                                             options=options).run.stdout)
        rounds = [(seconds(), seconds("--jit-exact")) for _ in range(ROUNDS)]
        plain, marked = map(statistics.median, zip(*rounds))
        print(f"  {name:32}--jit-exact {marked / plain:.2f}")
    return True


def time_handler(box, name, run):
    times = benching.HandlerTimes(box, run, LUASAMP_FREQUENCY=TICK[1],
                                  **luajits.environment(box))
    print(f"  {name:32}{times}")


def handler(box):
    def serve(env):
        with Nginx(box) as server:
            server.start(env=env)
            server.load(seconds=8)
            server.stop()
    print("The whole signal handler")
    for name in ("-jon split.lua calls 5", "-joff split.lua calls 5", "-jon luajit/states.lua 0.5"):
        words = re.sub(r"\S+\.lua", rf"{box.scripts}/\g<0>", name).split()
        time_handler(box, name, lambda env: box.run("luajit", *words, env=env))
    time_handler(box, "nginx under wrk", serve)
    return True


if __name__ == "__main__":
    benching.main(handler, markers, exact, states, shares)
