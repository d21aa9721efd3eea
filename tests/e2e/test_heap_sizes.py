"""Heap sizes and collections in recordings of time."""
import re
import subprocess

import pytest

import gos
import pprofs
from harness import some
from reporting import report

# Holds 24 MB, and says when each of its collections ended. The collector does not run by itself.
GROWER = """collectgarbage("stop")
local kept = {}
local function work(seconds) local stop = os.clock() + seconds while os.clock() < stop do
    for _ = 1, 1e5 do end end end
work(0.2)
for i = 1, 24 do kept[i] = string.rep(string.char(64 + i), 2 ^ 20) end
for _ = 1, %d do collectgarbage() collectgarbage("stop") work(0.2) end
print(collectgarbage("count") * 1024)"""


def series_of(path):
    """By name: the points' bytes, and the times of collections."""
    found = {}
    for comment in pprofs.decode(path.read_bytes()).comments:
        if match := re.fullmatch(r"#?heap_size .* points=(\S+) of=(.*)", comment):
            found[match[2]] = [int(point.split(":")[1]) for point in match[1].split(",")], []
        elif match := re.fullmatch(r"#collections start_ms=\d+ times=(\S+) of=(.*)", comment):
            found[match[2]][1].extend(map(int, match[1].split(",")))
    return found


@pytest.mark.full(but=["lua5.3"])
@pytest.mark.parametrize("lua", ["lua5.1", "lua5.3", "lua5.4", "luajit"])
def test_a_cpu_recording_has_them_and_keeps_quiet(box, lua):
    run = box.run(box.luasamp, "record", "-o", "p.pb.gz", "--", lua, "-e", GROWER % 4)
    (name, (sizes, collections)), = series_of(box.dir / "p.pb.gz").items()
    assert re.fullmatch(rf"{lua}, pid \d+", name) and 1 <= len(collections) <= 5
    assert sizes[0] < 1e6 and sizes[-2] == pytest.approx(float(run.stdout), rel=0.01)
    assert re.search(rf"Lua heap of\n.* MB +1  {name}\n", run.stderr)
    assert "heap" not in report(box, "p.pb.gz").stdout.lower()


@pytest.mark.full
def test_go_tool_pprof_does_not_show_them(box):
    run = box.run(box.luasamp, "record", "--mode", "wall", "-o", "p.pb.gz", "--", "lua5.4", "-e",
                  (GROWER % 2).replace("2 ^ 20", "99"))
    assert series_of(box.dir / "p.pb.gz") and "Lua heap of" not in run.stderr
    top = subprocess.run(["go", "tool", "pprof", "-top", box.dir / "p.pb.gz"], check=True,
                         capture_output=True, text=True, env=gos.ENVIRONMENT).stdout
    assert "work" in top and "heap_size" not in top and "collections" not in top


@pytest.mark.full
def test_a_memory_profile_keeps_its_comment_and_gains_collections(box):
    box.run(box.luasamp, "record", "--mode", "alloc", "-o", "p.pb.gz", "--", "lua5.3", "-e",
            "local kept, stop = {}, os.clock() + 1 while os.clock() < stop do kept[1] = {} end")
    (_, collections), = series_of(box.dir / "p.pb.gz").values()
    comments = pprofs.decode((box.dir / "p.pb.gz").read_bytes()).comments
    assert collections and any(text.startswith("heap_size vms=1 ") for text in some(comments))


@pytest.mark.full
def test_a_period_of_a_thousand_services_stays_small(box):
    box.run_preloaded(box.hosts / "lua/services", box.scripts / "lua/service.lua", 1000, "brief",
                      "logger", env={"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "p.pb.gz"})
    found = series_of(box.dir / "p.pb.gz")
    assert len(found) == 12 and not (box.dir / "p.pb.gz.log").exists()
    assert sum(bool(re.fullmatch(r"service \w+ :[0-9a-f]{8}", name)) for name in found) >= 11
