"""Recorded samples keep the time at which they were taken."""
import gzip

import pytest

import pprofs
from harness import some, wait_until
from needs import HAS_PERF
from periods import SECOND, STEP, TIMES, spelled
from profiles import Profile
from pyroscope import Pyroscope
from reporting import report
from viewers import pprof_top


def record(box, options, *phases, prefix=(), env=None):
    """When each phase began and ended."""
    (box.dir / "log").mkdir()
    (box.dir / "log").chmod(0o777)
    printed = box.run_preloaded(*prefix, *options, "lua5.4", box.scripts / "phases.lua", *phases,
                                env=env).stdout
    return {name: (int(began), int(ended))
            for name, began, ended in map(str.split, printed.splitlines())}


def command(box, *options):
    return [box.luasamp, "record", "--no-children", "-o", "log/p.pb.gz", *options, "--"]


def between(box, began, ended, *words, source="log"):
    return Profile.parse(report(box, "-f", "--from", spelled(began), "--to", spelled(ended),
                                *words, source).stdout)


def assert_placed(box, moments, *words, source="log"):
    """All of each phase lies between its moments, give or take the rounding."""
    whole = Profile.parse(report(box, "-f", *words, source).stdout)
    for name, (began, ended) in some(moments.items()):
        part = between(box, began - STEP, ended + 2 * STEP, *words, source=source)
        assert part.through(f"phases.{name}").total == whole.through(f"phases.{name}").total > 0


def test_under_a_bare_preload(box):
    assert_placed(box, record(box, [], "first", "second", env={
        "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "log/p.pb.gz", "LUASAMP_EVERY": 0.25}))


@pytest.mark.full
def test_the_sidecar_s_lingering_is_not_counted(box):
    """It waits a second for programs that may yet start."""
    box.run_preloaded("lua5.4", box.scripts / "phases.lua", "first", env={
        "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "p.pb.gz", "LUASAMP_EVERY": 0.4})
    profiles = [pprofs.decode(path.read_bytes()) for path in sorted(box.dir.glob("p-*.pb.gz"))]
    assert profiles[0].duration_ns > 0 == profiles[-1].duration_ns


@pytest.mark.full
def test_each_mode_of_one_file_has_its_own_times(box):
    moments = record(box, command(box, "--mode", "cpu,alloc,live"), "first", "second")
    report(box, "--mode", "alloc", "-o", "again.pb.gz", "log")
    for mode in ("cpu", "alloc", "alloc_objects"):
        assert_placed(box, moments, "--mode", mode)
        assert_placed(box, moments, "--mode", mode, source="again.pb.gz")
    report(box, "--to", spelled(moments["second"][0]), "-o", "first.pb.gz", "log")
    allocated = Profile.parse(report(box, "-f", "--mode", "alloc", "first.pb.gz").stdout)
    assert allocated.through("phases.first").total > allocated.through("phases.second").total == 0


@pytest.mark.full(but=["offcpu-recorded-block"])
@pytest.mark.parametrize("mode, timing, phase", [
    ("offcpu", "recorded", "block"), ("offcpu", "estimated", "long_block"),
    ("wall", "recorded", "long_block")])
def test_a_block_falls_where_it_happened(box, mode, timing, phase):
    prefix = [box.hosts / "offcpu/refuse_perf"] if timing == "estimated" else []
    began, ended = record(box, command(box, "--mode", mode, "--every", "1.5"), "first", phase,
                          "second", prefix=prefix)[phase]
    whole = Profile.parse(report(box, "-f", "log").stdout).through(f"phases.{phase}").total
    middle = (began + ended) // 2
    inside = between(box, began, ended + STEP).through(f"phases.{phase}").total
    tenth = between(box, middle, middle + SECOND // 10).through(f"phases.{phase}").total
    # An estimate knows of a block only from the first poll that finds it.
    assert inside > (0.95 if timing == "recorded" and HAS_PERF else 0.5) * whole > 100_000
    assert 50_000 < tenth < 130_000


@pytest.mark.full
def test_time_that_was_not_sampled_falls_within_its_process_s_life(box):
    script = ("lua5.4 -e 'while os.clock() < 0.2 do end'; sleep 1; date +%s%N; "
              "env -i lua5.4 -e 'while not io.open[[stop]] do end' & "
              "lua5.4 -e 'while os.clock() < 0.5 do end'; touch started; wait")
    process = box.start(box.luasamp, "record", "-o", "p.pb.gz", "--", "sh", "-c", script)
    began = int(process.stdout.readline())
    wait_until((box.dir / "started").exists, "the program to run")
    wait_until(lambda: (box.dir / "p.pb.gz").exists(), "the first write")
    early = box.write("early.pb.gz", (box.dir / "p.pb.gz").read_bytes())
    box.write("stop", "")
    whole = Profile.parse(report(box, "-f", early).stdout).unsampled
    late = between(box, began - 2 * STEP, began + 100 * SECOND, source=early).unsampled
    first_half = between(box, began, began + 4 * SECOND, source=early).unsampled
    assert late >= whole - 10 > 20 and 0.2 * late < first_half < 0.8 * late


@pytest.mark.full
def test_a_clock_that_is_set_back_between_periods(box):
    process = box.start(box.luasamp, "record", "--every", "0.1", "-o", "p.pb.gz", "--", "lua5.4",
                        box.scripts / "until_stop.lua",
                        env={"LD_PRELOAD": box.hosts / "clock/set_clock.so"})

    def written():
        return [pprofs.decode(path.read_bytes()) for path in box.dir.glob("p-*.pb.gz")]
    wait_until(lambda: sum(each.total for each in written()) > 10, "samples")
    border = min(each.start_ns for each in written()) - 1800 * SECOND
    box.write("set_back", "")
    wait_until(lambda: sum(each.total for each in written() if each.start_ns < border) > 10, "more")
    box.write("stop", "")
    process.wait()
    for words, is_before in (("--to", True), ("--from", False)):
        total = sum(each.total for each in written() if (each.start_ns < border) == is_before)
        assert report(box, words, spelled(border), ".").stdout.startswith(f"CPU profile: {total} ")


def test_other_readers_see_a_plain_profile(box):
    with Pyroscope() as server:
        record(box, command(box, "--every", "100", "--push", server.url), "first")
    path, = (box.dir / "log").iterdir()
    profile, (pushed,) = pprofs.decode(path.read_bytes()), server.profiles
    assert TIMES in pprofs.fields(gzip.decompress(path.read_bytes()))
    assert len(pushed.samples) <= len(profile.samples) < profile.total == pushed.total
    assert pushed.size < profile.size
    assert f"Total samples = {profile.total} " in pprof_top(path, "-sample_index=samples")[0]


@pytest.mark.full
def test_a_long_recording_rounds_its_times_and_says_so(box):
    """Allocations in a thousand functions stand in for hours of CPU samples."""
    script = """local made = {}
        for n = 1, 1000 do made[n] = load("return {}", "=f" .. n) end
        repeat for n = 1, 1000 do made[n]() end until io.open("stop")"""
    process = box.start(box.luasamp, "record", "--mode", "alloc", "--alloc-interval", "1K",
                        "--frames", "script", "-o", "p.pb.gz", "--", "lua5.4", "-e", script)
    wait_until(lambda: (box.dir / "p.pb.gz").exists() and
               "Times are rounded to " in report(box, "p.pb.gz").stdout, "the bound")
    box.write("stop", "")
    assert "rounded further; record with --every" in process.communicate()[1]
    assert "widened to the steps" in report(box, "--from", "+1", "--to", "+2", "p.pb.gz").stdout
