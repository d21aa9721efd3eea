"""Taking heap snapshots, and the scripts of tests/scripts/heap."""
import subprocess
from pathlib import Path

from harness import some
from profiles import Profile


def snapshot(box, pid, *options, **how):
    result = box.run(box.luasamp, "heap", "-f", *options, pid, **how)
    return Profile.parse(result.stdout, result.stderr)


def under(profile, *steps):
    """The bytes of the box with these frames or functions right after the root frame."""
    def starts_so(stack):
        return len(stack) > len(steps) and all(
            frame == step or frame.startswith(step + " (")
            for frame, step in some(zip(stack[1:], steps)))
    return profile.where(starts_so).total


def children(pid):
    """Zombies too."""
    return [child for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def forks(pid):
    """The children that have no exit signal, as luasamp's does not."""
    def has_none(child):
        try:
            return Path(f"/proc/{child}/stat").read_text().rpartition(") ")[2].split()[35] == "0"
        except (FileNotFoundError, ProcessLookupError):
            return False
    return list(filter(has_none, children(pid)))


class Script:
    """One that prints figures and then its collector's count, and runs lines of input."""

    def __init__(self, box, *command, name="holders.lua", after=(), **how):
        self.process = box.start(*command, box.scripts / "heap" / name, *after,
                                 stdin=subprocess.PIPE, **how)
        self.pid, self.figures = self.process.pid, {}
        self._read_figures()

    def _read_figures(self):
        name = None
        while name != "count":
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            name, figure = line.split()
            self.figures[name] = float(figure)

    def run(self, line):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        self._read_figures()

    def assert_unharmed(self):
        assert not children(self.pid)
        assert self.process.communicate("") == ("unharmed\n", "")
