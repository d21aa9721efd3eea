"""luasamp diff."""
import collections
import random
import re

import pytest

from periods import period
from reporting import GAME, convert

OLD = "p;parse (a.lua:3) 200\np;render (a.lua:20) 700\np;log (a.lua:40) 80\np;gone 20\n"
NEW = "p;parse (a.lua:3) 1000\np;render (a.lua:20) 850\np;log (a.lua:40) 150\n"


def diff(box, old, new, *words, **options):
    return box.run(box.luasamp, "diff", *words, box.write("old", old), box.write("new", new),
                   **options)


def changes(text):
    """Each function's change of self share, and whether it is put down to chance."""
    rows = re.findall(r"^ *\S+% +\S+% +(\S+) (.) +\S+% +\S+% +\S+ . (.*)$", text, re.M)
    return {name: (float(points), mark == "~") for points, mark, name in rows}


def test_the_largest_change_of_share_comes_first(box):
    assert list(changes(diff(box, OLD, NEW).stdout).items()) == [
        ("parse (a.lua:3)", (30, False)), ("render (a.lua:20)", (-27.5, False)),
        ("gone", (-2, False)), ("log (a.lua:40)", (-0.5, True))]


def test_a_longer_run_of_the_same_program_is_no_change(box):
    text = diff(box, GAME, GAME * 3).stdout
    assert set(changes(text).values()) == {(0, True)} and "as all of them are" in text


def test_chance_is_rarely_called_a_change(box):
    """At three standard errors 1.1 of 400 are expected, and 9 once in a million runs."""
    chance = random.Random(1)

    def draw():
        counts = collections.Counter(chance.choices(range(400), k=40_000))
        return "".join(f"p;f{number} {count}\n" for number, count in counts.items())

    found = changes(diff(box, draw(), draw(), "--top", "0").stdout)
    assert len(found) == 400
    assert sum(not is_chance for _, is_chance in found.values()) < 9


def test_a_function_that_moved_is_the_same_function(box):
    old = "p;[pid 1];f (a.lua:3) 5\np;[pid 1];<anonymous> (a.lua:9) 5\n"
    new = "p;[pid 2];f (a.lua:7) 5\np;[pid 2];<anonymous> (a.lua:13) 5\n"
    assert diff(box, old, new, "-f").stdout == (
        "p;[pid];<anonymous> (a.lua:13) 0 5\np;[pid];<anonymous> (a.lua:9) 5 0\n"
        "p;[pid];f (a.lua:7) 5 5\n")


def test_threads_are_matched_by_name(box):
    old, new = (f"p;[thread {n} io];[handle :0000000{n}];f 5\n" for n in (1, 2))
    assert diff(box, old, new, "-f").stdout == "p;[thread io];[handle];f 5 5\n"


def test_two_functions_of_one_name_stay_apart(box):
    found = changes(diff(box, "p;f (a.lua:3) 5\np;f (a.lua:9) 5\n", "p;f (a.lua:9) 5\n").stdout)
    assert set(found) == {"f (a.lua:3)", "f (a.lua:9)"}


def test_two_columns_are_scaled_to_the_new_total(box):
    diff(box, OLD, NEW, "-o", "out.folded")
    assert (box.dir / "out.folded").read_text() == (
        "p;gone 40 0\np;log (a.lua:40) 160 150\np;parse (a.lua:3) 400 1000\n"
        "p;render (a.lua:20) 1400 850\n")


def test_filters_apply_to_both(box):
    assert set(changes(diff(box, OLD, NEW, "--ignore", "render|gone").stdout)) \
        == {"parse (a.lua:3)", "log (a.lua:40)"}


def test_time_without_a_sample_count_gets_no_verdict(box):
    text = diff(box, OLD, NEW, "--mode", "offcpu").stdout
    assert "~" not in text and "The sampling error is unknown" in text


def test_different_units_are_refused(box):
    cpu, wall = (convert(box, GAME, "a.pb.gz", "--mode", mode).read_bytes()
                 for mode in ("cpu", "wall"))
    assert "cannot compare CPU samples with wall-clock" in diff(box, cpu, wall, status=1).stderr


@pytest.mark.parametrize("words, message", [
    (["third"], "diff takes two files"), (["-o", "a.pb.gz"], "diff writes text, svg, html or")])
def test_bad_usage(box, words, message):
    assert message in diff(box, OLD, NEW, *words, status=2).stderr


def recorded(seconds, **counts):
    return period(10**18, seconds, [(f"p;{name}", 0, 1) for name, count in counts.items()
                                    for _ in range(count)], has_times=False)


def test_the_time_can_rise_while_the_share_falls(box):
    text = diff(box, recorded(100, f=1000, g=1000), recorded(50, f=1000, g=3000)).stdout
    assert changes(text)["f"] == (-25, False)
    assert "Time per second of recording rose from 200.0 ms to 800.0 ms (+300.0%;" in text
    assert "  100.0 ms to  600.0 ms  g\n  100.0 ms to  200.0 ms  f\n" in text


def test_the_absolute_time_gets_no_verdict_that_the_files_cannot_give(box):
    text = diff(box, recorded(10, f=100), recorded(10, f=120)).stdout
    assert "stayed within sampling error" in text and "What rose" not in text
    assert "fell from" in diff(box, recorded(10, f=400), recorded(10, f=100)).stdout
    assert "is not known: the old profile does not say" in diff(box, OLD, recorded(1, f=1)).stdout


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_caller_whose_total_grew_is_among_the_default_rows(box, scale):
    """Its growth is spread over so many callees that, at the small scale, none stands out."""
    def profile(each):
        return "".join(f"p;zealous;f{n} {each * scale}\np;other;g{n} {100 * scale}\n"
                       for n in range(100))
    found = changes(diff(box, profile(20), profile(30)).stdout)
    assert len(found) == 25 and found["zealous"][0] == 0
