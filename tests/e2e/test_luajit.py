"""LuaJIT's frames: their names, their order, and their shares."""
import re
import shutil
from pathlib import Path

import pytest

import luajits
from attaching import attach, let_run
from harness import PATIENCE, some, wait_until
from luajits import assert_states, calls, is_whole, record, record_text, write_job
from shares import (ENOUGH, FAST, TIMER_ALONE, assert_at_least, assert_true_shares, seconds_at,
                    truths)

JIT = {"on": "-jon", "off": "-joff"}


def reaches_root(stack):
    return is_whole(stack) and "__libc_start_main" in stack


def assert_true_split(box, luajit, flag, case, rate):
    def record_split():
        profile = record(box, luajit, flag, box.scripts / "split.lua", case, seconds_at(rate),
                         options=rate)
        return profile, truths(profile.run.stdout)
    profile = assert_true_shares(record_split)
    assert_at_least(profile.through("<main>").where(reaches_root), profile, 99)


@pytest.mark.full(but=["loops-on-luajit"])
@pytest.mark.parametrize("package", luajits.DEBIAN + luajits.NARROW + luajits.EXTRA)
@pytest.mark.parametrize("jit", JIT)
@pytest.mark.parametrize("case", ["loops", "calls", "gsub", "sort", "coroutine"])
def test_shares_match_the_truth(box, package, jit, case):
    assert_true_split(box, luajits.find(box.stage, package), JIT[jit], case, FAST)


@pytest.mark.full
def test_shares_match_the_truth_at_the_tick(box):
    assert_true_split(box, "luajit", "-jon", "sort", TIMER_ALONE)


@pytest.mark.full(but=["luajit"])
@pytest.mark.parametrize("package", luajits.EVERY)
def test_every_state_of_the_vm_has_its_stack(box, package):
    profile = record(box, luajits.find(box.stage, package), box.scripts / "luajit/states.lua", 0.4)
    assert_at_least(profile.through("<main>").where(reaches_root), profile, 99)
    assert_states(profile, foreign_percent=80)
    assert not profile.through("[gc]", "[gc]").total and "[unknown]" not in profile.frames()
    assert profile.through("helpers").where(lambda stack: "helpers" not in stack[-1]).total


def activities(text):
    return {name: float(share) for share, name in
            re.findall(r"([\d.]+)% (compiled|interpreted|in C|in the collector)", text)}


@pytest.mark.parametrize("flag, work, activity", [
    ("-jon", "local x = 0 for i = 1, 1e6 do x = x + i % 7 end", "compiled"),
    ("-joff", "local x = 0 for i = 1, 1e6 do x = x + i % 7 end", "interpreted"),
    ("-jon", "text:gsub('%a+', '')", "in C"),
    ("-jon", "for _ = 1, 200 do collectgarbage() end", "in the collector"),
])
def test_the_summary_and_the_table_say_how_the_code_ran(box, flag, work, activity):
    job = write_job(box, f"local text = ('ab '):rep(1e4) busy(0.5, function() {work} end)")
    run = box.run(box.luasamp, "record", "-F", 250, "-o", "out.txt", "--", "luajit", flag, job,
                  env=luajits.environment(box))
    assert activities(run.stderr)[activity] > 90, run.stderr
    assert activities((box.dir / "out.txt").read_text()) == activities(run.stderr)


def assert_exact(box, command, shares, *options):
    def record_exact():
        profile = record(box, *command, options=["--jit-exact", *FAST, *options])
        assert "no effect" not in profile.said
        return profile, shares
    assert_true_shares(record_exact)


@pytest.mark.full(but=["luajit"])
@pytest.mark.parametrize("package", luajits.EVERY)
def test_jit_exact_splits_inlined_functions(box, package):
    command = luajits.find(box.stage, package), box.scripts / "luajit/inlined.lua", seconds_at(FAST)
    assert_exact(box, command, {("loop", "heavy"): 75, ("loop", "light"): 25})


