"""Programs that a clock paces: true shares with perf events, and without them a true warning."""
import os
import re
import signal

import pytest

from attaching import finish_attached, start_attached
from harness import PATIENCE
from needs import TICK_HZ, needs_perf
from profiles import Profile
from shares import ENOUGH, assert_true_shares, gather, margin, truths

FRAMES = [1000, 4000, 8000, 10000, 16667, 20000, 50000]  # in microseconds
KEPT_STEP = "kept step with the kernel's tick"


def paced(box, *case):
    return box.hosts / "rates/paced", *case


def without_perf(box):
    return box.hosts / "rates/forbid_perf", "refuse"


def split(profile, printed):
    """Only `heavy` and `light`, with their true shares of that."""
    shares = truths(printed)
    return (profile.where(lambda stack: "heavy" in stack or "light" in stack),
            {name: 100 * share / sum(shares.values()) for name, share in shares.items()})


def record(box, *case, options=(), prefix=(), output="out.folded"):
    run = box.run(*prefix, box.luasamp, "record", *options, "-o", output, "--", *paced(box, *case))
    folded = box.run(box.luasamp, "report", "-f", output).stdout
    return Profile.parse(folded, run.stderr), run.stdout


def assert_split(box, rate, *case, options=()):
    milliseconds = round(1200 * ENOUGH / rate)
    assert_true_shares(
        lambda: split(*record(box, *case, milliseconds, options=("-F", rate, *options))))


@pytest.mark.full
@needs_perf
def test_a_game_loop_at_the_default_rate(box):
    """Ticks alone give 50/50, 100/0 or nothing here, which few samples can tell from 75/25."""
    def record_work():
        profile, printed = record(box, "user", 20000, 2000)
        work, shares = split(profile, printed)
        assert KEPT_STEP not in profile.said and work.total > 150, profile.said
        return work, shares

    # On a busy machine one late sample can weigh as much as ten, and the run then tells less.
    work, shares = gather(record_work, 150)
    assert abs(work.share("heavy") - shares["heavy"]) <= margin(shares["heavy"], work.samples)


@pytest.mark.full
@needs_perf
@pytest.mark.parametrize("case", [*((how, frame) for how in ("timer", "cpu") for frame in FRAMES),
                                  ("epoll", 250), ("epoll", 1000)], ids=lambda c: f"{c[0]}-{c[1]}")
def test_frames_that_the_period_divides(box, case):
    assert_split(box, 1000, *case)


