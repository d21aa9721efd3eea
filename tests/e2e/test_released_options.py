"""The command lines and variables of commit c26e2e2 mean what they meant then."""
import re
import shlex

import pytest

from harness import REPO, some

NO_PROCESS = 99999999
# What completes each command's line, and then fails only for want of a process or a file.
OPERANDS = {"record": ["-p", NO_PROCESS], "inject": [NO_PROCESS], "top": ["-p", NO_PROCESS],
            "latency": ["-p", NO_PROCESS], "report": ["none"], "diff": ["none", "none"]}


def table(name):
    lines = (REPO / "tests/released" / name).read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")] for line in lines
            if line and not line.startswith("#")]


(_, _, DEFAULTS), *OPTIONS = table("options.txt")


def spellings(text):
    """Each abbreviation, with its value apart and joined. The first is the plainest."""
    first, *rest = shlex.split(text)
    start, end = re.fullmatch(r"(.*?)(?:\[(.*)\])?", first).groups("")
    for size in range(len(end), -1, -1):
        name = start + end[:size]
        yield [name, *rest]
        if len(rest) == 1 and re.fullmatch(r"-\w|--[\w-]+", name) and rest[0][:1] != "-":
            yield [name + "=" * name.startswith("--") + rest[0]]


def test_each_option_and_variable_keeps_its_meaning(box):
    cases = [([command, *words], shlex.split(meaning)) for commands, text, meaning in OPTIONS
             for command in commands.split() for words in spellings(text)]
    lines = "".join("\t".join(words) + "\n" for words, _ in [(["record"], None), *cases])
    answers = box.run(box.hosts / "options/meaning", input=lines,
                      env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout.splitlines()
    defaults, *meanings = (answer.rstrip("\t").split("\t") for answer in answers)
    assert defaults == shlex.split(DEFAULTS)
    for (words, expected), meaning in some(zip(cases, meanings, strict=True)):
        assert [part for part in meaning if part not in defaults] == expected, words


@pytest.mark.full
@pytest.mark.parametrize("command", OPERANDS)
def test_each_command_takes_its_options(box, command):
    lines = [next(spellings(text)) for commands, text, meaning in OPTIONS
             if command in commands.split() and not re.search("(pid|command|file|help)=", meaning)]
    for words in some(lines):
        result = box.run(box.luasamp, command, *words, *OPERANDS[command], status=1)
        assert re.search("no such process|none: No such file", result.stderr), words


def test_bad_usage_keeps_its_messages(box):
    for words, message in some(table("refusals.txt")):
        result = box.run(box.luasamp, *shlex.split(words), status=2)
        assert (result.stdout, result.stderr) == ("", f"luasamp: {message}\n"), words
