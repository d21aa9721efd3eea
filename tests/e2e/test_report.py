"""luasamp report: the table, merging, filters, source, and the files it writes."""
import os
import stat

import pytest

import pprofs
from harness import some
from profiles import Profile
from reporting import GAME, ODD, ODD_NAMES, convert, report, stacks_of, table

PATHFIND = "pathfind (game/ai.lua:12)"


@pytest.fixture
def game(box):
    return box.write("game.folded", GAME)


def test_the_table_counts_recursion_once_and_charges_unnamed_code_to_its_caller(box, game):
    text = report(box, game).stdout
    rows = table(text)
    assert list(rows)[:2] == [PATHFIND, "memcpy"]
    assert (rows[PATHFIND], rows["memcpy"], rows["lua_resume"]) == ((50, 55), (32, 32), (0, 80))
    assert " 50.0% ±3.1 " in text  # 1.96 * sqrt(0.5 * 0.5 / 1000)
    assert "[lua5.4+0x1c2d0]" not in rows
    rows = table(report(box, "--unnamed", game).stdout)
    assert (rows[PATHFIND], rows["[lua5.4+0x1c2d0]"]) == ((40, 55), (10, 10))


def test_sort_and_top(box, game):
    text = report(box, "--sort", "total", "--top", "2", game).stdout
    assert list(table(text)) == ["lua_resume", "tick (game/main.lua:30)"]
    assert "... and 9 more" in text


def test_time_has_units_and_no_made_up_error(box, game):
    text = report(box, "--mode", "offcpu", game).stdout
    assert text.startswith("Off-CPU profile: 1.0 ms\n") and "500 us" in text and "±" not in text


def test_names_reach_the_terminal_as_text(box):
    text = report(box, box.write("odd", ODD)).stdout
    assert set(table(text)) == set(ODD_NAMES.values())


def test_files_of_every_format_add_up(box, game):
    bt = box.write("a.bt", "write\ngame\n\t5\n")
    expected = {stack: 2 * count for stack, count in Profile.parse(GAME).stacks.items()}
    assert stacks_of(box, game, convert(box, GAME, "a.pb.gz"), bt) \
        == {**expected, ("game", "write"): 5}


def test_samples_at_two_rates_are_added_as_time(box):
    files = [box.write(f"{hertz}.pb", pprofs.single(10, hertz=hertz)) for hertz in (100, 500)]
    for order in (files, files[::-1]):
        assert report(box, *order).stdout.startswith("CPU profile: 60 samples at 500 Hz")


def test_samples_are_not_added_to_microseconds(box, game):
    cpu = convert(box, GAME, "cpu.pb.gz", "--mode", "cpu")
    off = convert(box, GAME, "off.pb.gz", "--mode", "offcpu")
    assert "off.pb.gz: cannot add off-CPU microseconds to CPU samples" \
        in report(box, cpu, off, status=1).stderr
    assert "cannot add" in report(box, "--mode", "cpu", game, off, status=1).stderr
    assert "adding counts of no stated unit to off-CPU" in report(box, off, game).stderr


@pytest.mark.parametrize("words, total", [
    (["--focus", "pathfind"], 550),
    (["--focus", PATHFIND], 550),
    (["--focus", "^(memcpy|write)$"], 400),
    (["--focus", "[gc]"], 50),
    (["--focus", "lua_resume", "--focus", "memcpy"], 200),
    (["--ignore", "memcpy", "--ignore", "_[k]"], 600),
    (["--service", "gate"], 280),
    (["--service", "gate", "--ignore", r"json\.lua"], 80),
    (["--limit", "2"], 600),
])
def test_filters(box, game, words, total):
    kept = stacks_of(box, *words, game)
    assert sum(kept.values()) == total
    assert kept.items() <= Profile.parse(GAME).stacks.items()


def test_a_filter_says_what_it_left(box, game):
    assert "Filtered: 28.0% of 1000 samples." in report(box, "--service", "gate", game).stdout
    assert "the filters leave no stack" in report(box, "--service", "gat", game, status=1).stderr


def test_bt_is_leaf_first_and_heaviest_first(box):
    folded = "p;f (a.lua:3);[lua5.4+0x1c2d0] 2\np;My::sub (My.pm:1);operator+;100% 7\n"
    path = convert(box, folded, "a.bt")
    assert path.read_text() \
        == "100\\x25\noperator\\x2b\nMy::sub\np\n\t7\n[lua5.4@0x1c2d0]\n@a.lua:3\np\n\t2\n"
    assert report(box, "-f", path).stdout \
        == "p;@a.lua:3;[lua5.4+0x1c2d0] 2\np;My::sub;operator+;100% 7\n"


def test_source(box):
    (box.dir / "lib").mkdir()
    box.write("lib/a.lua", "".join(f"line {n}\x1b\r\n" for n in range(1, 21)))
    lines = box.write("lines", "p;f (/srv/lib/a.lua:3);string.rep 60\n"
                               "p;f (/srv/lib/a.lua:4);g (/srv/lib/a.lua:15) 40\n")
    shown = report(box, "--source-root", box.dir, lines).stdout.splitlines()
    assert r" 60.0%  60.0%      3  line 3\x1b" in shown
    assert r"  0.0%  40.0%      4  line 4\x1b" in shown
    assert r" 40.0%  40.0%     15  line 15\x1b" in shown
    assert not any("line 9" in line for line in some(shown))
    missing = report(box, "--source", lines).stdout
    assert "/srv/lib/a.lua (No such file or directory; --source-root" in missing
    assert " 60.0%  60.0%      3\n" in missing


def test_source_opens_no_pipe(box):
    os.mkfifo(box.dir / "a.lua")
    assert "not a regular file" in report(box, "--source", "-", input="p;f (a.lua:1) 1\n").stdout


@pytest.mark.parametrize("words, message", [
    ([], "no file to read"),
    (["--format", "png", "a"], "unknown format 'png'; the formats are folded, svg, html"),
    (["--focus", "(", "a"], "'(' is not a regular expression"),
    (["--top", "-1", "a"], "--top takes a whole number"),
    (["--source", "-o", "a.svg", "a"], "--source writes only text"),
    (["--colour", "a"], "unknown option --colour"),
    (["a", "-o"], "-o needs a value"),
])
def test_bad_usage(box, words, message):
    assert message in report(box, *words, status=2).stderr


def test_a_failed_write_is_reported(box, game):
    assert "cannot write no/a.svg: No such" in report(box, "-o", "no/a.svg", game, status=1).stderr
    assert "No space left" in report(box, "-o", "/dev/full", game, status=1).stderr


def test_a_file_can_replace_its_own_input_and_is_never_world_writable(box):
    path = box.dir / "a.folded"
    report(box, "-o", path, "-", input=GAME, umask=0)
    report(box, "-o", path, path, path, umask=0)
    assert Profile.read(path).total == 2000
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    assert list(box.dir.iterdir()) == [path]
