"""--keep, and what a sidecar that is killed leaves behind."""
import os
import random
import shutil
import signal
import time
import zlib

import pytest

import pprofs
from harness import some, wait_until
from reporting import report


def preloaded(box, output, keep, **env):
    (box.dir / "stop").unlink(missing_ok=True)
    return box.start("lua5.4", box.scripts / "until_stop.lua", env={
        "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": output, "LUASAMP_EVERY": 0.1,
        "LUASAMP_KEEP": keep, **env})


def finish(box, process):
    box.write("stop", "")
    assert process.wait() == 0
    wait_until(lambda: not box.sidecars(), "the sidecar to end")


def let_write(box, count, pattern="p-*"):
    """Waits for so many new files, whether or not they stay."""
    old, seen = set(box.dir.glob(pattern)), set()
    wait_until(lambda: seen.update(box.dir.glob(pattern)) or len(seen - old) >= count, "periods")


def run(box, count, *arguments, **env):
    process = preloaded(box, *arguments, **env)
    let_write(box, count)
    finish(box, process)
    return sorted(box.dir.glob("p-*"))


def on_disk(paths):
    return sum(max(path.stat().st_size, path.stat().st_blocks * 512) for path in paths)


@pytest.mark.full
@pytest.mark.parametrize("extension", ["pb.gz", "folded"])
def test_a_size_holds_across_restarts(box, extension):
    output = f"p-%p-%t.{extension}"
    earlier = run(box, 3, output, "1G", LUASAMP_VERBOSE=1)
    assert [path for path in earlier if path.suffix == ".log"]
    process = preloaded(box, output, "16K")
    wait_until(lambda: not set(earlier) & set(box.dir.iterdir()), "the earlier run's files to go")
    finish(box, process)
    assert 8 << 10 < on_disk(box.dir.glob("p-*")) <= 16 << 10


def test_only_its_own_files_go(box):
    edited, renamed, linked, replaced, plain, *_ = run(box, 5, "p-%t.pb.gz", "1d")
    copy = shutil.copy2(plain, box.dir / "p-20200101T000000.000Z.pb.gz")
    edited.write_bytes(edited.read_bytes())
    renamed = renamed.rename(box.dir / "p-20200101T000001.000Z.pb.gz")
    linked.symlink_to(linked.rename(box.dir / "saved"))
    os.replace(shutil.copy2(replaced, box.dir / "new"), replaced)
    known = set(box.dir.glob("p-*"))
    of_other_output = set(run(box, 1, "p-%p%t.pb.gz", "1d")) - known
    stranger = box.write("p-20200101T000002.000Z.pb.gz", "")
    os.utime(stranger, (1, 1))
    spared = {copy, edited, renamed, linked, replaced, stranger, *some(of_other_output)}
    left = set(run(box, 2, "p-%t.pb.gz", "1B"))
    assert len(left - spared) == 1 and spared < left and plain not in left
    assert (box.dir / "saved").exists()


@pytest.mark.full
def test_an_age(box):
    process = preloaded(box, "p-%t.pb.gz", "0.5s,1G")
    let_write(box, 1)
    first = min(box.dir.glob("p-*"))
    wait_until(lambda: not first.exists(), "the first period to go")
    finish(box, process)
    times = [path.stat().st_mtime for path in box.dir.glob("p-*")]
    assert max(times) - min(times) <= 0.5


@pytest.mark.full
def test_what_a_killed_writer_left_goes_too(box):
    def left_by(owner, age):
        start = f".luasamp-{age}-ff"
        path = box.write(f"{start}-{zlib.crc32(owner + bytes(1) + start.encode()):08x}.tmp", "x")
        os.utime(path, (time.time() - age,) * 2)
        return path
    left_by(b"p-%t.pb.gz", 100)
    spared = {left_by(b"p-%t.pb.gz", -600), left_by(b"other-%t.pb.gz", 100)}
    run(box, 1, "p-%t.pb.gz", "1d")
    assert set(box.dir.glob(".*")) == spared


@pytest.mark.full
def test_a_sidecar_killed_at_any_moment_loses_one_period(box):
    chance = random.Random(1)
    for _ in range(5):
        process = preloaded(box, "p-%p-%t.pb.gz", "1d")
        let_write(box, 2)
        time.sleep(chance.uniform(0, 0.1))
        before = set(box.dir.glob("p-*"))
        os.kill(*box.sidecars(), signal.SIGKILL)
        finish(box, process)
        assert before <= set(box.dir.glob("p-*"))
    total = sum(pprofs.decode(path.read_bytes()).total for path in box.dir.glob("p-*.pb.gz"))
    result = report(box, ".")
    assert result.stdout.startswith(f"CPU profile: {total} samples") and not result.stderr
    assert len(run(box, 1, "p-%p-%t.pb.gz", "1B")) == 1


@pytest.mark.full
def test_the_log_stays_short(box):
    process = preloaded(box, "p-%t.pb.gz", "1d", LUASAMP_VERBOSE=1)
    let_write(box, 1)
    log = box.write(min(box.dir.glob("p-*")).name + ".log", "luasamp: an old line\n" * 20000)
    log.chmod(0o666)
    finish(box, process)
    text = log.read_text()
    assert text.startswith("luasamp: earlier lines were dropped, to keep this log short\nluasamp: ")
    assert len(text) < 140_000 and " samples" in text


@pytest.mark.parametrize("words, status, message", [
    ("--every 1 --keep 500m", 2, "could be minutes or megabytes; write 500min or 500M"),
    ("--every 1 --keep 10", 2, "--keep needs an age such as"),
    ("--every 1 --keep 0d", 2, "--keep needs an age such as"),
    ("--keep 1d", 2, "it goes with --every SECONDS"),
    ("--every 1 --keep 1d -o -", 1, "- is not a file"),
    ("--every 1 --keep 1d -o %p/a.pb.gz", 1, "put %p in the file's name")])
def test_bad_usage(box, words, status, message):
    result = box.run(box.luasamp, "record", *words.split(), "--", "true", status=status)
    assert message in result.stderr
