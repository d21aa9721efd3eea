"""What one sample costs at 99 Hz on real programs: in the handler, beside gperftools', and in all.

SAMPLE_SECONDS shortens the runs, and SAMPLE_PROGRAMS chooses among the programs."""
import array
import bisect
import collections
import os
import shutil
import statistics
import subprocess
import time

import benching
import programs
from benching import HandlerTimes, process_seconds, status_kib
from harness import wait_until

RATE = 99
SECONDS = float(os.environ.get("SAMPLE_SECONDS", 30))
SETTLING = 2  # seconds, for the sidecar's start
STEPPED = 41  # samples
GPERFTOOLS = {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "gperf.out",
              "CPUPROFILE_FREQUENCY": RATE}


def chosen():
    return os.environ.get("SAMPLE_PROGRAMS", "").split() or programs.names()


def end_of_sidecar(box):
    wait_until(lambda: not box.sidecars(), "the sidecar to end")


class Run:
    """Of a program under luasamp. `handler` and `sidecar` are mean microseconds for each period
    of the program's CPU time, once the sidecar has started."""

    def __init__(self, box, name):
        def run(env):
            def clocks():
                taken = array.array("I", env["HANDLER_TIMES"].read_bytes()[:4])[0]
                return process_seconds(pid), process_seconds(sidecar), taken
            with programs.running(box, name, env) as pid:
                time.sleep(SETTLING)
                sidecar, = box.sidecars()
                self.before = clocks()
                time.sleep(SECONDS)
                self.after = clocks()
                self.peak_kib = status_kib(sidecar, "VmHWM")
            end_of_sidecar(box)
        self.times = HandlerTimes(box, run)
        periods = RATE * (self.after[0] - self.before[0])
        self.handler = sum(self.times.times[self.before[2]:self.after[2]]) / periods
        self.sidecar = 1e6 * (self.after[1] - self.before[1]) / periods


def gperftools_times(box, name):
    def run(env):
        with programs.running(box, name, env):
            time.sleep(SETTLING + SECONDS)
    return HandlerTimes(box, run, **GPERFTOOLS)


def empty_handler(box):
    """Microseconds for each sample: one signal of a perf event, and one of the timer."""
    event, timer, tick = map(float, box.run(box.hosts / "empty_handler", 5).stdout.split())
    return event + timer - tick


def times(box):
    print("Microseconds a sample. Targets: a median of at most 1/8 of gperftools', a p99 below its "
          "median,\nand in all at most 1.25 times an empty handler's cost\n"
          f"{'':9}median    p99  gperftools: median    p99  ratios      |  "
          "empty + handler + sidecar =  whole  ratio  of CPU  sidecar")
    is_met = True
    for name in chosen():
        run, theirs, empty = Run(box, name), gperftools_times(box, name), empty_handler(box)
        ours, whole = run.times, empty + run.handler + run.sidecar
        print(f"{name:9}{ours.median:6.1f} {ours.p99:6.1f} {theirs.median:19.1f} {theirs.p99:6.1f}"
              f"  1/{theirs.median / ours.median:<4.1f} {ours.p99 / theirs.median:4.2f} | "
              f"{empty:6.1f} {run.handler:9.1f} {run.sidecar:9.1f} {whole:8.1f} "
              f"{whole / empty:6.2f} {whole * RATE / 1e4:6.2f}% {run.peak_kib / 1024:4.1f} MiB")
        is_met &= (ours.median <= theirs.median / 8 and ours.p99 < theirs.median and
                   whole <= 1.25 * empty)
    return is_met


def warming(box):
    print("The handler's median microseconds with and without its cache warming and linker script, "
          "in turns\n"
          f"{'':9}both  script only  warming only  neither")
    others = [box.hosts / "warming" / name for name in ("script", "data", "neither")]
    for folder in others:
        shutil.copy(box.luasamp, folder)
    libraries = [folder / box.library.name for folder in (box.stage, *others)]
    is_met = True
    for name in chosen()[:3]:
        def run(env):
            with programs.running(box, name, env):
                time.sleep(SECONDS / 10)
            end_of_sidecar(box)
        turns = [[HandlerTimes(box, run, LD_PRELOAD=library).times for library in libraries]
                 for _ in range(3)]
        medians = [statistics.median(sum(runs, [])) for runs in zip(*turns)]
        print(f"{name:9}{medians[0]:4.1f} {medians[1]:12.1f} {medians[2]:13.1f} {medians[3]:8.1f}")
        is_met &= medians[0] == min(medians)
    return is_met


def stepped_samples(box, name, profiler, **env):
    """For each, the offsets of its instructions in the profiler's library."""
    steps = box.write("steps", bytes(32 << 20))
    steps.chmod(0o666)

    def samples():
        with steps.open("rb") as file:
            count, = array.array("I", file.read(4))
            words = array.array("I", file.read(4 * count))
        ends = [at for at, word in enumerate(words) if not word]
        return [words[start + 1:end] for start, end in zip([-1, *ends], ends)]
    env.update(HANDLER_STEPS=steps, LD_PRELOAD=f"{box.hosts}/handler_steps.so:{profiler}")
    with programs.running(box, name, env):
        wait_until(lambda: time.sleep(1) or len(samples()) >= STEPPED, "enough stepped samples")
    end_of_sidecar(box)
    return samples()


def by_function(library, samples):
    """The mean count in each, with what is inlined into it."""
    listing = subprocess.run(["nm", "-nS", "--defined-only", library], check=True, text=True,
                             stdout=subprocess.PIPE).stdout
    symbols = [line.split() for line in listing.splitlines() if len(line.split()) == 4]
    starts = [int(symbol[0], 16) for symbol in symbols]
    counts = collections.Counter()
    for offset, count in collections.Counter(at for sample in samples for at in sample).items():
        start, size, _, name = symbols[bisect.bisect(starts, offset) - 1]
        is_inside = offset < int(start, 16) + int(size, 16)
        counts[name.split(".")[0] if is_inside else "(libc, vDSO)"] += count / len(samples)
    return counts


def instructions(box):
    print(f"Instructions a sample, by single-stepping: the median of at least {STEPPED} (target: "
          "5,000), and where the\nmean of the cheaper nine tenths goes")
    is_met = True
    for name in chosen():
        ours = sorted(stepped_samples(box, name, box.library, LUASAMP_OUTPUT="steps.folded"),
                      key=len)
        settings = dict(GPERFTOOLS)
        theirs = stepped_samples(box, name, settings.pop("LD_PRELOAD"), **settings)
        medians = [statistics.median(map(len, samples)) for samples in (ours, theirs)]
        print(f"{name:9}luasamp {medians[0]:6.0f}  gperftools {medians[1]:6.0f}")
        counts = by_function(box.library, ours[:len(ours) * 9 // 10])
        print("   ", ", ".join(f"{function} {count:.0f}"
                               for function, count in counts.most_common(8)))
        is_met &= medians[0] <= 5000
    return is_met


if __name__ == "__main__":
    benching.main(times, instructions, warming)
