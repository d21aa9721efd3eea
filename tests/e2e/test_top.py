"""luasamp top, in tmux and through a pipe."""
import re
import shlex
import signal

import pytest

from attaching import assert_unharmed
from harness import PATIENCE, wait_until
from outside import start_situation


class Terminal:
    """A tmux server of its own, with one window."""

    def __init__(self, box):
        self.box = box

    def tmux(self, *words, **options):
        return self.box.run("tmux", "-u", "-S", self.box.dir / "tmux", "-f", "/dev/null", *words,
                            **options).stdout

    def top(self, *arguments, prefix=""):
        """The shell outlives Ctrl-C, and reports the status and any change of terminal modes."""
        command = shlex.join(str(word) for word in (self.box.luasamp, "top", *arguments))
        script = (f'trap : INT; modes=$(stty -g); {prefix} {command}; status=$?; '
                  '[ "$modes" = "$(stty -g)" ] && echo "ended with $status"; read line')
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "sh", "-c", script)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern):
        """The screen, once it matches."""
        text = ""

        def matches():
            nonlocal text
            text = self.tmux("capture-pane", "-p")
            return re.search(pattern, text, re.M)
        try:
            wait_until(matches, pattern)
        except AssertionError:
            pytest.fail(f"no {pattern} on this screen:\n{text}")
        return text


@pytest.fixture
def terminal(box):
    opened = Terminal(box)
    yield opened
    opened.tmux("kill-server", status=None)


def rows(text):
    """Each as its two shares and the rest."""
    return [(float(first), float(second), rest.strip())
            for first, second, rest in re.findall(r"^ *([\d.]+)% +([\d.]+)%  (.*)$", text, re.M)]


def is_falling(values):
    return len(values) > 1 and values == sorted(values, reverse=True)


def test_sorts_the_functions_of_a_command(box, terminal):
    terminal.top("--every", 0.2, "--", "lua5.4", box.scripts / "split.lua", "loops", 600)
    terminal.wait_for("in the last")
    terminal.press("a")
    terminal.wait_for(r"[2-9]\d\d samples in all")
    terminal.press("p")
    table = rows(terminal.wait_for(r"\(paused\)(.|\n)*p go"))
    assert table[0][2].startswith("heavy (") and is_falling([row[0] for row in table])
    terminal.press("t")
    table = rows(terminal.wait_for(r"\*Total(.|\n)*<main>"))
    assert table[0][1] > 90 and is_falling([row[1] for row in table])
    terminal.press("r")
    assert not rows(terminal.wait_for(r"Collecting samples.*\n(\n)*q "))
    terminal.press("q")
    assert "Function" not in terminal.wait_for("^ended with 0$")


@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_goes_into_a_thread_of_an_attached_process(box, terminal, engine):
    host = start_situation(box, "workers")
    terminal.top("--every", 0.2, "--engine", engine, "-p", host.pid)
    terminal.wait_for("grind$")
    terminal.wait_for("polish$")
    terminal.press("p", "h")
    threads = rows(terminal.wait_for(r"Thread +Hottest(.|\n)*Enter its"))
    tid, name = threads[1][2].split()[:2]
    assert {row[2].split()[1] for row in threads} == {"grinder", "polisher"}
    terminal.press("Down", "Enter")
    functions = {row[2] for row in rows(terminal.wait_for(f", thread {tid}(.|\n)*s self"))}
    assert functions & {"grind", "polish"} == {name.removesuffix("er")}
    terminal.press("Escape")
    terminal.wait_for("Thread +Hottest")
    terminal.press("v")
    terminal.wait_for("No skynet service")
    terminal.press("C-c" if engine == "ptrace" else "q")
    terminal.wait_for("^ended with 0$")
    assert_unharmed(host)


def test_fits_odd_names_into_a_small_window(box, terminal):
    box.write("odd.lua", 'load("while true do end", "@\\27[2J" .. ("漢"):rep(12) .. ".lua")()')
    terminal.top("--every", 0.2, "--", "lua5.4", "odd.lua")
    terminal.wait_for(r"(?i)<main> \(\\x1b\[2J漢{12}\.lua:0\)$")
    terminal.tmux("resize-window", "-x", 40, "-y", 6)
    terminal.wait_for(r"\A.*\n.*\n.*Function\n.*2J漢+\n.*\nq .*\n\Z")
    terminal.tmux("resize-window", "-x", 2, "-y", 1)
    terminal.tmux("resize-window", "-x", 100, "-y", 24)
    terminal.wait_for(r"漢{12}\.lua")
    terminal.press("q")
    terminal.wait_for("ended with 0$")


def test_shows_the_commands_output_after_the_table(box, terminal):
    terminal.top("--every", 0.2, "--", "sh", "-c",
                 "echo to out; echo to err >&2; until [ -e go ]; do sleep 0.05; done; exit 3")
    assert not re.search("^to ", terminal.wait_for("samples? in the last"), re.M)
    box.write("go", "")
    terminal.wait_for("^to out\nto err\n(.*\n)*ended with 3$")


def test_a_refusal_stays_on_the_screen(box, terminal):
    terminal.top("-p", 2 ** 22 + 1)
    terminal.wait_for("no such process(.|\n)*^ended with 1$")


def test_a_dumb_terminal_gets_plain_text(box, terminal):
    host = start_situation(box, "workers")
    terminal.top("--every", 0.2, "--max", 20, "-p", host.pid, prefix="TERM=dumb")
    terminal.wait_for("Hottest function(.|\n)*^ended with 0$")


def test_prints_each_period_through_a_pipe(box):
    result = box.run(box.luasamp, "top", "--every", 0.25, "-l", 2, "--", "lua5.4",
                     box.scripts / "split.lua", "loops", 1.5)
    tables = result.stdout.split("Function\n")[1:]
    assert len(tables) >= 6 and "\033" not in result.stdout and "TRUTH" in result.stdout
    # A period with time that was not sampled has a table of threads too.
    assert max(len(rows(table.partition("*Share")[0])) for table in tables) == 2
    assert any(row[2].startswith("heavy (") for row in rows(result.stdout))
    # Each sample is in one period: 1.5 s of CPU time at 99 Hz, and one round of the script.
    assert 140 <= sum(map(int, re.findall(r"(\d+) samples? in", result.stdout))) <= 170
    assert not list(box.dir.iterdir())


def test_ends_when_its_reader_does(box):
    host = start_situation(box, "workers")
    top = box.start(box.luasamp, "top", "--every", 0.1, "-p", host.pid)
    assert top.stdout.readline()
    top.stdout.close()
    assert top.wait(PATIENCE) in (0, -signal.SIGPIPE)
    assert_unharmed(host)


@pytest.mark.parametrize("words, message", [([], "-p"), (["-o", "x.svg", "-p", "7"], "no file")])
def test_bad_usage(box, words, message):
    assert message in box.run(box.luasamp, "top", *words, status=2).stderr