@pytest.mark.full
@needs_perf
def test_a_frame_as_long_as_a_tick_and_a_period(box):
    assert_split(box, TICK_HZ, "cpu", 1000000 // TICK_HZ)


@pytest.mark.full
@needs_perf
@pytest.mark.parametrize("way", ["attached", "preloaded"])
def test_a_game_loop_in_the_other_ways(box, way):
    command = paced(box, "timer", 4000, 7000)

    def attached():
        host = box.start(*command, env={"AWAIT_SIGNAL": 1})
        assert host.stdout.readline() == "ready\n"
        agent = start_attached(box, host.pid, "-F", 1000)
        host.send_signal(signal.SIGUSR1)
        printed = host.communicate(timeout=PATIENCE)[0]
        return split(finish_attached(box, agent), printed)

    def preloaded():
        run = box.run_preloaded(*command, env={
            "LD_PRELOAD": box.library, "LUASAMP_FREQUENCY": 1000, "LUASAMP_OUTPUT": "out.folded",
            "LUASAMP_VERBOSE": 1})
        log = box.dir / "out.folded.log"
        profile = Profile.read(box.dir / "out.folded", log.read_text())
        log.unlink()
        return split(profile, run.stdout)
    assert_true_shares(attached if way == "attached" else preloaded)


@pytest.mark.full(but=["5"])
@pytest.mark.parametrize("ticks", [2, 5])
def test_without_events_a_loop_in_step_gets_no_error_bar(box, ticks):
    profile, _ = record(box, "brief", ticks * 1000000 // TICK_HZ, 800, prefix=without_perf(box),
                        output="out.pb.gz")
    assert KEPT_STEP in profile.said and "--engine ptrace" in profile.said
    assert "only at the kernel's tick: perf events are not allowed" in profile.said or \
        not profile.total
    table = box.run(box.luasamp, "report", "out.pb.gz").stdout
    assert KEPT_STEP in table and "±" not in table


@pytest.mark.full
@pytest.mark.alone
def test_the_remedy_for_a_loop_in_step_works(box):
    """Alone, since on a busy CPU the ptrace engine overstates the calls that read the clock."""
    def record_from_outside():
        profile, printed = record(box, "timer", 20000, 7000, prefix=without_perf(box),
                                  options=("-F", 1000, "--engine", "ptrace"))
        assert KEPT_STEP not in profile.said
        return split(profile, printed)
    assert_true_shares(record_from_outside)


def test_without_events_steady_work_keeps_its_error_bar(box):
    box.write("steady.lua", "local x = 0 for i = 1, 1e8 do x = x + i % 7 end")
    run = box.run(*without_perf(box), box.luasamp, "record", "-o", "out.pb.gz", "--", "lua5.4",
                  "steady.lua")
    assert KEPT_STEP not in run.stderr
    assert "±" in box.run(box.luasamp, "report", "out.pb.gz").stdout


@pytest.mark.full
@pytest.mark.parametrize("rate", [99, 999])
def test_threads_shorter_than_a_tick(box, rate):
    """On a busy machine turns begin just after a tick, and ticks miss such threads. Their time is
    then not sampled, and never somebody else's."""
    profile, printed = record(box, "threads", 1000, 4000, options=("-F", rate))
    total, true = profile.total + profile.unsampled, truths(printed)["heavy"]
    seen = 100 * profile.through("heavy").total / total
    allowed = margin(true, total * min(1, TICK_HZ / rate))
    assert seen - allowed <= true <= seen + 100 * profile.unsampled / total + allowed
    assert seen > 0


@pytest.mark.parametrize("option, events, number", [
    pytest.param((), True, signal.SIGURG, marks=needs_perf), ((), False, signal.SIGPROF),
    (("--signal", "URG"), False, signal.SIGURG), (("--signal", "PROF"), True, signal.SIGPROF)])
def test_the_sampling_signal(box, option, events, number):
    run = box.run(*(() if events else without_perf(box)), box.luasamp, "record", *option, "-o",
                  "out.folded", "--", "cat", "/proc/self/timers")
    assert re.findall(r"signal: (\d+)/", run.stdout) == [str(int(number))]


def test_sigprof_is_refused_for_attaching(box):
    run = box.run(box.luasamp, "record", "--signal", "PROF", "-p", 1, status=2)
    assert "--signal PROF could kill" in run.stderr


def test_timers_leave_room_for_the_program_s_own_signals(box):
    """The limit is on the user, whose other programs have signals queued too."""
    status = box.run("cat", "/proc/self/status").stdout
    limit = 2 * int(re.search(r"SigQ:\s*(\d+)", status)[1]) + 600
    run = box.run("prlimit", f"--sigpending={limit}", box.luasamp, "record", "-o", "out.folded",
                  "--", box.hosts / "rates/busy", "queue", 100, limit + 1)
    assert run.stdout.endswith("unharmed\n") and "raise `ulimit -i`" in run.stderr
    assert Profile.read(box.dir / "out.folded").through("spin").total


@pytest.mark.full
@needs_perf
def test_time_spent_reading_the_clock_goes_to_its_callers(box):
    """Most of this loop is in the kernel, and the ticks find it at one point of its frame."""
    assert_split(box, 4999, "polling", 1000000 // TICK_HZ)


@pytest.mark.full
def test_ptrace_says_when_a_busy_cpu_inflates_the_clock_s_share(box):
    one_cpu = "taskset", "-c", min(os.sched_getaffinity(0))
    box.start(*one_cpu, "sh", "-c", "while :; do :; done")
    profile, _ = record(box, "cpu", 4700, 1000, prefix=one_cpu, options=("--engine", "ptrace"))
    assert "waiting for a busy CPU in a call that reads the clock" in profile.said
