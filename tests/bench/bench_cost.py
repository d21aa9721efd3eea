"""What profiling costs on real programs: time in the handler and the sidecar, start-up, memory."""
import os
import re
import statistics
import time
from pathlib import Path

import benching
import luas
from benching import HandlerTimes
from nginx import Nginx
from shares import truths

GPERFTOOLS = {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "gperf.out",
              "CPUPROFILE_FREQUENCY": 99}
SECONDS = 30


def workloads(box, seconds):
    """Commands that take about so long."""
    def dkjson(count):
        return ["lua5.4", box.hosts / "dkjson.lua", count]

    def luacheck(count):
        return ["luacheck", "--no-config", "-qqq", *["/usr/share/lua/5.1/luacheck"] * count]

    def pod2text(count):
        manual = Path(box.run("perl", "-MCPAN", "-e", "print $INC{'CPAN.pm'}").stdout).read_bytes()
        return ["pod2text", box.write(f"{count}.pod", manual * count), "/dev/null"]

    for command in (dkjson, luacheck, pod2text):
        took = cpu_seconds(box, command(4))
        yield command.__name__, command(max(1, round(4 * seconds / took)))


def cpu_seconds(box, command, **how):
    before = os.times()
    box.run(*command, status=None, **how)
    return sum(os.times()[2:4]) - sum(before[2:4])


def process_seconds(pid):
    """Of all its threads; it may be a zombie."""
    return time.clock_gettime(~pid << 3 | 2)


def status_kib(pid, field):
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def watch(agent):
    """The CPU seconds and peak KiB of a `luasamp record`, without its command."""
    peak = 0
    while not os.waitid(os.P_PID, agent.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, status_kib(agent.pid, "VmHWM"))
        time.sleep(0.1)
    seconds = process_seconds(agent.pid)
    agent.communicate()
    return seconds, peak


def through_record(box, env):
    """The words that run a command under `luasamp record`, with the handler timed."""
    return [box.luasamp, "record", "-q", "-o", "cost.folded", "--", "sh", "-c",
            f"HANDLER_TIMES={env['HANDLER_TIMES']} LD_PRELOAD={env['LD_PRELOAD']} exec \"$@\"",
            "sh"]


def handler(box):
    print("The handler at 99 Hz, against gperftools' (targets: median at most 1/8 of its median, "
          "p99 below its median);\nhandler and sidecar as a share of the program's CPU time "
          "(target: 0.3%); the sidecar's peak memory (target: 50 MiB)")
    is_met = True

    def show(name, ours, sidecar):
        total = len(ours.times) / 99
        shares = 100 * sum(ours.times) / 1e6 / total, 100 * sidecar[0] / total
        print(f"  {name:9}luasamp    {ours}  handler {shares[0]:.2f}% + sidecar {shares[1]:.2f}% = "
              f"{sum(shares):.2f}%  {sidecar[1] / 1024:.1f} MiB")
        return sum(shares) <= 0.3 and sidecar[1] <= 50 * 1024

    sidecars = []
    for name, command in workloads(box, SECONDS):
        ours = HandlerTimes(box, lambda env: sidecars.append(
            watch(box.start(*through_record(box, env), *command))))
        is_met &= show(name, ours, sidecars.pop())
        theirs = HandlerTimes(box, lambda env: box.run(*command, status=None, env=env),
                              **GPERFTOOLS)
        print(f"  {'':9}gperftools {theirs}  median 1/{theirs.median / ours.median:.1f}, "
              f"p99 {ours.p99 / theirs.median:.2f} of its median")
        is_met &= ours.median <= theirs.median / 8 and ours.p99 < theirs.median

    def serve(env):
        with Nginx(box, workers=1, daemon=False) as server:
            agent = server.start(*through_record(box, env))
            server.load(SECONDS)
            peak = status_kib(agent.pid, "VmHWM")
            server.stop()
            sidecars.append((watch(agent)[0], peak))
    return show("nginx", HandlerTimes(box, serve), sidecars.pop()) and is_met


