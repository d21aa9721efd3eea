"""What the option table gives every command: help, variables, and the files that are installed."""
import os
import re
import subprocess

import pytest

from harness import BUILD, REPO, some


def meaning(box, *words):
    return box.run(box.hosts / "options/meaning", input="\t".join(words) + "\n",
                   env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout.strip().split("\t")


@pytest.mark.parametrize("words, expected", [
    (["top", "--where", "thread=a,b", "--service", "gate", "--where=pid="],
     ["where=thread=a,b", "where=pid=", "where=service=gate"]),
    (["sidecar", "LUASAMP_WHERE=thread=a,pid=7"], ["where=thread=a", "where=pid=7"]),
    (["latency", "--by", "service,pid", "--by", "tid"], ["by=pid", "by=tid", "by=service"]),
    (["diff", "--by", "route", "--where", "route=a=b"], ["by=route", "where=route=a=b"]),
])
def test_labels_may_be_listed_and_repeated(box, words, expected):
    assert [part for part in meaning(box, *words) if re.match("by=|where=", part)] == expected


@pytest.mark.parametrize("words, message", [
    (["--where", "service"], "--where takes KEY=VALUE"),
    (["--by", "pid,"], "--by takes keys of labels"),
    (["--signal", "USR1"], "--signal needs one of PROF, URG; not 'USR1'"),
])
def test_a_bad_value_is_named(box, words, message):
    assert message in box.run(box.luasamp, "record", *words, "true", status=2).stderr


@pytest.mark.parametrize("words", [["inject", "--", "7", "5"], ["record", "-p", "7", "--", "5"]])
def test_a_process_and_seconds_may_follow_two_dashes(box, words):
    assert {"pid=7", "duration_ns=5000000000"} <= set(meaning(box, *words))


@pytest.mark.parametrize("command", "record top latency jit dump heap doctor report diff".split())
def test_help_fits_and_lists_each_option_once(box, command):
    text = box.run(box.luasamp, command, "--help").stdout
    names = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M)
    assert text.startswith(f"Usage: luasamp {command} ") and "{" not in text
    assert max(map(len, text.splitlines())) <= 100
    assert "--help" in names and len(set(names)) == len(names)


def test_the_manual_page_names_the_commands_of_an_option_and_its_variable():
    page = (BUILD / "share/man/man1/luasamp.1").read_text()
    assert ".It Fl D , Fl -max-depth Ar N\n.Pq Cm record , Cm top , Cm dump , Cm latency\n" in page
    assert ".It Ev LUASAMP_MAX_DEPTH\n" in page and "LUASAMP_DISTR" not in page
    assert "cpu, offcpu (time blocked)" in page and not re.search("@[A-Z]|{", page)


@pytest.mark.full
def test_what_is_installed_is_uninstalled(tmp_path):
    def make(target):
        subprocess.run(["make", "-s", "-C", REPO, target, f"BUILD={os.path.relpath(BUILD, REPO)}",
                        f"DESTDIR={tmp_path}", "PREFIX=/usr"], check=True,
                       env={"PATH": os.environ["PATH"]})
        return [path for path in tmp_path.rglob("*") if not path.is_dir()]

    files = make("install")
    for path in some(files):
        assert path.stat().st_size
    assert {str(path.relative_to(tmp_path / "usr")) for path in files} >= {
        "share/man/man1/luasamp.1", "share/man/man1/luasamp-inject.1",
        "share/bash-completion/completions/luasamp",
        "share/bash-completion/completions/luasamp-inject", "share/zsh/site-functions/_luasamp"}
    assert make("uninstall") == []
