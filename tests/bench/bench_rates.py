"""The rates that are really achieved, what they cost, and whether 64 busy threads lose a sample."""
import re
import statistics

import benching

MILLISECONDS = 4000
HEADING = f"{'':<36} asked achieved   total  lost"


def number(pattern, text):
    return float(re.search(pattern, text).group(1))


def show(box, what, rate, *case, prefix=(), undisturbed=None):
    """Returns how many samples were lost."""
    run = box.run(*prefix, box.luasamp, "record", "-F", rate, "-o", "out.folded", "--",
                  box.hosts / "rates/busy", *case)
    total = number(r"(\d+) samples", run.stderr) / rate / number(r"CPU (\S+)", run.stdout)
    lost = int(number(r"(\d+) lost", run.stderr))
    achieved = number(r"at (\d+) Hz", run.stderr)
    line = f"{what:<36} {rate:5} {achieved:8.0f} {100 * total:6.1f}% {lost:5}"
    if undisturbed is not None:
        line += f" {number('TAKEN (.*)', run.stdout) - undisturbed:6.1f}%"
    print(line, flush=True)
    return lost


def rates(box):
    gaps = ("gaps", MILLISECONDS)
    undisturbed = number("TAKEN (.*)", box.run(box.hosts / "rates/busy", *gaps).stdout)
    print("total: samples over rate times CPU time; cost: the thread's time in interrupts and\n"
          f"handlers, less the {undisturbed:.1f}% of a run without luasamp\n{HEADING}    cost")
    for rate in (99, 999, 4999):
        show(box, "user code", rate, *gaps, undisturbed=undisturbed)
    for rate in (99, 999):
        show(box, "user code, perf events forbidden", rate, *gaps, undisturbed=undisturbed,
             prefix=(box.hosts / "rates/forbid_perf", "refuse"))
    for rate in (999, 4999):
        show(box, "mostly system calls and page faults", rate, "mix", MILLISECONDS)
    show(box, "1,000 threads of 1 ms each", 999, "threads", 1, 1000)
    return True


def crowd(box):
    print("target: no lost sample with 64 busy threads at 999 Hz\n" + HEADING)
    return show(box, "64 busy threads", 999, "threads", 250, 64) == 0


def switches(box):
    print("Nanoseconds for a process to wake another, sleep and be woken; median of 5")
    ways = {"unprofiled": None, "perf events": (), "--signal PROF": ("--signal", "PROF")}
    for what, options in ways.items():
        prefix = () if options is None else (box.luasamp, "record", *options, "-o", "out", "--")
        times = [float(box.run(*prefix, box.hosts / "rates/switches").stdout) for _ in range(5)]
        print(f"  {what:<16}{statistics.median(times):6.0f}")
    return True


if __name__ == "__main__":
    benching.main(rates, crowd, switches)
