"""Tarantool: a LuaJIT without GC64, whose fibers have C stacks of their own."""
import json
import re
import shutil

import pytest

import labelled
import luajits
import memories
from attaching import attach, has_library, let_run
from harness import PATIENCE, some
from heaps import snapshot, under
from luajits import calls, is_whole, record
from needs import needs_perf
from profiles import Profile
from shares import (FAST, TICK, assert_at_least, assert_nearly_all, assert_true_shares, margin,
                    seconds_at, truths)

every_release = pytest.mark.parametrize("release", luajits.TARANTOOLS)
JIT = {"on": (), "off": ("-e", "jit.off()")}
LONG_NAME = "[fiber a name that is too long to be kept inside the fiber]"


def command(box, case, *more, release=luajits.TARANTOOLS[0], jit="on"):
    return luajits.tarantool(release), *JIT[jit], box.scripts / "luajit/fibers.lua", case, *more


def start(box, *words):
    server = box.start(*words)
    assert server.stdout.readline() == "ready\n", server.stderr.read()
    return server


def stop(box, server):
    assert server.poll() is None
    box.write("stop", "")
    out, said = server.communicate(timeout=PATIENCE)
    assert server.returncode == 0, said
    return out


def in_fibers(profile):
    """Those whose native stack begins where a fiber's does."""
    return profile.where(lambda stack: stack[1] == "coro_init" and is_whole(stack))


@pytest.mark.full(but=["on-bookworm"])
@every_release
@pytest.mark.parametrize("jit", JIT)
def test_fibers_have_their_shares_and_whole_stacks(box, release, jit):
    def record_split():
        profile = record(box, *command(box, "split", seconds_at(FAST), release=release, jit=jit),
                         options=FAST)
        assert_at_least(profile.where(is_whole), profile, 99.5)
        working = profile.where(lambda stack: {"price_basket", "add_tax"} & set(calls(stack)))
        assert_at_least(in_fibers(working), working, 99.9)
        assert not working.through("<main>").total
        return working, truths(profile.run.stdout)
    assert_true_shares(record_split)


@pytest.mark.full
@needs_perf
@every_release
def test_a_switch_between_fibers_has_a_whole_stack(box, release):
    profile = record(box, *command(box, "switches", 1.5, release=release), options=FAST)
    symbols = box.run("nm", luajits.tarantool(release)).stdout
    address = int(re.search(r"(\w+) T coro_transfer", symbols)[1], 16)
    switching = profile.where(lambda stack: stack[-1] in ("coro_transfer",
                                                          f"[tarantool+{address:#x}]"))
    assert switching.total > 10, profile
    assert switching.where(is_whole).total == switching.total, switching
    assert_at_least(profile.where(is_whole), profile, 99.5)


@pytest.mark.full
@every_release
def test_requests_and_triggers_have_only_their_own_frames(box, release):
    profile = record(box, *command(box, "database", 1, release=release), options=FAST)
    assert_at_least(profile.where(is_whole), profile, 99)
    for way in [("_G.place_order", "price_basket"), ("_G.place_order", "<anonymous>", "add_tax")]:
        part = profile.through(way[-1])
        assert_at_least(in_fibers(part).where(lambda stack, way=way: calls(stack) == way), part, 99)


def sleepers(box, server):
    """The groups of a dump: a count for each tuple of names, the leaf first."""
    dump = box.run(box.luasamp, "dump", "--json", "--coroutines", server.pid)
    assert not dump.stderr
    return {tuple(frame["name"] for frame in group["frames"]): group["count"]
            for group in json.loads(dump.stdout)["coroutines"]}


def count(groups, *names):
    """Of the groups that have these frames in this order."""
    def has_all(stack):
        rest = iter(stack)
        return all(name in rest for name in some(names))
    return sum(number for stack, number in groups.items() if has_all(stack))


@pytest.mark.full(but=["idle-bookworm"])
@every_release
@pytest.mark.parametrize("case", ["idle", "greedy"])
def test_a_dump_has_each_sleeping_fiber_once_with_its_name(box, release, case):
    server = start(box, *command(box, case, release=release))
    if case == "greedy":
        let_run(server.pid, 0.05)
    groups = sleepers(box, server)
    assert count(groups, "fiber.sleep", "wait_for_stock", "[fiber stock]") == 30, groups
    assert count(groups, "wait_for_order", "[coroutine]", "coroutine.wrap", LONG_NAME) == 10
    assert count(groups, "coroutine.wrap") == 10 and not count(groups, "[fiber greedy]")
    assert count(groups, "<main>", "[fiber fibers.lua]") <= 1 == count(groups, "worker_f")
    if case == "greedy":
        assert count(groups, "fiber.sleep", "<main>", "[fiber fibers.lua]") == 1
    assert all(is_whole(stack) and stack[-2] == "coro_init" for stack in some(groups)), groups
    stop(box, server)


@pytest.mark.full
def test_a_stripped_tarantool_says_that_its_sleeping_fibers_are_left_out(box):
    shutil.copy(luajits.tarantool(), box.dir / "stripped")
    code = (box.dir / "stripped").read_bytes()
    box.write("stripped", code.replace(b"\0main_cord\0", b"\0____unset\0")).chmod(0o755)
    server = start(box, "./stripped", *command(box, "idle")[1:])
    dump = box.run(box.luasamp, "dump", "--coroutines", server.pid)
    assert "sleeping fibers are left out" in dump.stderr + dump.stdout
    assert "wait_for_stock" not in dump.stdout


