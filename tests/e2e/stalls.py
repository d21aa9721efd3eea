"""The text of `luasamp report --stalls`."""
import re
from datetime import datetime, timezone

STATES = {"running": "running", "blocked": "blocked", "waiting for a CPU": "ready"}


def milliseconds(text):
    number, unit = text.split()
    return float(number) * {"ms": 1, "s": 1000}[unit]


def moment(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()


class Stall:
    """Times are in milliseconds. `stacks` has each state's frames, callers first."""

    def __init__(self, text):
        self.text = text
        head, split, *lines = text.splitlines()
        length, self.start, self.place = re.fullmatch(r" *(\S+ m?s)  (\S+)  (.*)", head).groups()
        self.length = milliseconds(length)
        self.began = datetime.fromisoformat(self.start).timestamp()
        self.running, self.blocked, self.ready, *untold = map(
            milliseconds, re.findall(r"[\d.]+ m?s", split))
        self.untold = sum(untold)
        self.stacks = dict.fromkeys(STATES.values(), [])
        for line in lines:
            if found := re.fullmatch(rf" {{12}}({'|'.join(STATES)})( in|, but .*)", line):
                frames = self.stacks[STATES[found[1]]] = []
            else:
                frames.append(line[23:].strip().split(" (")[0])

    def __repr__(self):
        return self.text


def parse(text):
    return [Stall(part) for part in text.split("\n\n") if re.match(r" *[\d.]+ m?s  20", part)]


def listed(box, *arguments):
    return parse(box.run(box.luasamp, "report", "--stalls", "--top", 0, *arguments).stdout)


def through(stalls, state, function):
    """The one stall that has the function in that state."""
    found = [stall for stall in stalls if function in stall.stacks[state]]
    assert len(found) == 1, stalls
    return found[0]
