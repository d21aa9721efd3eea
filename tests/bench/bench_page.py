"""How fast Chromium opens the page of an hour of 8 busy threads, and redraws it for a range."""
import statistics
import subprocess
import time

import benching
import viewers
from harness import BUILD

ROUNDS = 5
RANGES = {"1 s": 1, "1 min": 60, "30 min": 1800, "59 min": 3540}

# Each waits until the next frame has been drawn.
DRAWN = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
REDRAW = """
    const [seconds, round, done] = arguments;
    const from = extentOf(recordedMeasure()).from + 10000 * round;
    requestAnimationFrame(() => setTimeout(() => {
        const start = performance.now();
        choosePeriod("", { from, to: from + 1000 * seconds });
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
    }));
"""


def opening_time(browser, address):
    browser.get("about:blank")
    browser.get(address)
    milliseconds = browser.execute_async_script(DRAWN)
    assert browser.execute_script("return document.querySelectorAll('.box').length") > 100
    return milliseconds


def redraw_times(browser, view):
    browser.execute_script(f"document.getElementById('show-{view}').click()")
    return [statistics.median(browser.execute_async_script(REDRAW, seconds, number)
                              for number in range(ROUNDS)) for seconds in RANGES.values()]


def hour(box):
    stacks = int(subprocess.check_output([BUILD / "busy_hour", box.dir / "hour.pb.gz"]))
    start = time.monotonic()
    box.run(box.luasamp, "report", "-o", "hour.html", "hour.pb.gz")
    page = box.dir / "hour.html"
    print(f"An hour of 8 threads at 99 Hz, in {stacks:,} distinct stacks: a page of "
          f"{page.stat().st_size / 1e6:.1f} MB, written in {time.monotonic() - start:.1f} s")
    browser = viewers.start_browser(draws_webgl=False)
    try:
        opening = statistics.median(opening_time(browser, page.as_uri()) for _ in range(ROUNDS))
        redraws = {view: redraw_times(browser, view) for view in ("flame", "inverted", "table")}
    finally:
        browser.quit()
    print(f"  opens in {opening:.0f} ms (target: at most 2000), median of {ROUNDS} rounds")
    print("  ms to redraw a range of " + "".join(f"{name:>8}" for name in RANGES)
          + "  (target: at most 100)")
    for view, times in redraws.items():
        print(f"    {view:22}" + "".join(f"{each:8.0f}" for each in times))
    return opening <= 2000 and max(map(max, redraws.values())) <= 100


if __name__ == "__main__":
    benching.main(hour)
