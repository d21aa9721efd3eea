"""What every command that records shares: selection by label, root frames, and the way it ends."""
import re
import signal

import pytest

import luas
from attaching import finish_attached, let_run, start_attached
from harness import PATIENCE, some
from needs import TICK_HZ, needs_perf
from profiles import Profile
from test_latency import host_command
from test_skynet import NAMES, server

FOREVER = ["lua5.4", "-e", "print('ready') io.stdout:flush() while true do end"]
GARBAGE = ["lua5.4", "-e", "while os.clock() < 0.3 do for i = 1, 1e4 do local t = {} end end"]


def test_where_chooses_by_any_label_and_by_shows_it(box):
    profile = luas.record(box, *GARBAGE, options=[
        "-F", 999, "--where", "activity=gc", "--where", "thread=lua5.4", "--by", "activity"])
    assert {stack[:2] for stack in profile.stacks} == {("lua5.4", "[activity gc]")}
    assert all("[gc]" in stack for stack in some(profile.stacks))


@pytest.mark.full
def test_where_is_a_variable_and_an_empty_value_asks_for_no_label(box):
    box.run_preloaded(*server(box, 100, *NAMES), env={
        "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "gate.folded", "LUASAMP_FREQUENCY": 999,
        "LUASAMP_WHERE": "service=gate"})
    assert {stack[1] for stack in Profile.read(box.dir / "gate.folded").stacks} \
        == {"[service gate]"}
    outside = luas.record(box, *server(box, 100, *NAMES),
                          options=["--mode", "wall", "--where", "service="])
    assert not any(frame.startswith("[service") for frame in some(outside.frames()))


def test_a_condition_that_never_holds_is_named(box):
    run = box.run(box.luasamp, "record", "--where", "thread=other", "--", *GARBAGE)
    assert "no samples: none matched --where" in run.stderr


@pytest.mark.full
def test_latency_takes_the_labels_that_a_call_has(box):
    host = host_command(box, "luajit-5.1", "needle")
    run = box.run(box.luasamp, "latency", "--where", "service=", "--by", "tid,pid", "--", *host)
    assert re.search(r"pcall +\[pid (\d+)\] \[tid \1\] ", run.stdout)
    run = box.run(box.luasamp, "latency", "--where", "pid=1", "--", *host, status=1)
    assert "no call matched" in run.stderr
    run = box.run(box.luasamp, "latency", "--by", "activity", "--", *GARBAGE, status=1)
    assert "a timed call has no activity" in run.stderr


@pytest.mark.full(but=["QUIT"])
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT"])
def test_record_and_top_end_on_the_same_signals(box, name):
    number = signal.Signals[f"SIG{name}"]
    host = box.start(*FOREVER)
    host.stdout.readline()
    agent = start_attached(box, host.pid)
    let_run(host.pid, 0.2)
    agent.send_signal(number)
    assert finish_attached(box, agent).total
    top = box.start(box.luasamp, "top", "--every", 0.1, "-p", host.pid)
    assert top.stdout.readline().startswith("CPU: ")
    top.send_signal(number)
    top.communicate(timeout=PATIENCE)
    assert top.returncode == 0 and host.poll() is None


@pytest.mark.full
@needs_perf
def test_a_tick_that_borrows_its_stack_keeps_its_state_and_kernel_frames(box):
    box.run(box.luasamp, "record", "--mode", "wall", "-k", "-F", 999, "-o", "out.folded", "--",
            box.hosts / "rates/paced", "polling", 1000000 // TICK_HZ, 2000)
    profile = Profile.read(box.dir / "out.folded")
    assert {stack[1] for stack in profile.through("main").stacks} <= {"[running]", "[blocked]"}
    assert profile.where(lambda stack: stack[-1].endswith("_[k]")).total > profile.total / 10
