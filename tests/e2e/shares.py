"""Judging shares by their sampling error."""
import collections
import math
import re

from harness import some
from profiles import Profile

SIGMAS = 4.5  # a right share falls outside once in 150,000 checks
WIDEST = 3  # points: a wider tolerance would hide a real bias
ENOUGH = 5800  # samples, to hold any share to that
FAST = ("-F", 4999)  # above the kernel's tick, where perf events are allowed
TICK = ("-F", 250)  # the usual kernel's tick, which needs no perf events
TIMER_ALONE = (*TICK, "--signal", "PROF")  # as where those are forbidden


def margin(percent, samples):
    """How many points a measured share may differ from a true one, over so many samples."""
    share = percent / 100
    return 100 * (SIGMAS * math.sqrt(share * (1 - share) / samples) + 1 / samples)


def truths(output):
    """The shares that a split workload printed."""
    found = {name: float(share) for name, share in re.findall(r"^TRUTH (\S+) (\S+)$", output, re.M)}
    assert len(found) >= 2, f"the workload printed no split:\n{output}"
    return found


def seconds_at(rate):
    """The CPU time for one run of `gather`: enough on a quiet machine, or a part of much."""
    return min(round(0.2 + ENOUGH / rate[1], 2), 3)


def gather(record, enough=ENOUGH):
    """Adds up what `record` gives until there are enough samples, which takes more runs on a busy
    machine or without perf events. Each gives a profile and its true shares; so does this.
    Runs are pooled by Kish's formula: one with few heavy samples makes the sum less certain."""
    stacks, true_counts, samples, squares = collections.Counter(), collections.Counter(), 0, 0
    silent = 0
    while samples < enough:
        profile, shares = record()
        assert profile.total, "a run gave no samples"
        stacks.update(profile.stacks)
        true_counts.update({name: share * profile.total for name, share in shares.items()})
        total = sum(stacks.values())
        silent += profile.silent
        squares += profile.total ** 2 / profile.samples
        samples = total ** 2 / squares
    return (Profile(dict(stacks), samples / total, silent),
            {name: count / total for name, count in true_counts.items()})


def pooled(run, enough=1000):
    """By default, so many that a fiftieth of the time has samples. `said` is the last run's."""
    runs = []

    def one():
        runs.append(run())
        return runs[-1], {}
    profile, _ = gather(one, enough)
    profile.said = runs[-1].said
    return profile


def assert_shares(profile, shares):
    """`shares` has the true percentage of each frame, or tuple of frames. A workload takes it from
    its CPU clock, which runs on while the machine stands still, in whichever function it is."""
    for names, percent in some(shares.items()):
        found = profile.share(*[names] if isinstance(names, str) else names)
        allowed = margin(percent, profile.samples)
        assert allowed <= WIDEST, f"{profile.samples:.0f} samples are too few to judge {names}"
        silent = profile.silent / profile.total
        least, most = percent - (100 - percent) * silent, percent + percent * silent
        assert least - allowed <= found <= most + allowed, \
            f"{names}: {found:.1f}%, not {least:.1f} to {most:.1f} +- {allowed:.1f}\n{profile}"


def assert_true_shares(record):
    """Gathers and judges. Gives the profile."""
    profile, shares = gather(record)
    assert_shares(profile, shares)
    return profile


def assert_at_least(part, whole, percent):
    """That profile `part` is no less than that share of `whole`, but for sampling error."""
    assert part.total, f"there is no such stack in\n{whole}"
    found = 100 * part.total / whole.total
    rest = whole.where(lambda stack: stack not in part.stacks)
    assert found >= percent - margin(percent, whole.samples), f"{found:.1f}%; the rest:\n{rest}"


def assert_nearly_all(profile, *names):
    assert_at_least(profile.through(*names), profile, 99)


def assert_mostly_sampled(profile):
    """Of a thread that computes. A signal is lost if it falls due in the kernel, which happens by
    chance to about one in a hundred. Each of two events leaves part of a period at either end."""
    whole = profile.total + profile.unsampled
    assert profile.unsampled - profile.silent <= 4 + whole * (1 + margin(1, whole)) / 100, \
        profile


def assert_alike(record_one, record_other):
    """Each frame has the same share of what both record, but for the sampling error of either."""
    one, other = (gather(lambda: (record(), {}), 2 * ENOUGH)[0]
                  for record in (record_one, record_other))
    samples = 1 / (1 / one.samples + 1 / other.samples)
    for frame in some(one.frames() | other.frames()):
        shares = one.share(frame), other.share(frame)
        assert abs(shares[0] - shares[1]) <= margin(sum(shares) / 2, samples), \
            f"{frame}: {shares}\n{one}\n\n{other}"
    return one
