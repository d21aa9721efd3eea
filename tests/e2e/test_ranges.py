"""Folders of periods, and --from and --to, on files whose every time is known."""
import gzip
import os
import random
import re

import pytest

import pprofs
from harness import some
from periods import CPU, SECOND, WALL, at, name_of, period, spelled, write_folder
from reporting import report, stacks_of

START = at("2026-03-01T14:05:00Z")


def ticking(start_ns, count, seconds=10):
    """One sample in each second, whose function is named after that second since the start."""
    return [(start_ns + index * seconds * SECOND, seconds,
             [(f"p;s{index * seconds + second}", second + 0.5, 1) for second in range(seconds)])
            for index in range(count)]


def seconds_in(box, *words, **options):
    return sorted(int(leaf[1:]) for _, leaf in stacks_of(box, *words, **options))


@pytest.mark.parametrize("zone, words, first, end", [
    ("UTC", "--from 14:05:08 --to 14:05:23", 8, 23),
    ("UTC", "--from +12.5 --to +15.5", 12, 15),
    ("UTC", "--from 14:06", 60, 80),
    ("UTC", "--to 14:05:02", 0, 2),
    ("UTC", "--to 14:05:04 --from 14:00", 0, 4),
    ("CST-8", "--from 22:05:08 --to 22:05:10", 8, 10),
    ("CST-8", "--from 14:05:08Z --to 2026-03-01T22:05:10", 8, 10),
    ("EST5", "--from 2026-03-01T19:35:08,51+05:30 --to 20260301T140512Z", 9, 12),
    ("UTC", "--from 2026-03-01 --to 2026-03-02", 0, 80)])
def test_each_way_to_say_a_time(box, zone, words, first, end):
    write_folder(box, ticking(START, 8))
    assert seconds_in(box, *words.split(), "log", env={"TZ": zone}) == list(range(first, end))


def test_the_heading_and_margins_are_those_of_the_range(box):
    events = [("p;f" if n % 2 else "p;g", n / 100, 1) for n in range(1000)]
    write_folder(box, [(START + n * 10 * SECOND, 10, events) for n in (0, 1, 3)])
    text = report(box, "--from", "+19.5", "--to", "+30.5", "log", env={"TZ": "CST-8"}).stdout
    assert text.startswith("CPU profile: 100 samples at 100 Hz, over 1.00 s\n"
                           "Range: 2026-03-01 22:05:19.50 to 22:05:30.50 UTC+08:00.\n")
    assert " 50.0% ±9.7 " in text and "assumes" not in text


def test_any_ranges_that_meet_add_up_to_the_whole(box):
    chance = random.Random(1)
    events = [(f"p;f{chance.randrange(9)}", chance.randrange(500) / 100, chance.randint(1, 99999),
               chance.choice([0, chance.randint(2, 500) / 100])) for _ in range(300)]
    write_folder(box, [(START, 10, events, WALL)])
    cuts = [0, *sorted(chance.sample(range(1, 900), 5)), 1000]
    parts = [stacks_of(box, "--from", f"+{low / 100}", "--to", f"+{high / 100}", "log")
             for low, high in zip(cuts, cuts[1:])]
    for stack, total in some(stacks_of(box, "log").items()):
        assert sum(part.get(stack, 0) for part in parts) == total


def test_a_block_is_cut_and_keeps_its_times_through_pprof(box):
    write_folder(box, [(START, 10, [("p;read", 2, 4_000_000, 4)], WALL)])
    report(box, "--from", "+3", "-o", "part.pb.gz", "log")
    assert stacks_of(box, "part.pb.gz") == {("p", "read"): 3_000_000}
    assert stacks_of(box, "--to", "14:05:03.25Z", "part.pb.gz") == {("p", "read"): 250_000}


def test_a_sum_with_gaps_does_not_guess_how_long_it_ran(box):
    write_folder(box, ticking(START, 4)[::3])
    report(box, "-o", "sum.pb.gz", "log")
    text = report(box, "--from", "+5", "--to", "+32", "sum.pb.gz").stdout
    assert text.startswith("CPU profile: 7 samples at 100 Hz\n") and "has gaps" in text


