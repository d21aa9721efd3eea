"""Services: in a host with skynet's shape, and in the real one if SKYNET_DIR names a build."""
import os
import re
from pathlib import Path

import pytest

import luas
from harness import some
from needs import needs_perf, needs_skynet
from profiles import Profile
from shares import FAST, assert_at_least, assert_true_shares, seconds_at, truths

NAMES = ["agent", "gate", "logger"]


def server(box, rounds, *words):
    return [box.hosts / "lua/services", box.scripts / "lua/service.lua", rounds, *words]


def in_services(profile):
    return profile.where(lambda stack: len(stack) > 1 and stack[1].startswith("[service "))


def test_services_are_roots_with_their_shares(box):
    def record():
        profile = luas.record(box, *server(box, 250, *NAMES), options=FAST)
        assert_at_least(in_services(profile), profile, 95)
        shares = truths(profile.out)
        return in_services(profile), {
            (f"[service {name}]", "dispatch_message", "[coroutine]", f"handlers.{name}"):
            shares[name] for name in NAMES}
    profile = assert_true_shares(record)
    for name in NAMES:
        assert profile.through(f"handlers.{name}").stacks.keys() <= \
            profile.through(f"[service {name}]").stacks.keys()


def test_a_service_moves_between_workers(box):
    profile = luas.record(box, *server(box, 500, *NAMES),
                          options=["--service", "gate", "--by", "thread,handle"])
    assert {stack[2] for stack in profile.stacks} == {"[service gate]"}
    assert len({stack[1] for stack in profile.stacks}) > 1
    handle, = {stack[3] for stack in profile.stacks}
    assert re.fullmatch(r"\[handle :0000000[123]\]", handle)


@pytest.mark.full
def test_a_thousand_services_come_and_go(box):
    profile = luas.record(box, *server(box, 1000, "brief", "logger"), options=["--by", "handle"])
    brief = profile.through("handlers.brief")
    assert {stack[1] for stack in brief.stacks} == {"[service brief]"}
    assert len({stack[2] for stack in brief.stacks}) > brief.total / 4 > 20
    assert {stack[1] for stack in profile.through("handlers.logger").stacks} == {"[service logger]"}


@pytest.mark.full
def test_daemon_mode_under_a_bare_preload(box):
    box.run_preloaded(*server(box, 500, "daemon", *NAMES),
                      env={"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "daemon.folded"})
    profile = Profile.read(box.dir / "daemon.folded")
    assert profile.through("[service agent]", "handlers.agent").total > 10


def record_example(box, config, rate, seconds):
    """Gives the profile, and the shares that the example printed."""
    skynet, example = Path(os.environ["SKYNET_DIR"]).resolve(), box.examples / "skynet"
    result = box.run_preloaded(skynet / "skynet", example / config, env={
        "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "skynet.folded", "LUASAMP_VERBOSE": 1,
        "LUASAMP_FREQUENCY": rate, "SKYNET_DIR": skynet, "GAME_DIR": example,
        "GAME_SECONDS": seconds})
    log = box.dir / "skynet.folded.log"
    profile = Profile.read(box.dir / "skynet.folded", log.read_text())
    log.unlink()
    return profile, {name: float(share)
                     for name, share in re.findall(r"(\w+) took ([\d.]+)%", result.stdout)}


@needs_skynet
def test_real_skynet(box):
    handlers = {"battle": "handlers.tick", "scene": "handlers.move", "chat": "handlers.say"}

    def record():
        profile, took = record_example(box, "config", FAST[1], 2 * seconds_at(FAST))
        shares = {f"[service {name}]": took[name] for name in handlers}
        return profile.where(lambda stack: stack[1] in shares), shares
    game = assert_true_shares(record)
    for name, handler in some(handlers.items()):
        service = game.through(f"[service {name}]")
        assert_at_least(service.through("[coroutine]", handler), service, 90)


@pytest.mark.full
@needs_skynet
@needs_perf
def test_a_timer_driven_service_on_real_skynet(box):
    """At a rate whose period divides the frame."""
    def record():
        profile, took = record_example(box, "config.world", 1000, 6)
        return (profile.through("[service world]", "serve.simulate"),
                {f"systems.{name}": took[name] for name in ("physics", "broadcast")})
    assert_true_shares(record)