def instructions(box):
    print("Instructions in the handler, by single-stepping: median of 11 samples after the 300th")
    ours = {"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "steps.folded", "LUASAMP_SIGNAL": "PROF"}

    def count(command, env):
        said = box.run(box.hosts / "handler_steps", "env", *(f"{k}={v}" for k, v in env.items()),
                       *command).stderr
        return statistics.median(map(int, re.findall(r"^(\d+) steps$", said, re.M)))

    for name, command in workloads(box, SECONDS):
        counts = count(command, ours), count(command, GPERFTOOLS)
        print(f"  {name:9}luasamp {counts[0]:6}  gperftools {counts[1]:6}  "
              f"ratio {counts[0] / counts[1]:.2f}")
    return True


def rivals(box):
    print("CPU time of the whole program over that unprofiled, median of 7 rounds (which vary by "
          "more than a sampler costs)")
    ours = {"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "rival.folded"}
    json = [box.hosts / "dkjson.lua", 12]
    pod = dict(workloads(box, 1))["pod2text"]
    rows = [("dkjson on LuaJIT", ["luajit", *json], "jit.p",
             ["luajit", "-jp=Fi10,/dev/null", *json], {}),
            ("pod2text", pod, "Devel::NYTProf", pod, {"PERL5OPT": "-d:NYTProf"})]
    for name, plain, rival, command, env in rows:
        rounds = [(cpu_seconds(box, plain), cpu_seconds(box, plain, env=ours),
                   cpu_seconds(box, command, env=env)) for _ in range(7)]
        ratios = [statistics.median(row[i] / row[0] for row in rounds) for i in (1, 2)]
        print(f"  {name:18}luasamp {ratios[0]:.2f}  {rival} {ratios[1]:.2f}")
    return True


def startup(box):
    print("Added wall time, median of 41 (targets: 10 ms for the first process, start to exit; "
          "1 ms for each exec'd child)")
    env = {"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "start.folded"}

    def added(command, pause=0.0):
        def once(**how):
            time.sleep(pause)
            began = time.perf_counter()
            box.run(*command, **how)
            return time.perf_counter() - began
        return 1000 * statistics.median(once(env=env) - once() for _ in range(41))

    is_met = True
    for command in (["/bin/true"], ["lua5.4", "-e", ""], ["luajit", "-e", ""], ["perl", "-e", "1"]):
        loop = 'i=0; while [ $((i += 1)) -le $0 ]; do "$@"; done'
        first = added(command, 0.03)
        child = (added(["sh", "-c", loop, 51, *command]) -
                 added(["sh", "-c", loop, 1, *command], 0.03)) / 50
        print(f"  {command[0]:10}first {first:5.1f} ms  child {child:5.2f} ms")
        is_met &= first <= 10 and child <= 1
    return is_met


def memory(box):
    print("Added resident memory in the target (target: 2 MiB plus 128 KiB a thread)")
    env = {"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "memory.folded"}

    def added(*command):
        def resident(**how):
            return int(re.search(r"Rss:\s+(\d+)", box.run(*command, **how).stdout)[1])
        return resident(env=env) - resident()
    one, many = (added(box.hosts / "crowd", threads, 100, 6) for threads in (1, 101))
    lua = added("lua5.4", "-e", "while os.clock() < 6 do for i = 1, 1e5 do end end "
                "print(io.open('/proc/self/smaps_rollup'):read('a'))")
    print(f"  C program {one} KiB, lua5.4 {lua} KiB, "
          f"each further thread {(many - one) / 100:.0f} KiB")
    return max(one, lua) <= 2048 + 128 and (many - one) / 100 <= 128


def growth(box):
    print("Cost (handler and sidecar) with ten times the threads, depth or duration, each thread "
          "as busy (target: at most 10 times)")

    def cost(*shape):
        sidecars = []
        times = HandlerTimes(box, lambda env: sidecars.append(
            watch(box.start(*through_record(box, env), box.hosts / "crowd", *shape))))
        # With more threads than CPUs, one whose turn is over may wait for its next in the handler.
        own = [time if time < 1000 else times.median for time in times.times]
        return sum(own) / 1e6 + sidecars[0][0]
    base = cost(2, 20, 2)
    ratios = {"threads": cost(20, 20, 20) / base, "depth": cost(2, 200, 2) / base,
              "duration": cost(2, 20, 20) / base}
    print("  " + ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items()))
    return max(ratios.values()) <= 10


def shares(box):
    print("split.lua on PUC Lua: the worst error of a share (target: 3 points), and the samples "
          "with whole Lua and native stacks (target: 99%)")
    is_met = True
    for lua in luas.DEBIAN:
        for case in ("loops", "calls", "gsub", "sort", "coroutine"):
            profile = luas.record(box, lua, box.scripts / "split.lua", case, 4.2,
                                  options=["-F", 999, "-v"])
            error = max(abs(profile.share(name) - share)
                        for name, share in truths(profile.out).items())
            whole = float(re.search(r"([\d.]+)% of samples in a VM have whole", profile.said)[1])
            rate = re.search(r"at \d+ Hz", profile.said)[0]
            print(f"  {lua} {case:10}{profile.total:5} samples {rate}  "
                  f"{error:.1f} points  {whole}%")
            is_met &= error <= 3 and whole >= 99
    return is_met


if __name__ == "__main__":
    benching.main(handler, instructions, rivals, startup, memory, growth, shares)
