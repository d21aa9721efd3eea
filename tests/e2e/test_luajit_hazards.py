"""Scripts that have broken other profilers. Each must run as it does unprofiled, and be sampled."""
import re

import pytest

from harness import some
from luajits import calls, is_whole, record, record_text, write_job
from shares import FAST, assert_at_least, assert_true_shares

SPIN = "local function spin() local x = 0 for i = 1, 2e4 do x = (x + i) % 1001 end end "


def test_the_scripts_hook_stays(box):
    profile = record_text(box, SPIN + """
local count = 0
local function hook() count = count + 1 spin() end
debug.sethook(hook, "l")
busy(0.5, function() local before = count
  assert(count > before and debug.gethook() == hook) end)
""", "-joff")
    assert_at_least(profile.through("<main>", "hook", "spin").where(is_whole), profile, 95)


@pytest.mark.full
@pytest.mark.parametrize("options", [[], ["--jit-exact"]])
def test_luajits_own_profiler_runs_alongside(box, options):
    profile = record_text(box, SPIN + "\nbusy(1, spin)", "-jp=fi10", options=options)
    assert re.match(r" *\d+% +work\n", profile.run.stdout)  # as `busy` calls it
    assert profile.total > 200
    assert_at_least(profile.through("spin"), profile, 90)


@pytest.mark.full
def test_its_own_profiler_gets_only_its_own_ticks(box):
    profile = record_text(box, SPIN + """
local profiler, ticks = require("jit.profile"), 0
profiler.start("li100", function(_, count) ticks = ticks + count end)
busy(1, spin)
profiler.stop()
busy(0.4, spin)
print(ticks)
""")
    assert 5 <= int(profile.run.stdout) <= 15
    assert profile.total > 300


def test_errors_inside_traces_of_a_library_loaded_later(box):
    job = write_job(box, """
local buffer = require("string.buffer")
local inputs = {}
for i = 1, 300 do inputs[i] = i <= 295 and buffer.encode(i) or "\\255" end
local function decode_all()
  local failures = 0
  for i = math.random(150), #inputs do
    if not pcall(buffer.decode, inputs[i]) then failures = failures + 1 end
  end
  assert(failures == 5)
end
busy(1, decode_all)
""")
    profile = record(box, box.hosts / "perl/loader", box.hosts / "luajit/embed.so", job, 1, 1)
    assert_at_least(profile.through("<main>", "decode_all"), profile, 95)
    assert profile.through("decode_all", "_Unwind_RaiseException").total


@pytest.mark.full
@pytest.mark.parametrize("flag", ["-jon", "-joff"])
def test_finalizers_and_growing_stacks(box, flag):
    profile = record_text(box, """
local function grow(n, ...) if n == 0 then return ... end return 1 + grow(n - 1, n, n) end
local function finalize() grow(30, 0) end
local function fresh() grow(150, 0) end
local proxy = newproxy(true)
getmetatable(proxy).__gc = finalize
local function churn()
  for _ = 1, math.random(200) do newproxy(proxy) end
  coroutine.wrap(fresh)()
end
busy(2, churn)
""", flag)
    assert_at_least(profile.where(is_whole), profile, 97)
    assert profile.through("finalize", "grow").total and profile.through("fresh", "grow").total
    for stack in some(profile.where(is_whole).through("grow").stacks):
        names = calls(stack)
        assert names[names.index("grow") - 1] in ("finalize", "fresh"), stack


@pytest.mark.full
def test_floor_and_modulo_in_the_interpreter(box):
    profile = record_text(box, """
local function work() local x = 0 for i = 1, 1e5 do x = math.floor(x / 3) + i % 7 end end
busy(1.5, work)
""", "-joff")
    assert_at_least(profile.through("<main>", "work").where(is_whole), profile, 99)


@pytest.mark.full(but=["-jon"])
@pytest.mark.parametrize("flag", ["-jon", "-joff"])
def test_deep_recursion_keeps_root_and_leaf(box, flag):
    profile = record_text(box, SPIN + """
local function dive(n) if n == 0 then busy(0.6, spin) return 0 end return 1 + dive(n - 1) end
local function start() dive(10000) end
start()
""", flag)
    whole = profile.through("__libc_start_main", "<main>", "start", "dive", "[truncated]", "dive",
                            "spin")
    assert_at_least(whole, profile, 95)
    in_script = profile.where(lambda stack: calls(stack[-1:]))  # no inlined C comes on top
    assert max(map(len, in_script.stacks)) <= 257


@pytest.mark.full
def test_freed_chunks_do_not_lend_their_names(box):
    profile = record_text(box, """
local source = "local x = 0 for i = 1, math.random(1e4, 5e4) do x = (x + i) % 1001 end"
local round = 0
local function even(chunk) chunk() end
local function odd(chunk) chunk() end
busy(1.5, function()
  round = round + 1
  local name, caller = "even", even
  if round % 2 == 1 then name, caller = "odd", odd end
  caller(loadstring(source, "=" .. name .. round))
  collectgarbage()
  if round % 100 == 0 then jit.flush() end
end)
""")
    for name in ("even", "odd"):
        chunks = {frame for frame in profile.through(name).frames()
                  if re.search(r"\((even|odd)\d+:", frame)}
        assert len(chunks) > 30 and all(f"({name}" in frame for frame in some(chunks)), chunks


@pytest.mark.full
def test_thousands_of_vms(box):
    job = box.write("job.lua", """local round = ...
local name = round % 2 == 0 and "even" or "odd"
local chunk = loadstring("for i = 1, ... do local _ = tostring(i % 9) end", "=" .. name)
math.randomseed(round)
local function even() chunk(math.random(1e4, 3e4)) end
local function odd() chunk(math.random(1e4, 3e4)) end
if name == "even" then even() else odd() end""")
    profile = record(box, box.hosts / "luajit/exporting", job.name, 2, 1500)
    assert_at_least(profile.where(is_whole), profile, 98)
    for name, other in (("even", "odd"), ("odd", "even")):
        assert profile.through(name, f"<main> ({name}:0)").total
        assert not profile.through(name, f"<main> ({other}:0)").total


def test_hostile_chunk_names_stay_text(box):
    def record_chunks():
        profile = record_text(box, r"""
for _, name in ipairs({ "=a\nb 7", "=c;d", "@e%s<f>&", "=\214\208\206\196", ("long"):rep(999) }) do
  busy(0.3, loadstring("local x = 0 for i = 1, 1e5 do x = (x + i) % 1001 end", name))
end
""", options=FAST)
        leaves = {stack[-1] for stack in profile.stacks
                  if stack[-1].startswith("<main>") and "job.lua" not in stack[-1]
                  and "busy.lua" not in stack[-1]}
        assert len(leaves) == 5 and "<main> (e%s<f>&:0)" in leaves, leaves
        return profile, dict.fromkeys(leaves, 20)
    assert_true_shares(record_chunks)
