"""Real Perl programs, and the examples."""
import os
import signal
import urllib.request

import pytest

import perls
from harness import wait_until
from nginx import free_port
from perls import is_clean, record
from profiles import Profile
from shares import TICK, assert_at_least


def unchanged_and_clean(box, *command):
    profile = record(box, *command, options=["--frames", "all"])
    assert profile.run.stdout == box.run(*command).stdout != ""
    inside = profile.where(perls.is_inside)
    assert inside.total > 50
    assert_at_least(inside.where(perls.is_whole), inside, 99)
    assert_at_least(profile.where(is_clean), profile, 99)
    return profile


@pytest.mark.full
def test_exiftool(box):
    profile = unchanged_and_clean(box, *perls.exiftool(box, 300))
    assert profile.share("Image::ExifTool::ExtractInfo", "Image::ExifTool::PNG::ProcessPNG") > 5


@pytest.mark.full
def test_pod2text(box):
    profile = unchanged_and_clean(box, *perls.pod2text(box, 3000))
    assert profile.share("Pod::Simple::BlackBox::parse_lines") > 50


def test_access_log_example(box):
    profile = record(box, perls.SYSTEM, box.examples / "perl/access_log.pl", 50_000)
    assert profile.run.stdout.startswith("50000 lines")
    for path in (("Log::parse", "CORE::match"), ("Log::anonymise", "Digest::SHA::sha256_hex"),
                 ("Report::as_json", "JSON::PP::encode")):
        assert profile.through("<main>", *path).total, profile


@pytest.mark.full
def test_starman_workers_give_one_profile(box):
    address = f"127.0.0.1:{free_port()}"
    server = box.start(box.luasamp, "record", *TICK, "--by", "pid", "-o", "out.folded",
                       "--", "starman", "--listen", address, "--workers", 2,
                       "--max-requests", 200, "--pid", "pid", box.examples / "perl/app.psgi")

    def get():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{address}/", timeout=60) as reply:
            return reply.read()

    def serves():
        assert server.poll() is None, server.stderr.read()
        try:
            return get()
        except OSError:
            return None
    body = wait_until(serves, "starman")
    assert all(get() == body for _ in range(1500))
    os.kill(int((box.dir / "pid").read_text()), signal.SIGQUIT)
    errors = server.communicate(timeout=60)[1]
    assert server.returncode == 0, errors

    assert [path.name for path in box.dir.iterdir()] == ["out.folded"]
    profile = Profile.read(box.dir / "out.folded", errors)
    serving = profile.through("<main>", "Starman::Server::process_request", "Shop::respond")
    workers = {stack[:2] for stack in serving.stacks}
    assert len(workers) > 2, "workers that replace others are profiled too"
    assert_at_least(profile.where(is_clean), profile, 99)
