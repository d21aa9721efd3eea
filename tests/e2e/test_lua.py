"""PUC Lua: shares, the order of frames, names and lines, in every release and way of linking."""
import re
import shutil
from pathlib import Path

import pytest

import luas
from harness import some
from profiles import Profile, function_of
from shares import (FAST, TIMER_ALONE, assert_at_least, assert_nearly_all, assert_true_shares,
                    seconds_at, truths)

every_lua = pytest.mark.parametrize("name", luas.DEBIAN + luas.CONDA)

CHAINS = {
    "sort": ["table.sort", "compare", "spin"],
    "gsub": ["string.gsub", "replace", "spin"],
    "metamethod": ["index", "spin"],
    "tail": ["[tail call]", "tail_callee", "spin"],
    "nested": ["coroutine.wrap function", "[coroutine]", "outer", "coroutine.resume", "[coroutine]",
               "inner", "spin"],
    "yielded": ["coroutine.resume", "[coroutine]", "protected", "pcall", "after_yield", "spin"],
    "finalizer": ["collectgarbage", "[gc]", "finalize", "spin"],
}


def whole(profile):
    return profile.where(lambda stack: "[unwind failed]" not in stack)


def assert_chain(profile, case, chain, percent=90):
    part = profile.through(f"cases.{case}")
    assert part.total > 30, profile
    assert_at_least(part.through("<main>", f"cases.{case}", *chain), part, percent)


@pytest.mark.full(but=["coroutine"])
@pytest.mark.parametrize("case, rate", [
    *(pytest.param(case, FAST, id=case) for case in "loops calls gsub sort coroutine".split()),
    pytest.param("gsub", TIMER_ALONE, id="gsub-tick")])
def test_shares_match_the_truth(box, case, rate):
    def record():
        profile = luas.record(box, "lua5.4", box.scripts / "split.lua", case, seconds_at(rate),
                              options=rate)
        return profile, truths(profile.out)
    profile = assert_true_shares(record)
    assert_at_least(whole(profile).through("__libc_start_main", "<main>"), profile, 99)


@pytest.mark.full(but=["lua5.1", "lua5.2", "lua5.3", "lua5.4"])
@every_lua
def test_frames_are_in_true_order(box, name):
    cases = [case for case in CHAINS if name != "lua5.1" or case not in ("yielded", "finalizer")]
    profile = luas.shapes(box, luas.find(name), *cases)
    for case in some(cases):
        assert_chain(profile, case, CHAINS[case])
    assert not profile.through("tail_caller", "tail_callee").total
    assert "native frames only" not in profile.said


@pytest.mark.full(but=["lua5.4"])
@every_lua
def test_stacks_survive_growth_errors_and_collection(box, name):
    profile = luas.shapes(box, luas.find(name), "churn", "garbage", "hook", seconds=0.6)
    assert_at_least(whole(profile).through("<main>"), profile, 98)
    assert profile.through("cases.garbage").share("[gc]") > 10
    assert_chain(profile, "hook", ["spin"])
    callers = {"grow": {"grow", "fail", "<anonymous>"}, "fail": {"pcall"}, "error": {"fail"}}
    calls = set()
    for stack in whole(profile).stacks:
        script = [function_of(frame) for frame in stack
                  if "shapes.lua" in frame or frame in ("pcall", "error")]
        calls.update(zip(script, script[1:]))
    assert {("grow", "grow"), ("fail", "grow"), ("pcall", "fail")} <= calls
    for caller, callee in some(calls):
        assert caller in callers.get(callee, {caller}), profile.through(caller, callee)


@pytest.mark.full(but=["lua5.4"])
@every_lua
def test_lines_are_right_in_an_arithmetic_loop(box, name):
    profile = luas.shapes(box, luas.find(name), "lines", seconds=1, options=["--lines"])
    light, heavy = (profile.through(f"<main> (loop:{line})").total for line in (3, 4))
    # The lines' work is 1:4, but a CPU does not spread its time evenly over instructions.
    assert heavy > 2 * light > 0 and light + heavy > 0.7 * profile.total, profile


def test_a_deep_stack_keeps_root_and_leaf(box):
    profile = luas.shapes(box, "lua5.4", "deep", seconds=0.5, options=["-D", 40])
    cut = profile.through("[truncated]")
    assert cut.total > 0.8 * profile.total and cut.through("[truncated]", "spin").total
    assert_at_least(cut.through("<main>", "cases.deep", "recurse", "[truncated]"), cut, 99)
    in_script = cut.where(lambda stack: "shapes.lua" in stack[-1])  # no inlined C comes on top
    assert {len(stack) for stack in in_script.stacks} == {41}  # and the process's name


def test_freed_chunks_leave_no_names_behind(box):
    profile = luas.shapes(box, "lua5.4", "chunks", seconds=1)
    named = [re.fullmatch(r"f(\d+) \(chunk(\d+):1\)", frame) for frame in profile.frames()]
    assert sum(1 for match in named if match) > 50
    assert all(match[1] == match[2] for match in some(filter(None, named)))


