"""Sample profiles, and short ways to run `luasamp report` on them."""
import re

from harness import REPO
from profiles import Profile

SAMPLES = REPO / "tests/profiles"
GAME = (SAMPLES / "game.folded").read_text()

# Names as a file may hold them, and as every output must show them.
ODD_NAMES = {
    b"</script><script>window.hacked=1</script>": "</script><script>window.hacked=1</script>",
    b"<img src=x onerror=window.hacked=1> (<!--.lua:1)":
        "<img src=x onerror=window.hacked=1> (<!--.lua:1)",
    b"]]>&amp\"'": "]]>&amp\"'",
    b"f (100%s%n.lua:2)": "f (100%s%n.lua:2)",
    b"operator+": "operator+",
    b"\xd6\xd0\xce\xc4 (gbk.lua:3)": r"\xd6\xd0\xce\xc4 (gbk.lua:3)",
    "寻路 (游戏.lua:4)".encode(): "寻路 (游戏.lua:4)",
    b"\x1b[2Jbell\x07": r"\x1b[2Jbell\x07",
    b"back\\slash": "back\\slash",
    b"snlua agent 3": "snlua agent_3",
}
ODD = b"".join(b"odd;%s 10\n" % name for name in ODD_NAMES)


def report(box, *words, **options):
    return box.run(box.luasamp, "report", *words, **options)


def stacks_of(box, *words, **options):
    return Profile.parse(report(box, "-f", *words, **options).stdout).as_written


def convert(box, content, name, *options):
    """Writes folded stacks as file `name`, in the format of its extension."""
    report(box, *options, "-o", name, box.write("converted.in", content))
    return box.dir / name


def table(text):
    """From a report's table: each function's self and total percentage, in the table's order."""
    rows = re.findall(r"^ *([\d.]+)% [^%]* ([\d.]+)% (?:±\S+)? +\d.*?  (.*)$", text, re.M)
    return {name: (float(own), float(total)) for own, total, name in rows}
