"""--mode alloc and live: amounts, shares and stacks, on every interpreter."""
import re
import subprocess

import pytest

from attaching import attach, start_attached
from harness import PATIENCE, some, wait_until
from memories import INTERVAL, LUAS, assert_bytes, bytes_in, read, record, work
from profiles import Profile
from reporting import report
from shares import assert_at_least, assert_shares

EVERY_LUA = pytest.mark.parametrize("lua", LUAS)
COLLECTORS = [*((lua, "") for lua in LUAS), ("lua5.4", "incremental"), ("5.4.8", "generational"),
              ("5.5", "incremental"), ("5.5", "generational")]


@pytest.mark.full(but=["lua5.4", "luajit2"])
@EVERY_LUA
def test_bytes_go_to_their_functions_and_lines(box, lua):
    run = record(box, *work(box, lua, "split", 220000), options=["--lines"])
    assert "0 lost; native walk failed in 0.0%, script walk in 0.0%" in run.stderr
    assert_bytes(run.alloc, bytes_in(run.stdout))
    assert_shares(run.alloc, {"heavy": 75, "light": 25, **{
        f"heavy ({box.scripts}/memory/work.lua:{line})": 25 for line in (11, 12, 13)}})


def less_start_up(profile):
    """luajittex loads libraries and sets up tables of its own, before it calls the script."""
    return profile.where(lambda stack: "lua_initialize" not in stack or
                         stack[stack.index("lua_initialize") + 1] == "lua_pcall")


@pytest.mark.full(but=["lua5.4-", "luajit2-"])
@pytest.mark.parametrize("lua, mode", COLLECTORS)
def test_live_is_the_leak_and_not_the_garbage(box, lua, mode):
    run = record(box, *work(box, lua, "leak", 60000, *filter(None, [mode])))
    assert less_start_up(run.live).share("leak") >= 98 and run.alloc.share("leak") < 10
    assert_bytes(run.live.through("leak"), bytes_in(run.stdout))
    assert re.search(r"It leaves out \S+ MB that no collection has judged yet", run.stderr)


@pytest.mark.full
@pytest.mark.parametrize("lua, mode", COLLECTORS)
def test_without_a_forced_collection(box, lua, mode):
    """The last cycle may have begun when the heap was a third of its final size."""
    run = record(box, *work(box, lua, "unattended", 100000, *filter(None, [mode])))
    assert less_start_up(run.live).share("leak") >= 95
    assert run.live.total > run.alloc.through("leak").total / 2


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("lua", ["lua5.4", "5.5"])
def test_garbage_that_has_grown_old(box, lua):
    run = record(box, *work(box, lua, "lingering", 100000, "generational"))
    assert_at_least(run.live.through("leak"), run.live, 95)


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("lua", ["lua5.2", "lua5.3", "lua5.4", "5.5"])
def test_the_leaf_is_the_kind_of_object(box, lua):
    profile = record(box, *work(box, lua, "kinds", 10000)).alloc
    for kind in ("string", "table", "function", "thread"):
        leaves = {stack[-1] for stack in profile.through(f"make_{kind}").stacks}
        assert {leaf for leaf in leaves if re.fullmatch(r"\[[a-z]{3,}\]", leaf)} == {f"[{kind}]"}
    assert "[table]" not in report(box, "memory.pb.gz").stdout


@pytest.mark.full(but=["lua5.4"])
@EVERY_LUA
def test_a_stack_that_is_being_moved(box, lua):
    run = record(box, *work(box, lua, "stacks", 1000))
    assert "script walk in 0.0%" in run.stderr
    assert_at_least(run.alloc.through("[coroutine]", "descend"), run.alloc, 80)


def test_a_deep_stack_is_sampled_less_often_and_weighs_the_same(box):
    run = record(box, *work(box, "lua5.4", "deep", 500000))
    deep, samples = run.alloc.through("descend"), int(re.search(r"from (\d+) sam", run.stderr)[1])
    assert_bytes(deep, run.alloc.total / 2, 8 * INTERVAL)
    assert samples < 0.7 * run.alloc.total / INTERVAL


@pytest.mark.full(but=["hidden"])
@pytest.mark.parametrize("host", ["static", "stripped", "hidden", "dynamic", "cxx", "static-cxx"])
def test_hosts_that_link_lua_in_any_way(box, host):
    case = "late_leak" if host == "hidden" else "leak"  # its layout is proved on a running script
    run = record(box, box.hosts / "lua" / host, box.scripts / "memory/work.lua", case, 60000)
    leak = run.live.where(lambda stack: any(frame.endswith("work.lua:21)") for frame in stack))
    assert leak.total > 0.98 * run.live.total
    assert_bytes(leak, bytes_in(run.stdout))