def test_over_midnight_and_several_days(box):
    night = at("2026-03-01T23:59:50Z")
    write_folder(box, ticking(night, 2))
    assert seconds_in(box, "--from", "23:59:58", "--to", "00:00:02", "log") == [8, 9, 10, 11]
    assert seconds_in(box, "--from", "00:00:08", "log") == [18, 19]
    write_folder(box, [(night + days * 86400 * SECOND, 10, [(f"p;day{days}", 1, 1)])
                       for days in (1, 2)] + [(night + 3 * 86400 * SECOND + 600 * SECOND, 1, [])])
    result = report(box, "-f", "--from", "23:59:50", "--to", "23:59:55", "log")
    assert result.stdout == "p;day2 1\n" and "comes more than once" in result.stderr


def test_when_the_clocks_change(box):
    berlin = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    write_folder(box, [(at(f"2026-10-25T0{hour}:30:00Z"), 10, [(f"p;h{hour}", 1, 1)])
                       for hour in (0, 1)])
    result = report(box, "-f", "--from", "02:30", "--to", "02:31", "log", env=berlin)
    assert result.stdout == "p;h1 1\n" and "comes more than once" in result.stderr
    assert "02:30:00.00 UTC+02:00 to 02:30:10.00 UTC+01:00" in report(box, "log", env=berlin).stdout
    assert "the clocks skipped 2026-03-29T02:30" in report(
        box, "--from", "2026-03-29T02:30", "log", env=berlin, status=1).stderr


@pytest.mark.parametrize("words, status, message", [
    ("--from 15:00", 1, "outside the recording, which runs from 2026-03-01 14:05:00.00 to 14:05:4"),
    ("--to 2025-01-01", 1, "outside the recording"),
    ("--from 14:05:09 --to 14:05:01", 1, "--to 14:05:01 is not after --from 14:05:09"),
    ("--from +15 --to +20", 1, "nothing was being recorded in that range"),
    ("--from +1 --to +1.2", 1, "there are no samples in that range of log"),
    ("--from 25:00", 2, "--from takes a time such as"),
    ("--from 2026-02-30T10:00", 2, "--from takes a time such as"),
    ("--from +1 --to 5", 2, "--to takes a time such as")])
def test_a_range_that_gives_nothing_says_why(box, words, status, message):
    write_folder(box, ticking(START, 4)[::3])
    assert message in report(box, *words.split(), "log", status=status).stderr


def test_a_file_is_found_by_its_own_time_and_others_are_not_parsed(box):
    first, second, third = write_folder(box, ticking(START, 3))
    first.rename(first.with_name(name_of(START + 86400 * SECOND)))
    second.write_bytes(gzip.decompress(second.read_bytes()))
    third.write_bytes(third.read_bytes()[:60])
    result = report(box, "-f", "--from", "+9", "--to", "+11", "log")
    assert (result.stdout, result.stderr) == ("p;s10 1\np;s9 1\n", "")


def test_strangers_and_damage_do_not_lose_the_rest(box):
    first, second, third, fourth = write_folder(box, ticking(START, 4))
    second.write_bytes(second.read_bytes()[:-20])
    third.write_bytes(b"")
    for name in (first.name + ".log", ".luasamp-1-2-3.tmp", "README", first.name + ".html"):
        box.write(f"log/{name}", "luasamp: lost 5\n")
    box.write("log/sum.pb.gz", first.read_bytes())
    (box.dir / "log/latest.pb.gz").symlink_to(fourth.name)
    os.mkfifo(box.dir / "log" / name_of(0))
    assert seconds_in(box, "log") == [*range(10), *range(30, 40)]
    result = report(box, "log")
    assert f"{second.name}: the gzip data is cut short; it is left out" in result.stderr
    assert "left out 1 profile whose name" in result.stderr
    assert "over 20.00 s" in result.stdout and "Left out: 1 file that could not" in result.stdout