@pytest.mark.full
def test_jit_exact_with_lines_splits_lines(box):
    script = box.scripts / "luajit/inlined.lua"
    lines = [*(("heavy", line) for line in range(5, 11)), ("light", 15), ("light", 16)]
    assert_exact(box, ("luajit", script, seconds_at(FAST)),
                 {f"{name} ({script}:{line})": 12.5 for name, line in lines}, "--lines")


def test_only_jit_exact_changes_the_traces(box):
    command = "luajit", box.scripts / "luajit/inlined.lua", 0.05
    plain = box.run(*command, env=luajits.environment(box)).stdout
    assert record(box, *command).run.stdout == plain
    assert record(box, *command, options=["--jit-exact"]).run.stdout != plain


def test_a_guard_shows_an_inlined_function_without_jit_exact(box):
    profile = record_text(box, """
local function sine(x) if x < 0 then return 0 end return (math.sin(x)) end
local function loop() local x = 0 for i = 1, 1e5 do x = x + sine(i) end return x end
busy(0.5, loop)
""")
    assert_at_least(profile.through("loop", "sine"), profile, 80)


EMBEDDED = """
local function inner() native_work(1e5) end
local function compiled() local x = 0 for i = 1, 1e5 do x = (x + i) % 1001 end return x end
busy(0.4, inner) busy(0.4, compiled)
"""


def host_command(box, host):
    folder = box.hosts / "luajit"
    return [box.hosts / "perl/loader", folder / host] if host.endswith(".so") else [folder / host]


@pytest.mark.full(but=["sealed"])
@pytest.mark.parametrize("host", ["exporting", "sealed", "embed.so"])
def test_embedded_vms_on_several_threads(box, host):
    profile = record(box, *host_command(box, host), write_job(box, EMBEDDED), 3, 1)
    assert_at_least(profile.through("<main>").where(is_whole), profile, 99)
    assert profile.through("<main> (job.lua:0)", "inner (job.lua:1)", "native_work").total > 30
    assert profile.through("<main> (job.lua:0)", "compiled (job.lua:2)").total > 30


@pytest.mark.full
@pytest.mark.parametrize("host", ["exporting", "sealed", "embed.so"])
def test_jit_exact_in_a_host_works_or_says_why_not(box, host):
    job = write_job(box, f"arg = {{{seconds_at(FAST)}}} dofile('{box.scripts}/luajit/inlined.lua')")
    command = *host_command(box, host), job, 1, 1
    if host == "sealed":
        profile = record(box, *command, options=["--jit-exact"])
        assert "--jit-exact has no effect: this LuaJIT exports no" in profile.said
        assert_at_least(profile.through("loop"), profile, 99)
    else:
        assert_exact(box, command, {"heavy": 75})


def test_bytecode_without_debug_information(box):
    box.write("shop.lua", """local shop = {}
function shop.sell() local x = 0 for i = 1, 1e5 do x = (x + i) % 1001 end return x end
return shop""")
    box.run("luajit", "-b", "shop.lua", "shop.out")
    profile = record_text(box, """
package.loaded.shop = dofile("shop.out")
busy(0.4, package.loaded.shop.sell)
""")
    assert_at_least(profile.through("<main>", "shop.sell"), profile, 95)


def test_an_unknown_interpreter_gets_native_frames_and_a_warning(box):
    """`add r14, N` becomes `sub r14, -N`: the same program, but not the code of a known build."""
    code, count = re.subn(
        rb"\x49\x81\xc6(..\0\0)",
        lambda found: b"\x49\x81\xee" + (2**32 - int.from_bytes(found[1], "little")).to_bytes(
            4, "little"), Path(shutil.which("luajit")).read_bytes(), flags=re.S)
    assert count
    box.write("odd", code).chmod(0o755)
    profile = record(box, "./odd", "-joff", box.scripts / "split.lua", "gsub", 0.5)
    assert "a fork with another interpreter; use LuaJIT 2.1" in profile.run.stderr
    assert not any(map(calls, some(profile.stacks)))
    assert profile.through("main", "lua_pcall").total > 20, profile
    # The loader runs the libraries' constructors before _start.
    cut = profile.where(lambda stack: "_start" not in stack and
                        not stack[1].startswith(("_dl_start", "[ld-linux")))
    assert cut.total == profile.through("[unwind failed]").total > 20, cut
    counted = float(re.search(r"native walk failed in ([\d.]+)%", profile.said)[1])
    assert abs(counted - 100 * cut.total / profile.total) < 5, profile.said


