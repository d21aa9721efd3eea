"""--malloc: native allocations under the script that caused them."""
import pytest

from memories import INTERVAL, assert_bytes, interpreter, record
from reporting import report

ROUNDS = 5000


def record_native(box, lua, *words, options=("--malloc",), env=None):
    return record(box, interpreter(box, lua), box.scripts / "memory/native.lua", ROUNDS, *words,
                  options=options, env={"LUA_CPATH": f"{box.hosts}/memory/?.so", **(env or {})})


@pytest.mark.parametrize("lua, words, env", [
    ("lua5.4", [], {}), ("luajit2", ["ffi"], {}),
    pytest.param("lua5.4", [], {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}, marks=pytest.mark.full)])
def test_what_is_kept_is_live_until_the_end(box, lua, words, env):
    """Finalizers free the kept blocks as the VM closes."""
    run = record_native(box, lua, *words, env=env)
    for function in ("keep", "drop", "sneak"):
        assert_bytes(run.alloc.through(function, "[malloc]"), 1000 * ROUNDS)
    assert_bytes(run.live.through("keep", "[malloc]"), 1000 * ROUNDS)
    native = run.live.through("[malloc]")  # a trace that was compiled in `drop` is live, too
    assert not native.through("drop").total and native.through("sneak").total < 2 * INTERVAL
    assert run.alloc.through("script_only").total
    assert not run.alloc.through("script_only", "[malloc]").total


def test_without_the_option_only_lua_counts(box):
    profile = record_native(box, "lua5.4", options=()).alloc
    assert profile.total and "[malloc]" not in profile.frames()


def test_perl_comes_with_a_warning(box):
    script = "sub keep { push @kept, 'x' x $_[0] } keep(1000 + $_ % 2) for 1 .. 10000"
    run = record(box, "perl", "-e", script, options=["--malloc"])
    assert run.live.share("main::keep") > 90
    for text in (run.stderr, report(box, "memory.pb.gz").stdout):
        assert "these shares can blame the wrong sub. `luasamp heap PID`" in text
    assert "no Lua VM was seen to run. --malloc" in record(box, "perl", "-e", script).stderr
