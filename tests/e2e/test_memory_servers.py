"""The examples' leaks, each named by one command; and what memory profiles must not harm."""
import os
import re
import shutil
from pathlib import Path

import pytest

from attaching import attach
from harness import PATIENCE
from memories import read, record, work
from needs import needs_skynet
from nginx import Nginx
from shares import assert_at_least

LIMITED = """local skynet = require "skynet"
require "skynet.manager"
skynet.memlimit(4 << 20)
skynet.start(function()
  local kept = {}
  local ok, why = pcall(function() for i = 1, 1e6 do kept[i] = { i } end end)
  local count = #kept
  kept = nil
  collectgarbage()
  print("LIMIT", ok, why, count)
  skynet.abort()
end)
"""


def skynet(folder, seconds=1):
    home = Path(os.environ["SKYNET_DIR"]).resolve()
    return home / "skynet", {"SKYNET_DIR": home, "GAME_DIR": folder, "GAME_SECONDS": seconds}


@needs_skynet
def test_the_leak_in_skynet(box):
    program, env = skynet(box.examples / "skynet")
    run = record(box, program, box.examples / "skynet/config.lobby", env=env, interval=4096)
    lobby = run.live.through("[service lobby]")
    assert_at_least(lobby.through("remember"), lobby, 70)
    assert run.alloc.share("render_room") > 5 * run.alloc.share("remember")
    assert re.search(r"Lua heap of\n.* 1  service lobby\n", run.stderr)
    assert "service chat\n" in run.stderr and "service snlua" not in run.stderr


@needs_skynet
def test_skynet_s_memory_limit_holds(box):
    shutil.copy(box.examples / "skynet/config", box.dir)
    box.write("game.lua", LIMITED)
    program, env = skynet(box.dir)
    plain, profiled = (re.search(r"LIMIT\tfalse\tnot enough memory\t(\d+)", run.stdout)[1]
                       for run in (box.run(program, "config", env=env),
                                   record(box, program, "config", env=env)))
    assert int(profiled) == pytest.approx(int(plain), rel=0.01)


@pytest.mark.parametrize("way", ["attached", pytest.param("preloaded", marks=pytest.mark.full)])
def test_the_leak_in_nginx(box, way):
    variables = {"LD_PRELOAD": box.library, "LUASAMP_MODE": "live", "LUASAMP_ALLOC_INTERVAL": "16K",
                 "LUASAMP_OUTPUT": "attached.folded"}
    with Nginx(box) as server:
        server.start(env=variables if way == "preloaded" else {})
        with server.loaded("/login"):
            if way == "attached":
                attach(box, server.master, "--mode", "live", "--alloc-interval", "16K",
                       "--max", 10000)
            else:
                server.let_workers_run(1)
        server.stop()
    box.run_preloaded("true")
    live = read(box, "live", "attached.folded", 16384)
    assert_at_least(live.through("gateway.login"), live, 95)
    if way == "preloaded":
        assert_at_least(live.through("open_session"), live, 90)


@pytest.mark.full(but=["lua5.4-5"])
@pytest.mark.parametrize("lua, times", [("lua5.4", 5), ("lua5.4", 500), ("luajit2", 500)])
def test_attaching_again_and_again_harms_nothing(box, lua, times):
    host = box.start(*work(box, lua, "endless", 2000))
    assert host.stdout.readline() == "ready\n"
    for turn in range(times):
        options = ["--mode", ("live", "cpu,alloc")[turn % 2], *["--malloc"] * (turn % 5 == 4)]
        box.run(box.luasamp, "record", "-q", "-p", host.pid, *options, "--alloc-interval", "4K",
                "-t", 0.02, "-o", "turn.pb.gz")
    assert attach(box, host.pid, "--mode", "alloc", "--max", 20).share("cases.endless") > 90
    box.write("stop", "")
    assert host.communicate(timeout=PATIENCE) == ("BYTES 0\n", "") and host.returncode == 0