@pytest.mark.full(but=["-jon"])
@pytest.mark.parametrize("flag", JIT.values())
def test_code_of_another_compiler_keeps_its_lua_callers(box, flag):
    """PCRE's generated code, which ngx.re runs, has no unwind tables."""
    profile = record_text(box, """
local ffi = require("ffi")
ffi.cdef([[void *pcre2_compile_8(const char *, size_t, unsigned, int *, size_t *, void *);
  int pcre2_jit_compile_8(void *, unsigned);
  void *pcre2_match_data_create_8(unsigned, void *);
  int pcre2_match_8(void *, const char *, size_t, size_t, unsigned, void *, void *);]])
local pcre, problem, place = ffi.load("libpcre2-8.so.0"), ffi.new("int[1]"), ffi.new("size_t[1]")
local pattern = pcre.pcre2_compile_8("[a-z]+ [0-9]", 12, 0, problem, place, nil)
local found, text = pcre.pcre2_match_data_create_8(3, nil), ("lorem ipsum "):rep(500)
assert(pcre.pcre2_jit_compile_8(pattern, 1) == 0)
local function match(i)
  if i > 0 then assert(pcre.pcre2_match_8(pattern, text, #text, 0, 0, found, nil) < 0) end
end
local function route() for i = 1, 1000 do match(i) end end
busy(0.6, route)
""", flag)
    whole = profile.where(is_whole)
    assert_at_least(whole.through("main", "<main>", "route", "match", "pcre2_match_8"), profile, 90)


STUCK = """
local ffi = require("ffi")
ffi.cdef("int poll(void *descriptors, unsigned long count, int milliseconds);")
local function nap(milliseconds) if ffi.C.poll(nil, 0, milliseconds) < 0 then error("woken") end end
local function serve() for i = 1, 1000 do nap(math.floor(i / 1000) * 1e6) end end
local function wait_for_stock() coroutine.yield() end
local parked = coroutine.create(function() wait_for_stock() end)
coroutine.resume(parked)
coroutine.wrap(function() serve() end)()
"""


@pytest.mark.parametrize("flag", JIT.values())
def test_a_blocked_thread_from_outside(box, flag):
    host = box.start("luajit", flag, write_job(box, STUCK), env=luajits.environment(box))
    call = Path(f"/proc/{host.pid}/syscall")
    wait_until(lambda: call.read_text().split()[:4] == ["7", "0x0", "0x0", "0xf4240"], "the poll")
    dump = box.run(box.luasamp, "dump", "--coroutines", host.pid).stdout
    assert re.search(r"poll.*serve \(job.lua:4\).*\[coroutine\].*<main> \(job.lua:8\).*\bmain\b"
                     r".*coroutine.yield.*wait_for_stock \(job.lua:5\)", dump, re.S), dump


@pytest.mark.full(but=["-jon-signal"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
@pytest.mark.parametrize("flag", JIT.values())
def test_attaching(box, engine, flag):
    def record_attached():
        host = box.start("luajit", flag, box.scripts / "split.lua", "coroutine", 1000)
        let_run(host.pid, 0.1)
        profile = attach(box, host.pid, "--engine", engine, *FAST, "--max", ENOUGH + 1000,
                         "--jit-exact")
        assert ("--jit-exact has no effect" in profile.said) == (flag == "-jon"), profile.said
        assert host.poll() is None
        stop = box.write("stop", "")
        shares = truths(host.communicate(timeout=PATIENCE)[0])
        stop.unlink()
        return profile, {("scheduler", "[coroutine]", "worker"): shares["scheduler"]}
    profile = assert_true_shares(record_attached)
    assert_at_least(profile.through("<main>").where(reaches_root), profile, 99)
