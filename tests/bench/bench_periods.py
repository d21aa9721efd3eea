"""A recording that is left on: a day's disk, the sidecar's memory, and reports of that day."""
import gzip
import os
import re
import shutil
import statistics
import time
from pathlib import Path

import benching
import periods
import pprofs
from harness import wait_until
from nginx import Nginx
from periods import SECOND, STEP, TIMES

THREADS, PERIODS = 8, 8640
SAMPLES = THREADS * 99 * 10  # of one period
MOST_BYTES = 200 * 10**6


def recording(box, name, samples=SAMPLES):
    """Fewer cores than threads take a period's samples at a higher rate."""
    return [box.luasamp, "record", "-F", THREADS * 99, "--max", samples, "-o", name, "--"]


def is_full(path, samples=SAMPLES):
    return path.exists() and pprofs.decode(path.read_bytes()).total >= samples


def nginx_period(box, seconds=10):
    path, samples = box.dir / f"nginx-{seconds}.pb.gz", SAMPLES * seconds // 10
    if not path.exists():
        with Nginx(box, workers=THREADS, daemon=False) as server:
            server.start(*recording(box, path.name, samples))
            while not is_full(path, samples):
                server.load(2)
            server.stop()
    return path


def skynet_period(box):
    skynet, path = Path(os.environ["SKYNET_DIR"]).resolve(), box.dir / "skynet.pb.gz"
    example = box.examples / "skynet"
    config = box.write("config", re.sub(r"thread = \d+", f"thread = {THREADS}",
                                        (example / "config").read_text()))
    box.run(*recording(box, path.name), skynet / "skynet", config,
            env={"SKYNET_DIR": skynet, "GAME_DIR": example, "GAME_SECONDS": 11})
    assert is_full(path)
    return path


def day_of(name, path, seconds=10):
    """Gives the bytes on disk."""
    samples, count = SAMPLES * seconds // 10, PERIODS * 10 // seconds
    size, taken = path.stat().st_size, path.stat().st_blocks * 512
    times = len(pprofs.fields(gzip.decompress(path.read_bytes()))[TIMES][0])
    print(f"  {name:6} --every {seconds} {len(pprofs.decode(path.read_bytes()).samples):5} stacks"
          f"  {size / samples:.2f} bytes a sample, {times / samples:.2f} for its time"
          f"  {size * count / 1e6:4.0f} MB, {taken * count / 1e6:.0f} MB in whole blocks")
    return taken * count


def disk(box):
    print(f"A day of {THREADS} busy threads (target: at most 200 MB with --every 10)")
    days = [day_of("nginx", nginx_period(box))]
    if "SKYNET_DIR" in os.environ:
        days.append(day_of("skynet", skynet_period(box)))
    return max(days) <= MOST_BYTES


def longer_periods(box):
    print("The same day in fewer files (no target)")
    return day_of("nginx", nginx_period(box, 30), 30)


def write_day(box, start_ns):
    """One real period, moved to each ten seconds. What moves is in a gzip member of its own."""
    top = pprofs.fields(gzip.decompress(nginx_period(box).read_bytes()))
    (recorded_ns,), _, (times,) = top.pop(9), top.pop(10), top.pop(TIMES)
    track = {number: value for number, (value,) in pprofs.fields(times).items()}
    body = gzip.compress(pprofs.message(*[(number, value) for number, values in top.items()
                                          for value in values]))
    (box.dir / "day").mkdir()
    for began_ns in range(start_ns, start_ns + PERIODS * 10 * SECOND, 10 * SECOND):
        moved = {**track, 4: track[4] + (began_ns - recorded_ns) // STEP + 1}
        rest = pprofs.message((9, began_ns), (10, 10 * SECOND),
                              (TIMES, pprofs.message(*moved.items())))
        box.write(f"day/{periods.name_of(began_ns)}",
                  periods.packed(b"", began_ns, began_ns + 10 * SECOND) + body
                  + gzip.compress(rest, 0))


def timed_report(box, *words):
    """Seconds, MiB at most, and the first line."""
    result = box.run("/usr/bin/time", "-f", "%e %M", box.luasamp, "report", *words, "day")
    seconds, kilobytes = result.stderr.split()[-2:]
    return float(seconds), int(kilobytes) / 1024, result.stdout.partition("\n")[0]


def reports(box):
    write_day(box, periods.at("2026-03-01T00:00:00Z"))
    minute = ("--from", "14:05:05Z", "--to", "14:06:05Z")
    rows = {"One minute (target: 1 s)": sorted(timed_report(box, *minute) for _ in range(5))[2],
            "One hour": timed_report(box, "--from", "14:00Z", "--to", "15:00Z"),
            "The whole day": timed_report(box)}
    print(f"Reports of {PERIODS:,} periods of nginx, from the page cache")
    for name, (seconds, memory, heading) in rows.items():
        print(f"  {name:25} {seconds:6.2f} s {memory:5.0f} MiB  {heading}")
    shutil.rmtree(box.dir / "day")
    return next(iter(rows.values()))[0] <= 1


def memory(box):
    with Nginx(box, workers=THREADS, daemon=False) as server:
        server.start(env={"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "p-%t.pb.gz",
                          "LUASAMP_EVERY": 0.1, "LUASAMP_FREQUENCY": 999, "LUASAMP_KEEP": "500K",
                          "LUASAMP_STALL": 100})
        sidecar, = wait_until(box.sidecars, "the sidecar")
        sizes = []
        with server.loaded():
            for _ in range(60):
                time.sleep(1)
                status = Path(f"/proc/{sidecar}/status").read_text()
                sizes.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024)
        server.stop()
    quarters = [statistics.median(sizes[start:start + 15]) for start in range(0, 60, 15)]
    print("The sidecar's own memory in each quarter of 600 periods of nginx, in MiB: "
          + ", ".join(f"{size:.1f}" for size in quarters)
          + " (target: the last within a tenth of the second)")
    return quarters[3] <= 1.1 * quarters[1]


if __name__ == "__main__":
    benching.main(disk, longer_periods, reports, memory)
