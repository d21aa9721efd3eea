"""--by, --where and --frames on saved profiles."""
import re

import pytest

import pprofs
from harness import some
from reporting import SAMPLES, convert, report, stacks_of, table

TYPES = [("samples", "count")]
MIXED = ("p;[service a];main;[coroutine];f (a.lua:1);string.rep;memcpy;sys_write_[k] 5\n"
         "p;[service a];main;[coroutine];f (a.lua:1);[gc];free 3\n"
         "p;[unwind failed];idle 2\np;[not sampled] 1\n")


def routes(box, name, home, cart):
    return box.write(name, pprofs.encode(TYPES, [
        ("f", [home], {"route": "home", "pid": "7"}),
        ("f;g", [cart], {"route": "cart", "pid": "8"}), ("h", [100], {"pid": "8"})]))


@pytest.fixture
def site(box):
    return routes(box, "site", 600, 300)


def released(box, name):
    return box.write(name, (SAMPLES / "c26e2e2" / name).read_bytes())


def test_any_label_becomes_a_root_frame(box, site):
    assert report(box, "-f", "--by", "route", "--by", "pid", site).stdout \
        == "[pid 7];[route home];f 600\n[pid 8];[route cart];f;g 300\n[pid 8];h 100\n"


def test_the_table_lists_the_values_above_the_functions(box, site):
    assert list(table(report(box, "--by", "route", "--top", "2", site).stdout).items()) == [
        ("[route home]", (0, 60)), ("[route cart]", (0, 30)), ("f", (60, 90)), ("g", (30, 30))]


def test_other_root_frames_get_no_row(box):
    path = box.write("both", "p;[pid 7];[service a];f 3\np;[pid 7];[service b];f 1\n")
    assert list(table(report(box, "--by", "service", path).stdout)) \
        == ["[service a]", "[service b]", "f"]


def test_frames_go_where_record_puts_them_and_only_once(box):
    def roots(*words):
        return {re.sub(r"\d+", "N", ";".join(stack[:4]))
                for stack in some(stacks_of(box, "--service", "gate", *words))}

    expected = {"services;[pid N];[thread N services];[service gate]"}
    assert roots(released(box, "cpu.folded")) == expected
    for name in ("cpu.pb.gz", "cpu.folded"):
        assert roots("--by", "service,thread,pid", released(box, name)) == expected


@pytest.mark.parametrize("conditions, total", [
    (["route=home"], 600), (["pid=8"], 400), (["pid=8", "route=cart"], 300), (["route="], 100)])
def test_where_on_labels_and_on_root_frames(box, site, conditions, total):
    report(box, "--by", "pid,route", "-o", "site.folded", site)
    words = [word for condition in conditions for word in ("--where", condition)]
    for path in (site, "site.folded"):
        assert f"\nFiltered: {total / 10}% of 1000 samples.\n" in report(box, *words, path).stdout


def test_a_thread_s_frame_tells_its_id_and_its_name(box):
    path = box.write("threads", "p;[thread 12 main loop];f 5\np;[thread 13];g 2\n")
    assert report(box, "-f", "--where", "tid=13", path).stdout == "p;[thread 13];g 2\n"
    assert sum(stacks_of(box, "--where", "thread=main loop", path).values()) == 5


@pytest.mark.parametrize("words", [["--by", "uri"], ["--where", "uri=/"]])
def test_a_missing_label_is_named_beside_those_that_there_are(box, site, words):
    assert "has the label 'uri'; the labels there are pid, route\n" \
        in report(box, *words, site, status=1).stderr
    assert "there are no labels. Such a file keeps that label only as a root frame" \
        in report(box, *words, box.write("bare", "p;[tail call];f 1\n"), status=1).stderr


def test_a_missing_value_is_named_beside_those_that_there_are(box, site):
    assert "the values of route are home, cart\n" \
        in report(box, "--where", "route=hom", site, status=1).stderr
    many = box.write("many", "".join(f"p;[pid {pid}];f 1\n" for pid in range(1, 501)))
    assert "11, 12 and 488 more\n" in report(box, "--where", "pid=0", many, status=1).stderr


def test_a_sum_says_which_file_lacks_the_label(box, site):
    box.write("bare", "p;f 1000\n")
    result = report(box, "-f", "--where", "route=home", site, "bare")
    assert result.stdout == "f 600\n" and "no sample in bare has the label" in result.stderr


def test_diff(box, site):
    def diff(*words):
        return box.run(box.luasamp, "diff", *words, site, routes(box, "new", 300, 600)).stdout

    assert re.search(r"60\.0% +30\.0% +-30\.0 +\[route home\]\n", diff("--by", "route"))
    assert "[pid 7];f 600 300\n" in diff("-f", "--by", "pid")
    assert diff("-f", "--where", "pid=8") == "f;g 525 600\nh 175 100\n"


@pytest.mark.parametrize("name", ["a.folded", "a.pb.gz"])
def test_frames(box, name):
    path = convert(box, MIXED, name)
    script, native = (report(box, "-f", "--frames", kind, path) for kind in ("script", "native"))
    assert script.stdout == (
        "p 2\np;[not sampled] 1\np;[service a];[coroutine];f (a.lua:1);[gc] 3\n"
        "p;[service a];[coroutine];f (a.lua:1);string.rep;sys_write_[k] 5\n")
    assert native.stdout == (
        "p;[not sampled] 1\np;[service a];main;free 3\n"
        "p;[service a];main;memcpy;sys_write_[k] 5\np;[unwind failed];idle 2\n")
    assert "`record --frames script` keeps them" in script.stderr
    assert "`record --frames native` keeps them" in native.stderr
    everything = report(box, "-f", "--frames", "all", path)
    assert everything.stdout == report(box, "-f", path).stdout
    assert "cannot bring back" in everything.stderr
    assert stacks_of(box, "--frames", "script", "--focus", "^free", path) \
        == {("p", "[service a]", "[coroutine]", "f (a.lua:1)", "[gc]"): 3}
    assert "memcpy" not in box.run(box.luasamp, "diff", "--frames", "script", path, path).stdout


def test_script_frames_of_a_profile_without_any(box, site):
    assert "no Lua or Perl frame" in report(box, "--frames", "script", site, status=1).stderr
