"""Reading folded profiles."""
import re
from pathlib import Path

from harness import some

NOT_SAMPLED = "[not sampled]"


def function_of(frame):
    """`heavy` for `heavy (split.lua:5)`."""
    return re.sub(r" \(.*:\d+\)$", "", frame)


def _stacks_taken(said):
    """How many the summary says there were, or are as good as, if there is one."""
    if found := re.search(r"as much as (\d+) equal samples", said):
        return int(found[1])
    if found := re.search(r"luasamp: (\d+) samples, ([\d.]+) s of CPU time, at (\d+) Hz", said):
        return min(int(found[1]), float(found[2]) * int(found[3]))
    found = re.search(r"luasamp: .*, from (\d+) samples", said)
    return found and int(found[1])


def _silent_share(said):
    found = re.search(r"([\d.]+)% not sampled \([\d.]+ s\): in long stretches", said)
    return float(found[1]) / 100 if found else 0


class Profile:
    """Stacks, as tuples of frames from the root, with their counts. A sample that came late counts
    for several, so `samples` tells how many stacks were really taken. CPU time that was not sampled
    is kept apart, in `unsampled`. Of that, `silent` went by in long stretches, as when the
    machine stood still."""

    def __init__(self, stacks, samples_per_count=1, silent=0):
        self.stacks, self.samples_per_count, self.silent = stacks, samples_per_count, silent
        self.total = sum(stacks.values())
        self.unsampled = 0

    @classmethod
    def parse(cls, text, said=""):
        """`said` is luasamp's messages."""
        stacks = {}
        for line in text.split("\n")[:-1]:
            frames, count = line.rsplit(" ", 1)
            stack = tuple(frames.split(";"))
            stacks[stack] = stacks.get(stack, 0) + int(count)
        is_cpu = not re.search(r"(off the CPU|of thread time), from", said)
        profile = cls({stack: count for stack, count in stacks.items()
                       if not is_cpu or stack[-1] != NOT_SAMPLED})
        profile.as_written = stacks
        profile.unsampled = sum(stacks.values()) - profile.total
        profile.said = said
        profile.silent = _silent_share(said) * sum(stacks.values())
        if profile.total and (taken := _stacks_taken(said)):
            profile.samples_per_count = taken / profile.total
        return profile

    @classmethod
    def read(cls, path, said=""):
        return cls.parse(Path(path).read_text(encoding="utf-8"), said)

    @property
    def samples(self):
        return self.total * self.samples_per_count

    def where(self, test):
        return Profile({stack: count for stack, count in self.stacks.items() if test(stack)},
                       self.samples_per_count, self.silent)

    def through(self, *names):
        """The stacks that hold these frames or functions in this order, adjacent or not."""
        def holds(stack):
            rest = iter(stack)
            return all(any(name in (frame, function_of(frame)) for frame in rest)
                       for name in some(names))
        return self.where(holds)

    def share(self, *names):
        """In percent."""
        return 100 * self.through(*names).total / self.total

    def frames(self):
        return {frame for stack in self.stacks for frame in stack}

    def __repr__(self):
        heaviest = sorted(self.stacks.items(), key=lambda item: -item[1])[:12]
        return "\n".join(f"{';'.join(stack)} {count}" for stack, count in heaviest)
