"""Programs that a clock paces, at the default rate: their shares, totals and error bars."""
import math
import re
from concurrent.futures import ThreadPoolExecutor

import benching
from profiles import Profile
from shares import truths

FRAMES = [1000, 4000, 8000, 10000, 16667, 20000, 50000]
CASES = [*((how, frame) for how in ("timer", "cpu") for frame in FRAMES), ("epoll", 1000)]
RUNS = 100


def record(box, name, *case, prefix=()):
    """Gives the file, and what the run printed."""
    output = f"{name}.pb.gz"
    return output, box.run(*prefix, box.luasamp, "record", "-o", output, "--",
                           box.hosts / "rates/paced", *case)


def judge(box, case, prefix):
    """Prints a row. False if it is wrong and does not say so."""
    output, run = record(box, "shares", *case, 10000, prefix=prefix)
    profile = Profile.parse(box.run(box.luasamp, "report", "-f", output).stdout)
    total, true = profile.total + profile.unsampled, truths(run.stdout)["heavy"]
    found = 100 * profile.through("heavy").total / total
    beyond = max(0, abs(found - true) - 1.96 * math.sqrt(true * (100 - true) / total))
    counted = total / 99 / float(re.search(r"CPU (\S+)", run.stdout)[1])
    is_flagged = "kept step" in run.stderr
    print(f"{case[0]:<6} {case[1] / 1000:5.1f} {true:6.1f} {found:6.1f} {beyond:7.1f} "
          f"{100 * counted:6.1f}% {100 * profile.unsampled / total:9.1f}%"
          f"{'  no error bar' if is_flagged else ''}", flush=True)
    return (beyond <= 2 or is_flagged) and abs(counted - 1) <= 0.03


def table(box, prefix):
    print("target: within 2 points beyond the 95% interval, or no error bar; totals within 3%\n"
          "paced  frame   true  found  beyond   total  unsampled")
    return all([judge(box, case, prefix) for case in CASES])


def with_events(box):
    return table(box, ())


def without_events(box):
    print("perf events forbidden")
    return table(box, (box.hosts / "rates/forbid_perf", "refuse"))


def intervals(box):
    def holds(number):
        output, run = record(box, f"run{number}", *CASES[number % len(CASES)], 2000)
        text = box.run(box.luasamp, "report", "--top", 0, output).stdout
        row = re.search(r"([\d.]+)% ±([\d.]+) +\S+  heavy$", text, re.M)
        return row and abs(float(row[1]) - truths(run.stdout)["heavy"]) <= float(row[2])
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(holds, range(RUNS)))
    print(f"target: about 95 of {RUNS} printed 95% intervals hold the truth\n"
          f"{results.count(True)} do, {results.count(False)} do not, "
          f"and {results.count(None)} runs print none")
    return results.count(True) >= 0.9 * RUNS


if __name__ == "__main__":
    benching.main(with_events, without_events, intervals)