class Stepper:
    """An interpreter that leaks when it is told to."""

    def __init__(self, box, lua, **how):
        self.process = box.start(*work(box, lua, "steps", 0), stdin=subprocess.PIPE, **how)
        assert self.process.stdout.readline() == "ready\n"

    def step(self, rounds):
        print(rounds, file=self.process.stdin, flush=True)
        return bytes_in(self.process.stdout.readline())


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("lua", ["lua5.1", "lua5.4", "5.5", "luajit2"])
def test_attached_to_a_vm_that_ends_up_idle(box, lua):
    stepper = Stepper(box, lua)
    agent = start_attached(box, stepper.process.pid, "--mode", "live", "--alloc-interval", INTERVAL,
                           "--every", 0.1, "-o", "live.pb.gz")

    def has_found_the_vm():
        stepper.step(2000)
        return any(read(box, "live", path).total for path in sorted(box.dir.glob("live-*"))[-1:])
    wait_until(has_found_the_vm, "the first samples")
    before, after = stepper.step(0), stepper.step(100000)
    agent.terminate()
    said = agent.communicate(timeout=PATIENCE)[1]
    live = read(box, "live", max(box.dir.glob("live-*")))
    assert agent.returncode == 0 and re.search(rf"MB +1  \w+\S*, pid {stepper.process.pid}\n", said)
    assert 0.85 * (after - before) < live.total < 1.15 * after


def test_two_periods_show_what_grew(box):
    def next_period():
        """One that began after the call."""
        count = len(list(box.dir.glob("live-*")))
        wait_until(lambda: len(list(box.dir.glob("live-*"))) > count + 1, "a period")
        return max(box.dir.glob("live-*"))

    stepper = Stepper(box, "lua5.4", env={
        "LD_PRELOAD": box.library, "LUASAMP_MODE": "live", "LUASAMP_ALLOC_INTERVAL": "8K",
        "LUASAMP_EVERY": 0.1, "LUASAMP_OUTPUT": "live.pb.gz"})
    before, old = stepper.step(30000), next_period()
    after, new = stepper.step(60000), next_period()
    stepper.process.communicate("", timeout=PATIENCE)
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
    text = box.run(box.luasamp, "diff", old, new).stdout
    growth = re.search(r"Function\n +\S+ MB +\S+ MB +\+(\S+) MB .* leak \(", text)
    assert growth, text
    assert_bytes(Profile({(): float(growth[1]) * 2**20}), after - before)
    for line in some(box.run(box.luasamp, "diff", "-f", old, new).stdout.splitlines()):
        stack, old_bytes, _ = line.rsplit(" ", 2)
        assert read(box, "live", old).stacks.get(tuple(stack.split(";")), 0) == int(old_bytes)


STATES = pytest.mark.parametrize("host", ["states-lua", "states-luajit"])


@STATES
def test_closed_vms_are_not_live(box, host):
    run = record(box, box.hosts / "memory" / host, "come_and_go", interval=16384)
    assert run.alloc.share("brief") > 80 and not run.live.through("brief").total
    assert_bytes(run.live.through("lasting"), bytes_in(run.stdout), 16384)


@STATES
def test_a_host_s_own_allocator_is_counted_once_and_still_rules(box, host):
    run = record(box, box.hosts / "memory" / host, "own_allocator")
    assert_bytes(run.alloc.through("lua_pcall" if "jit" in host else "run"), bytes_in(run.stdout))


@STATES
def test_a_block_waits_for_its_own_vm_s_collector(box, host):
    run = record(box, box.hosts / "memory" / host, "across")
    assert run.alloc.share("fill_other") > 30 and not run.live.through("fill_other").total
    assert_bytes(run.live.through("own"), bytes_in(run.stdout))


@STATES
def test_a_vm_gets_its_allocator_back_after_detaching(box, host):
    process = box.start(box.hosts / "memory" / host, "lend")
    assert process.stdout.readline() == "ready\n"
    assert attach(box, process.pid, "--mode", "alloc", "--max", 10).share("run") == 100
    assert process.communicate(timeout=PATIENCE) == ("BYTES 0\n", "")


@pytest.mark.full
@pytest.mark.parametrize("end", ["os.exit(0)", "os.exit(0, true)",
                                 "io.popen('kill -9 $PPID'):read()"])
def test_the_moment_before_any_end(box, end):
    script = ("local function leak() kept = { kept, 0 } end for i = 1, 100000 do leak() end "
              "collectgarbage() print('BYTES ' .. math.floor(collectgarbage 'count' * 1024)) "
              f"io.flush() for i = 1, 3000 do junk = {{}} end {end}")
    run = record(box, "lua5.4", "-e", script, status=None)
    assert_bytes(run.live, bytes_in(run.stdout))


def test_of_programs_in_a_row_only_the_last_is_live(box):
    lua, script, *_ = work(box, "lua5.4")
    run = record(box, "sh", "-c", f"{lua} {script} leak 60000; lua5.1 {script} leak 20000")
    assert {stack[0] for stack in run.alloc.stacks} == {"lua5.4", "lua5.1"}
    assert {stack[0] for stack in run.live.stacks} == {"lua5.1"}
