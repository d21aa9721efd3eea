"""What report, diff and latency advise works when it is followed."""
import gzip
import re
import struct
import subprocess

import pytest

import gos
from harness import PATIENCE
from profiles import Profile
from reporting import GAME, convert, report, table
from test_latency import host_command

STRAY = {
    "folded": ("a;b 1\nSegmentation fault\na;c 2\na;d x\n\na;e 1,5\na;f 4\na;g\n",
               "a;b 1\na;c 2\na;f 4\n", "4 malformed lines, the first at line 2"),
    "folded, first": ("a;cut\na;b 1\n", "a;b 1\n", "1 malformed line, the first at line 1"),
    "bt": ("f\na\n\t3\ng\na\n\t4x\nh\na\n\t5\ni\n", "a;f 3\na;h 5\n",
           "4 malformed lines, the first at line 6"),
}


def advised(pattern, text):
    found = re.search(pattern, text)
    assert found, text
    return found[1].split()


@pytest.mark.parametrize("case", STRAY)
def test_malformed_lines_are_skipped_and_counted_on_request(box, case):
    content, kept, count = STRAY[case]
    box.write("bad", content)
    option = advised(r"; (--\S+) skips", report(box, "bad", status=1).stderr)
    result = report(box, *option, "-f", "bad")
    assert (result.stdout, result.stderr) == (kept, f"luasamp: bad: skipped {count}\n")
    assert box.run(box.luasamp, "diff", *option, "bad", "bad").stderr == 2 * result.stderr


def test_skipping_does_not_make_a_profile_of_what_is_none(box):
    said = report(box, "--skip-malformed", box.write("bad", "a;b\nc;d\n"), status=1).stderr
    assert "bad:1: no stack with a count" in said


@pytest.mark.parametrize("words", ["<5Q", ">5Q", "<5I", ">5I"])
def test_a_file_of_gperftools_is_named(box, words):
    path = box.write("cpu.prof", struct.pack(words, 0, 3, 0, 10000, 0))
    assert "this is a CPU profile of gperftools" in report(box, path, status=1).stderr


@pytest.mark.full
def test_the_conversion_of_a_file_of_gperftools(box):
    program = box.hosts / "latency/lua5.4"
    ran = box.run(*host_command(box, "lua5.4", "needle"),
                  env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof",
                       "CPUPROFILE_FREQUENCY": 1000})
    taken = int(re.search(r"interrupts/evictions/bytes = (\d+)", ran.stderr)[1])
    words = advised("`go tool pprof (.*)`", report(box, "cpu.prof", status=1).stderr)
    places = {"PROGRAM": program, "FILE": "cpu.prof"}
    subprocess.run(["go", "tool", "pprof", *(places.get(word, word) for word in words)],
                   cwd=box.dir, env=gos.ENVIRONMENT, capture_output=True, check=True)
    profile = Profile.parse(report(box, "-f", "NEW.pb.gz").stdout)
    assert profile.total == taken and profile.through("host_pcall").total


def test_all_rows(box):
    many = box.write("many", "".join(f"p;f{number} 1\n" for number in range(40)))
    for command in (["report", many], ["diff", many, many]):
        option = advised("more; (.*) shows all", box.run(box.luasamp, *command).stdout)
        text = box.run(box.luasamp, *command, *option).stdout
        assert len(re.findall(r" f\d+$", text, re.M)) == 40


def test_unnamed_code(box):
    game = box.write("game", GAME)
    words = advised("`(.*)` lists it", report(box, game).stdout)
    assert "[lua5.4+0x1c2d0]" in table(box.run(box.luasamp, *words, game).stdout)


def test_the_unit_of_a_folded_file(box):
    files = convert(box, GAME, "off.pb.gz", "--mode", "offcpu"), box.write("game", GAME)
    option = advised(r"; (--\S+) says", report(box, *files).stderr)
    result = report(box, *option, "offcpu", *files)
    assert result.stdout.startswith("Off-CPU profile: 2.0 ms") and not result.stderr


@pytest.mark.full
def test_a_recording_that_needs_no_guess(box):
    option, name = advised("A recording made with (.*) needs",
                           report(box, box.write("game", GAME)).stdout)
    box.run(box.luasamp, "record", option, name, "--max", 5, "--", "lua5.4",
            box.scripts / "split.lua", "loops", 0.2)
    assert "assumes" not in report(box, name).stdout


@pytest.mark.full
def test_a_file_that_unpacks_to_too_much(box):
    member = gzip.compress((b"#" + b" " * 1022 + b"\n") * (16 << 10))
    path = box.write("big", member * 65 + gzip.compress(b"a;b 1\n"))
    (tool,) = advised(r"unpack it with (\w+)", report(box, path, status=1).stderr)
    assert report(box, "-f", "-", stdin=box.start(tool, path).stdout).stdout == "a;b 1\n"


@pytest.mark.full
def test_record_where_latency_has_no_hook(box):
    command = "--", "lua5.4", box.scripts / "split.lua", "loops", 0.2
    words = advised("`luasamp (.*?)`", box.run(box.luasamp, "latency", *command, status=1).stderr)
    assert "heavy (" in box.run(box.luasamp, *words, "-f", *command).stdout


@pytest.mark.full
def test_dump_where_latency_sees_no_call(box):
    host = box.start(*host_command(box, "lua5.4", "hanging"), stdin=subprocess.PIPE)
    assert host.stdout.readline() == "hanging\n"
    agent = box.start(box.luasamp, "latency", "-t", 0.2, "-p", host.pid)
    words = advised("`luasamp (.*?) PID`", agent.communicate(timeout=PATIENCE)[1])
    assert "hang (" in box.run(box.luasamp, *words, host.pid).stdout
