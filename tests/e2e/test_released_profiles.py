"""Profiles that commit c26e2e2 recorded read back whole."""
import gzip
import re
from collections import Counter

import pytest

import pprofs
from harness import some
from reporting import SAMPLES, report

RELEASED = SAMPLES / "c26e2e2"
TITLES = {"cpu": "CPU", "offcpu": "Off-CPU", "wall": "Wall-clock"}


def released(box, name):
    return box.write(name, (RELEASED / name).read_bytes())


def text_of(box, *words):
    result = report(box, *words)
    assert not result.stderr
    return result.stdout


@pytest.mark.parametrize("mode", TITLES)
def test_folded(box, mode):
    path = released(box, f"{mode}.folded")
    assert text_of(box, "-f", path) == path.read_text()
    assert text_of(box, "--mode", mode, path).startswith(f"{TITLES[mode]} profile: ")


@pytest.mark.parametrize("mode", TITLES)
def test_bt(box, mode):
    path = released(box, f"{mode}.bt")
    assert text_of(box, "--format", "bt", path) == path.read_text()


@pytest.mark.parametrize("mode", TITLES)
def test_pprof_is_written_again_as_it_was(box, mode):
    path = released(box, f"{mode}.pb.gz")
    report(box, "-o", "again.pb.gz", path)
    before, after = (pprofs.decode(file.read_bytes()) for file in (path, box.dir / "again.pb.gz"))
    assert set().union(*(sample.labels for sample in before.samples)) \
        == {"pid", "tid", "thread", "service"}
    assert before.start_ns and before.duration_ns and len(before.comments) == 2
    assert after.samples == before.samples
    for part in ("types", "period_type", "period", "start_ns", "duration_ns", "comments"):
        assert getattr(after, part) == getattr(before, part)
    assert len(gzip.decompress(path.read_bytes())) == after.size


@pytest.mark.parametrize("mode", TITLES)
def test_pprof_is_shown_whole(box, mode):
    path = released(box, f"{mode}.pb.gz")
    saved = pprofs.decode(path.read_bytes())
    expected, shown = Counter(), Counter()
    for sample in some(saved.samples):
        frames = (re.sub(r" \((.*):\d+\)$", rf" (\1:{line})", frame)
                  for frame, line in zip(sample.frames, sample.lines))
        expected[";".join(frames)] += sample.values[0] // (1 if mode == "cpu" else 1000)
    for line in text_of(box, "-f", path).splitlines():
        stack, count = line.rsplit(" ", 1)
        shown[stack] = int(count)
    assert shown == expected
    headline, activity = text_of(box, path).splitlines()[:2]
    assert headline.startswith(f"{TITLES[mode]} profile: ")
    assert headline.endswith(f", over {saved.duration_ns / 1e9:.2f} s")
    assert activity == saved.comments[0] and "%" in activity