def test_odd_chunk_names_stay_text(box):
    frames = luas.shapes(box, "lua5.4", "odd_names").frames()
    assert {r"<main> (a:b\x0ac:0)", "<main> (%s<i>&.lua:0)", r"<main> (\xd6\xd0\xce\xc4:0)",
            '<main> ([string "first line..."]:0)'} <= frames


def host(box, linking):
    folder = box.hosts / "lua"
    return [folder / "loader", folder / "embed.so"] if linking == "late" else [folder / linking]


@pytest.mark.full(but=["stripped", "cxx"])
@pytest.mark.parametrize("linking", [
    "static", "stripped", "unindexed", "dynamic", "late", "cxx", "static-cxx", "hidden"])
def test_embedded_lua(box, linking):
    profile = luas.shapes(box, host(box, linking), "through_c", "other_thread", "trampolines",
                          "blind", "nested")
    native = (lambda *names: []) if linking == "stripped" else (lambda *names: list(names))
    assert_chain(profile, "through_c", ["host.call_back", *native("native_between"), "called_back",
                                        "host.spin", *native("native_spin", "inlined_spin")])
    assert_chain(profile, "other_thread", ["host.call_on_thread", "inner", "spin"])
    assert_chain(profile, "nested", CHAINS["nested"])
    assert profile.through("host.long").total > profile.through("host.short").total > 0
    # Without unwind tables the states come from the hooks, or from a scan of the stack.
    assert_chain(profile, "blind", ["[coroutine]", "blinded", "host.spin_blind"])
    assert profile.through("[unwind failed]", "host.spin_blind").total > 30


def test_an_unknown_release_gets_native_frames_and_one_warning(box):
    stock = Path(shutil.which("lua5.4")).read_bytes()
    future = box.write("lua", stock.replace(b"$LuaVersion: Lua 5.4", b"$LuaVersion: Lua 5.9"))
    future.chmod(0o755)
    profile = luas.shapes(box, future, "sort")
    assert len(re.findall(r"Lua 5\.9\.\d in \S+ gets native frames only", profile.said)) == 1
    assert profile.through("lua_pcallk").total > 50
    assert not [frame for frame in profile.frames() if ".lua" in frame]


SPIN = "local x = 0 while os.clock() < 0.3 do for i = 1, 1e5 do x = x + i end end"


@pytest.mark.parametrize("source, name", [
    (f"local M = {{}}\nfunction M:method()\n{SPIN} end M:method()", "M:method"),
    (f"local t = {{ a = 1,\n['the key'] = function()\n{SPIN} end }} t['the key']()", "the key"),
    (f"--[[ function no()\n]] local f = function() -- function no()\n{SPIN} end f()", "f"),
    (f"local function run(f) f() end\r\nrun(function()\r\n{SPIN} end)", "<anonymous>"),
    (f"local a, b\na, b = function()\n{SPIN} end, 1 a()", "<anonymous>"),
    (f"\nlocal function one() end local function two()\n{SPIN} end two()", "two"),
])
def test_names_come_from_the_line_of_definition(box, source, name):
    box.write("named.lua", source)
    profile = luas.record(box, "lua5.4", "named.lua")
    assert_nearly_all(profile, f"{name} (named.lua:2)")


def test_a_changed_source_names_nothing(box):
    box.write("named.lua", "")
    script = box.dir / "named.lua"
    script.chmod(0o666)
    script.write_text("local M = {} package.loaded.kept = M\nfunction M.run()\n"
                      f"{SPIN} end\nos.execute('sleep 0.05')\n"
                      "local f = io.open(arg[0], 'w') f:write('\\nfunction no() end') f:close()\n"
                      "M.run()")
    profile = luas.record(box, "lua5.4", "named.lua", options=["--no-children"])
    assert_nearly_all(profile, "kept.run (named.lua:2)")


@pytest.mark.full
def test_luacheck_is_undisturbed(box):
    command = ["luacheck", "--no-config", "--no-color", "/usr/share/lua/5.1/luacheck"]
    plain = box.run(*command, status=None)
    profiled = box.run_preloaded(*command, status=plain.returncode,
                                 env={"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "check.folded"})
    assert (profiled.stdout, profiled.stderr) == (plain.stdout, plain.stderr)
    profile = Profile.read(box.dir / "check.folded")
    assert profile.share("parser.parse") > 5 and profile.share("stages.run") > 30, profile


@pytest.mark.full
@pytest.mark.parametrize("lua", [*luas.DEBIAN, "luajit -joff"])
def test_a_loop_at_a_functions_first_instruction(box, lua):
    box.write("loop.lua", "local function spin()\nwhile true do end\nend\nspin()")
    profile = luas.record(box, "sh", "-c", f"ulimit -t 1; {lua} loop.lua; :", options=["--lines"])
    assert_at_least(profile.through("spin (loop.lua:2)"), profile, 98)