def test_a_folder_of_two_modes(box):
    write_folder(box, [*ticking(START, 1), (START + 10 * SECOND, 10, [("p;w", 1, 5)], WALL)])
    assert "--mode picks the files of one mode" in report(box, "log", status=1).stderr
    assert stacks_of(box, "--mode", "wall", "log") == {("p", "w"): 5}


def test_files_without_times(box):
    box.write("a.folded", "p;f 1\n")
    assert "a.folded does not say when it was recorded" in report(
        box, "--from", "+1", "a.folded", status=1).stderr
    box.write("old.pb.gz", period(*ticking(START, 1)[0], has_times=False))
    text = report(box, "--from", "+1", "--to", "+2", "old.pb.gz").stdout
    assert "10 samples at 100 Hz, over 10.00 s" in text and "widened to whole files" in text


def test_times_that_another_tool_has_outdated_are_not_believed(box):
    plain = gzip.decompress(period(*ticking(START, 1)[0]))
    box.write("more.pb", plain + pprofs.message((2, pprofs.message((1, 1), (2, 5), (2, 5)))))
    result = report(box, "--to", "+2", "more.pb")
    assert "another tool has changed the samples" in result.stderr and "15 samples" in result.stdout


@pytest.mark.parametrize("output", ["part.folded", "part.pb.gz"])
def test_timestamp_labels_are_times_too(box, output):
    path = box.write("labelled", pprofs.encode(CPU, [
        (f"p;s{n}", [1, 10**7], {"timestamp": (START + n * SECOND, "nanoseconds")})
        for n in range(6)], CPU[1], 10**7))
    report(box, "--from", "+2", "--to", "14:05:04", "-o", output, "-", stdin=path.open())
    assert seconds_in(box, output) == [2, 3]


def test_stalls_and_heap_sizes_are_cut_too(box):
    def stall(second, seconds):
        return f"#stall ended {START + second * SECOND} {seconds * SECOND} 0 0 0;entry e{second}"

    heap = f"heap_size vms=1 peak=9000 start_ms={START // 10**6} points=0:9000,8500:100 of=gate"
    write_folder(box, [(START, 10, [("p;f", 8.5, 1)], CPU, [stall(1, 2), heap]),
                       (START + 10 * SECOND, 10, [], CPU, [stall(9, 3), stall(15, 1)],
                        START + 9 * SECOND)])

    def listed(*words):
        return set(re.findall(r"\be\d+\b", report(box, "--stalls", *words, "log").stdout))
    assert listed() == {"e1", "e9", "e15"}
    assert listed("--from", "+2", "--to", "+9.5") == {"e1", "e9"}
    assert listed("--from", "+14") == {"e15"}
    assert "--stalls` lists" in report(box, "--from", "+14", "log", status=1).stderr
    assert re.search(r"100 B +100 B +100 B", report(box, "--from", "+8.5", "log").stdout)


def test_live_memory_is_not_added_up_over_periods(box):
    (box.dir / "log").mkdir()
    for index in range(3):
        start_ns = START + index * 10 * SECOND
        plain = pprofs.encode([("inuse_space", "bytes")], [("p;f", [100 + index], {})])
        box.write(f"log/{name_of(start_ns)}", plain + pprofs.message((9, start_ns), (10, 10**10)))
    assert stacks_of(box, "--to", "+20", "log") == {("p", "f"): 101}
    assert stacks_of(box, "log") == {("p", "f"): 102}


def test_two_ranges_of_one_folder_are_compared(box):
    write_folder(box, ticking(START, 2))

    def compared(*words, status=0):
        return box.run(box.luasamp, "diff", "-f", *words, status=status)
    assert compared("--from", "+1", "--to", "+2", "--from", spelled(START + 12 * SECOND), "--to",
                    "+13", "log").stdout == "p;s1 1 0\np;s12 0 1\n"
    assert compared("--to", "+1", "--from", "+19", "log").stdout == "p;s0 1 0\np;s19 0 1\n"
    assert compared("--from", "+1", "--to", "+2", "log", "log").stdout == "p;s1 1 1\n"
    assert "give --from and --to twice" in compared("--from", "+1", "log", status=2).stderr