@pytest.mark.full
@pytest.mark.parametrize("way", ["launched", "attached"])
def test_sleeping_fibers_wait_and_a_running_one_does_not(box, way):
    options = "--mode", "await", "-F", 999, "-o", "waits.folded"
    if way == "launched":
        box.run(box.luasamp, "record", *options, "--", *command(box, "library", 4))
    else:
        server = start(box, *command(box, "library"))
        box.run(box.luasamp, "record", *options, "-t", 4, "-p", server.pid)
        stop(box, server)
    profile = Profile.read(box.dir / "waits.folded")
    stock, order = (profile.through(name).total for name in ("wait_for_stock", "wait_for_order"))
    # Each poll looks at one fiber or more, and a busy machine allows few polls.
    assert abs(100 * stock / (stock + order) - 75) <= margin(75, 500), profile
    assert_at_least(profile.where(is_whole), profile, 100)
    assert profile.through("coroutine.wrap").total == order
    assert profile.unsampled < stock / 30 and not profile.through("string.gsub").total, profile
    assert not any(frame.startswith("[fiber") for frame in some(profile.frames()))


@pytest.mark.full
@every_release
@pytest.mark.parametrize("case, engine", [("relaxed", "signal"), ("database", "signal"),
                                          ("split", "ptrace")])
def test_attaching(box, release, case, engine):
    server = start(box, *command(box, case, release=release))
    profile = attach(box, server.pid, "--engine", engine, *TICK, "--max", 200)
    assert has_library(server.pid) == (engine == "signal")
    part = profile.through("price_basket")
    assert part.total > profile.total / 5, profile
    assert_at_least(in_fibers(part), part, 100)
    stop(box, server)


@pytest.mark.full
def test_no_library_is_loaded_on_the_stack_of_a_fiber(box):
    server = start(box, *command(box, "greedy"))
    let_run(server.pid, 0.05)
    profile = attach(box, server.pid, *TICK, "--max", 100)
    assert re.search("small stacks.*ptrace", profile.said, re.S), profile.said
    assert not has_library(server.pid)
    assert_nearly_all(in_fibers(profile), "price_basket")
    stop(box, server)


@pytest.mark.full
def test_a_fiber_that_blocks_its_thread_is_off_the_cpu(box):
    job = box.write("job.lua", """local ffi = require("ffi") ffi.cdef("int usleep(unsigned);")
local function nap() for _ = 1, 200 do ffi.C.usleep(5000) end end
require("fiber").create(function() nap() os.exit(0) end)""")
    profile = record(box, luajits.tarantool(), job.name, options=["--mode", "offcpu"])
    part = profile.through("usleep")
    assert part.total > 0.9e6, profile
    assert in_fibers(part).through("nap").total == part.total, part


@pytest.mark.full
def test_lines_in_a_trace_whose_snapshots_have_no_addresses(box):
    script = box.scripts / "luajit/inlined.lua"
    lines = [*(("heavy", line) for line in range(5, 11)), ("light", 15), ("light", 16)]
    assert_true_shares(lambda: (
        record(box, luajits.tarantool(), script, seconds_at(FAST),
               options=["--jit-exact", "--lines", *FAST]).through("loop"),
        {f"{name} ({script}:{line})": 12.5 for name, line in lines}))


@pytest.mark.full
def test_a_bare_preload_gives_each_fiber_its_label(box):
    box.run_preloaded(*command(box, "labelled", 0.5), env={
        **labelled.environment(box), "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "out.folded",
        "LUASAMP_FREQUENCY": 999, "LUASAMP_BY": "job"})
    profile = Profile.read(box.dir / "out.folded")
    for work, job in ("price_basket", "prices"), ("add_tax", "taxes"):
        assert {labelled.value(stack, "job") for stack in profile.through(work).stacks} == {job}


@pytest.mark.full
def test_what_a_fiber_keeps_is_live_and_its_garbage_is_not(box):
    run = memories.record(box, *command(box, "labelled", 2), interval=1024,
                          env=labelled.environment(box))
    litter, hoard = (in_fibers(run.alloc).through(name).total for name in ("litter", "hoard"))
    assert litter > 10 * hoard > 0, run.alloc
    assert run.live.through("hoard").total > hoard / 4, run.live
    assert run.live.through("litter").total < litter / 10, run.live


@pytest.mark.full
@every_release
def test_a_heap_snapshot_adds_up_and_has_the_locals_of_a_sleeping_fiber(box, release):
    job = box.write("job.lua", """local fiber = require("fiber")
fiber.create(function() local basket = ("x"):rep(1e6) fiber.sleep(1000) return basket end)
jit.off() collectgarbage() collectgarbage("stop")
io.write("ready\\n", collectgarbage("count") * 1024, "\\n") io.stdout:flush()
fiber.sleep(1000)""")
    server = start(box, luajits.tarantool(release), job.name)
    counted = float(server.stdout.readline())
    heap = snapshot(box, server.pid)
    assert heap.total == pytest.approx(counted, rel=0.001)
    assert heap.through("local basket").total == pytest.approx(1e6, abs=100), heap
    assert under(heap, "[garbage]") < counted / 100, heap
