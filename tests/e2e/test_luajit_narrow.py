"""The programs that link LuaJIT, run with TeX's library in its place, which lacks GC64."""
import os
import re
import subprocess

import pytest

import acceptance
import luajits
from harness import BUILD, PATIENCE, REPO

pytestmark = pytest.mark.full


@pytest.fixture(name="narrow")
def fixture_narrow(box):
    """The environment for that."""
    root = luajits.unpacked("texlive-binaries", "luajittex", "bookworm").parents[1]
    (box.dir / "libluajit-5.1.so.2").symlink_to(root / "lib/x86_64-linux-gnu/libtexluajit.so.2")
    return {"LD_LIBRARY_PATH": str(box.dir)}


@pytest.mark.parametrize("unit", ["walk", "patterns", "steps"])
def test_the_walkers_units(narrow, unit):
    program, environment = BUILD / f"unit/luajit_{unit}_test", {**os.environ, **narrow}
    assert narrow["LD_LIBRARY_PATH"] in subprocess.check_output(["ldd", program], env=environment,
                                                                text=True)
    run = subprocess.run([program], cwd=REPO, env=environment, text=True, errors="replace",
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=3 * PATIENCE)
    assert run.returncode == 0 and re.search(r"PASSED +] [1-9]", run.stdout), run.stdout


def test_record_preload_injection_dump_and_heap(box):
    box.run(*acceptance.command(box, box.dir, "lua", luajits.find(box.stage, "luajittex")))
    acceptance.judge(box.dir, "lua")
