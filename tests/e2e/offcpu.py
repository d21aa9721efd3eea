"""Profiles of time off the CPU, and what the programs of tests/hosts/offcpu say of themselves."""
import re
from collections import namedtuple

import needs
from profiles import Profile

Naps = namedtuple("Naps", "count late off_cpu asleep")
TIMINGS = ["recorded", "estimated"]


def record(box, *options, timing=None, **how):
    """The profile, with luasamp's messages as `said` and the standard output as `printed`.
    With timing "estimated" perf events are refused; "recorded" skips where the system does that."""
    refusal = [box.hosts / "offcpu/refuse_perf"] if timing == "estimated" else []
    result = box.run(*refusal, box.luasamp, "record", "-o", "off.folded", *options, **how)
    if timing == "recorded" and "estimates: perf events are not allowed" in result.stderr:
        needs.skip("perf")
    profile = Profile.read(box.dir / "off.folded", result.stderr)
    profile.printed = result.stdout
    return profile


def start_ready(box, *command, **how):
    host = box.start(*command, **how)
    assert host.stdout.readline() == "ready\n", host.stderr.read()
    return host


def naps(output):
    """Each account, summed over the processes that printed it."""
    accounts = {}
    for name, *numbers in re.findall(r"^NAPS (\w+) (\d+) (\d+) (\d+) (\d+)$", output, re.M):
        before = accounts.get(name, (0, 0, 0, 0))
        accounts[name] = Naps(*(old + int(new) for old, new in zip(before, numbers)))
    return accounts


def buckets(text):
    """The counts of a histogram by lower bound."""
    return {int(low): int(count)
            for low, count in re.findall(r"(\d+) -> +\d+ \|.*\| (\d+)$", text, re.M)}


def kernel_frames(stack):
    return [frame[:-4] for frame in stack if frame.endswith("_[k]")]
