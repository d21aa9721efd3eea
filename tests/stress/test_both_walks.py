"""A sample that reuses the last one is what a whole walk would give."""
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from checked import Tally, fill_checking_stage
from test_soak import HIGHEST_RATE, SETTLED_SECONDS, soak

from harness import Box, some
from needs import needs_skynet
from nginx import Nginx

RELOADERS = {"lua5.1": ["lua5.1"], "lua5.2": ["lua5.2"], "lua5.3": ["lua5.3"], "lua5.4": ["lua5.4"],
             "luajit": ["luajit"], "luajit-off": ["luajit", "-joff"], "perl": ["perl"]}


@pytest.fixture(scope="module")
def checking(stage):
    root = Path(tempfile.mkdtemp(prefix="luasamp-test-"))
    fill_checking_stage(root, stage)
    yield root
    shutil.rmtree(root)


@pytest.fixture
def box(checking):
    with closing(Box(checking)) as sandbox:
        yield sandbox


def record(box, command, *options, env=None):
    """Until enough walks have joined script frames. ptrace takes far fewer samples."""
    tally = Tally(box)
    for _ in range(20):
        run = box.run(box.luasamp, "record", "-F", HIGHEST_RATE, *options, "-o", "out.folded", "--",
                      *command, env={**tally.env, **(env or {})})
        tally.said = run.stderr
        if tally.read().script_joins >= (10 if "ptrace" in options else 100):
            return tally
    raise AssertionError(f"too few joins: {tally}")


def reloader(box, runtime):
    script = "reload.pl" if runtime == "perl" else "reload.lua"
    return [*RELOADERS[runtime], box.scripts / "soak" / script, 0.7]


@pytest.mark.full(but=["lua5.4", "luajit-off", "perl"])
@pytest.mark.parametrize("runtime", RELOADERS)
def test_code_that_is_reloaded_in_place(box, runtime):
    tally = record(box, reloader(box, runtime))
    assert tally.differences == 0, tally.said


@pytest.mark.full
@pytest.mark.parametrize("runtime", ["lua5.1", "lua5.4", "luajit-off", "perl"])
@pytest.mark.parametrize("options", ["--engine ptrace", "--frames all", "--frames script",
                                     "--max-depth 24", "--mode cpu,alloc"])
def test_with_other_options(box, runtime, options):
    words = options.split() + ["--format", "pprof"]
    tally = record(box, reloader(box, runtime), *words)
    assert tally.differences == 0, tally.said


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("runtime", ["lua5.4", "luajit-off", "perl"])
def test_the_check_fires_when_nothing_is_verified(box, runtime):
    tally = record(box, reloader(box, runtime), env={"CHECKED_BLINDLY": 1})
    assert tally.differences > 0 and "the walks differ in" in tally.said


@pytest.mark.full
def test_nginx(box):
    tally = Tally(box)
    with Nginx(box) as server:
        server.start(env={**tally.env, "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "out.folded",
                          "LUASAMP_FREQUENCY": HIGHEST_RATE, "LUASAMP_BY": "uri"})
        server.work(cpu_seconds=2)
        server.reload()
        server.work(cpu_seconds=1)
        server.stop()
    assert tally.read().differences == 0 and tally.script_joins > 20, tally


def test_services_that_move_between_threads(box):
    """Their VMs are laid out alike, and the one that a thread has left runs on in another."""
    tally = record(box, [box.hosts / "lua/services", box.scripts / "lua/service.lua", 100,
                         "agent", "gate", "logger"])
    assert tally.differences == 0, tally.said


@pytest.mark.full
@needs_skynet
def test_skynet(box):
    folder, example = Path(os.environ["SKYNET_DIR"]).resolve(), box.examples / "skynet"
    tally = record(box, [folder / "skynet", example / "config"],
                   env={"SKYNET_DIR": folder, "GAME_DIR": example, "GAME_SECONDS": 2})
    assert tally.differences == 0, tally.said


@pytest.mark.full
@pytest.mark.alone
def test_the_soak(checking):
    tallies = []

    def env_of(box):
        tallies.append(Tally(box))
        return tallies[-1].env
    soak(checking, float(os.environ.get("SOAK_SECONDS", SETTLED_SECONDS)) / 10, env_of)
    for tally in some(tallies):
        print(tally.read())
        assert tally.differences == 0 and tally.script_joins > tally.walks / 10 > 0, tally
