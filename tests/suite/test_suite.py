"""The suite's own machinery: its judges can fail, and its closing lines tell what it left out."""
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from profiles import Profile
from shares import (ENOUGH, WIDEST, assert_alike, assert_at_least, assert_shares, gather, margin,
                    truths)

TESTS = Path(__file__).parents[1]


def split(first, second, said=""):
    return Profile.parse(f"p;first {first}\np;second {second}\n", said)


def test_a_workload_that_prints_no_split_is_no_truth():
    assert truths("TRUTH a 25\nTRUTH b 75.0\n") == {"a": 25, "b": 75}
    with pytest.raises(AssertionError, match="no split"):
        truths("lua: cannot open split.lua\n")


def test_a_bias_of_more_than_the_widest_tolerance_fails():
    assert margin(50, ENOUGH) <= WIDEST
    assert_shares(split(3100, 2900), {"first": 50})
    with pytest.raises(AssertionError, match="53.3%, not 50.0"):
        assert_shares(split(3200, 2800), {"first": 50})
    with pytest.raises(AssertionError, match="first|second"):
        assert_alike(lambda: split(6000, 6000), lambda: split(6400, 5600))


@pytest.mark.parametrize("profile", [
    split(250, 250), split(3000, 3000, "luasamp: 6000 samples, 1.20 s of CPU time, at 250 Hz")])
def test_few_samples_are_not_judged_however_much_they_weigh(profile):
    with pytest.raises(AssertionError, match="too few"):
        assert_shares(profile, {"first": 50})


def test_runs_are_added_up_until_there_are_enough_samples():
    runs = iter([(split(1000, 1000), {"first": 50}), (split(1000, 3000), {"first": 20})])
    profile, shares = gather(lambda: next(runs))
    assert (profile.samples, profile.through("first").total, shares) == (6000, 2000, {"first": 30})


def test_a_run_with_heavy_samples_makes_the_sum_less_certain():
    uneven = split(3000, 3000, "as much as 600 equal samples")
    runs = iter([(uneven, {})] + [(split(3000, 3000), {})] * 9)
    profile, _ = gather(lambda: next(runs))
    assert (profile.total, round(profile.samples)) == (24000, round(24000**2 / (60000 + 18000)))


def test_a_wide_margin_does_not_excuse_a_missing_stack():
    with pytest.raises(AssertionError, match="no such stack"):
        assert_at_least(split(1, 1).through("third"), split(1, 1), 50)


def run_suite(folder, source):
    (folder / "test_a.py").write_text("import pytest, needs\n" + source)
    return subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-c", TESTS / "pytest.ini", "--rootdir", folder,
         "-p", "tiers", "-p", "turns", "-p", "closing", "-n", "1", "-m", "not full", folder],
        env={**os.environ, "PYTHONPATH": f"{TESTS}/suite:{TESTS}/e2e", "SKYNET_DIR": ""},
        capture_output=True, text=True).stdout


def test_the_closing_lines_say_what_was_not_tested(tmp_path):
    said = run_suite(tmp_path, """
@pytest.mark.full(but=["2"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_cases(number): assert number == 2
def test_lacking(): needs.skip("speedscope")
@needs.needs_skynet
def test_skynet(): assert False
@pytest.mark.xfail(reason="It is wrong.")
def test_fault(): assert False
""")
    assert re.search(r"known faults =+\n +1 test +It is wrong.\n=+ NOT TESTED =+\n"
                     r" +1 test +Real skynet.*SKYNET_DIR.*install npm.\n +2 tests .*make test-full"
                     r".*\n1 passed, 2 skipped, 1 xfailed in [^\n]*\n$", said, re.S), said


def test_a_quick_case_that_does_not_exist_is_an_error(tmp_path):
    assert "test_cases has no case 4" in run_suite(tmp_path, """
@pytest.mark.full(but=["4"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_cases(number): assert number
""")
