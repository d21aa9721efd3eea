"""What profiling costs a whole program: CPU time, start-up and memory; and its shares."""
import os
import re
import statistics
import time

import benching
import luas
import programs
from benching import HandlerTimes, process_seconds
from shares import truths


def cpu_seconds(box, command, **how):
    before = os.times()
    box.run(*command, status=None, **how)
    return sum(os.times()[2:4]) - sum(before[2:4])


def watch(agent):
    """The CPU seconds of a `luasamp record`, without its command."""
    os.waitid(os.P_PID, agent.pid, os.WEXITED | os.WNOWAIT)
    seconds = process_seconds(agent.pid)
    agent.communicate()
    return seconds


def through_record(box, env):
    """The words that run a command under `luasamp record`, with the handler timed."""
    return [box.luasamp, "record", "-q", "-o", "cost.folded", "--", "sh", "-c",
            f"HANDLER_TIMES={env['HANDLER_TIMES']} LD_PRELOAD={env['LD_PRELOAD']} exec \"$@\"",
            "sh"]


def rivals(box):
    print("CPU time of the whole program over that unprofiled, median of 7 rounds (which vary by "
          "more than a sampler costs)")
    ours = {"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "rival.folded"}
    json = [box.hosts / "dkjson.lua", 12]
    pod = programs.pod2text(box, 20)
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
        return sum(own) / 1e6 + sidecars[0]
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
    benching.main(rivals, startup, memory, growth, shares)
