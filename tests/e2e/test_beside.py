"""`top` and a second `record` beside a running recording."""
import os
import re
import signal
import subprocess

import pytest

import memories
from attaching import cpu_seconds, let_run
from beside import (KINDS, Recorded, finish, finish_profile, record_beside, start_beside, suspend,
                    wait_for_loop)
from harness import some, wait_until
from needs import need_namespaces, needs_root, needs_skynet
from nginx import Nginx
from profiles import Profile
from shares import (FAST, TICK, assert_at_least, assert_nearly_all, assert_true_shares, seconds_at,
                    truths)

FOR_EVER = 1000
CLOCK_STEP = 0.02  # of cpu_seconds: two figures, each cut to a hundredth


def split(box, kind="preloaded", interpreter="lua5.4", script="split.lua", **how):
    first = Recorded(box, kind, interpreter, box.scripts / script, "loops", FOR_EVER, **how)
    let_run(first.pid, 0.1)
    return first


def end(box, first):
    """Gives the first recording's profile, and the true shares."""
    stop = box.write("stop", "")
    out, said = first.finish()
    stop.unlink()
    return Profile.read(first.output, said), truths(out)


def assert_total(profile, rate, least, most):
    """In seconds. A gap of 2% is not booked, and either end cuts a few periods."""
    total = (profile.total + profile.unsampled) / rate
    slack = CLOCK_STEP + 4 / rate + 0.02 * most
    assert least - slack <= total <= most + slack, profile.said


def assert_named(profile, *names):
    assert_nearly_all(profile, *names)
    assert not {frame for frame in some(profile.frames()) if "unknown" in frame}, profile


@pytest.mark.full(but=["preloaded"])
@pytest.mark.parametrize("kind", KINDS)
def test_several_at_once_with_their_own_options(box, kind):
    first = split(box, kind, options={"frequency": 250})
    before = cpu_seconds(first.pid)
    top = start_beside(box, first.pid, "top", "--every", 0.2)
    same = start_beside(box, first.pid, "record", "-f", *TICK, "--by", "thread")
    slower = start_beside(box, first.pid, "record", "-f", "-F", 100, "--max-depth", 4)
    began = cpu_seconds(first.pid)
    let_run(first.pid, 0.5)
    least = cpu_seconds(first.pid) - began
    same, slower, (table, _) = finish_profile(same), finish_profile(slower), finish(top)
    most = cpu_seconds(first.pid) - before

    assert_named(same, f"[thread {first.pid} lua5.4]", "<main>")
    assert_total(same, 250, least, most)
    assert "with ptrace" not in same.said + slower.said and "came from the recording" in same.said
    assert_named(slower, "[truncated]", "<main>")
    assert {len(stack) for stack in slower.stacks} == {1 + 4}
    assert_total(slower, 100, least, most)
    assert re.search(r"% +heavy \(.*split.lua:5\)", table) and "Lua heap of" in table
    assert_named(end(box, first)[0].through("heavy"), "<main>")


@pytest.mark.full
@pytest.mark.parametrize("interpreter, script, function", [
    ("luajit", "split.lua", "heavy"), ("perl", "split.pl", "main::heavy")])
def test_names_that_were_sent_long_before(box, interpreter, script, function):
    first = split(box, interpreter=interpreter, script=script, options={"frequency": 250})
    for _ in range(2):
        profile = record_beside(box, first.pid, *TICK, "--max", 100)
        assert_named(profile, "__libc_start_main")
        assert profile.share(function) > 20


@pytest.mark.full(but=["preloaded"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_recording_is_not_disturbed(box, kind):
    def record():
        first = split(box, kind, options={"frequency": FAST[1]})
        step = seconds_at(FAST) / 4
        top, killed, stopped = (start_beside(box, first.pid, *command)
                                for command in (["top"], ["latency"], ["record", "-f", *FAST]))
        let_run(first.pid, step)
        killed.kill()
        suspend(stopped)
        let_run(first.pid, step)
        finish(top)
        record_beside(box, first.pid, "--max", 5)
        let_run(first.pid, step)
        stopped.send_signal(signal.SIGCONT)
        let_run(first.pid, step)
        stopped.kill()
        used = cpu_seconds(first.pid)
        profile, shares = end(box, first)
        assert " 0 lost" in profile.said
        assert profile.unsampled <= 0.05 * profile.total
        if kind != "attached":
            assert_total(profile, FAST[1], used, used + 0.1)
        return profile, shares
    assert_true_shares(record)


@pytest.mark.full
def test_a_lower_rate_keeps_the_shares(box):
    def record():
        first = split(box, options={"frequency": 10000})
        second = start_beside(box, first.pid, "record", "-f", *FAST)
        let_run(first.pid, seconds_at(FAST))
        shares = end(box, first)[1]
        return finish_profile(second, interrupt=False), shares
    assert_true_shares(record)


@pytest.mark.full
def test_what_a_suspended_one_has_missed_is_counted(box):
    first = split(box, options={"frequency": 250})
    before = cpu_seconds(first.pid)
    second = start_beside(box, first.pid, "record", "-f", *TICK)
    began = cpu_seconds(first.pid)
    suspend(second)
    let_run(first.pid, 4)  # the lease is 3 s
    second.send_signal(signal.SIGCONT)
    assert "fell behind" in second.stderr.readline()
    let_run(first.pid, 0.3)
    least = cpu_seconds(first.pid) - began
    profile = finish_profile(second)
    assert_total(profile, 250, least, cpu_seconds(first.pid) - before)
    assert_named(profile, "<main>")
    assert profile.unsampled > 200 and "its samples were lost" in profile.said
    assert int(re.search(r"(\d+) lost", profile.said)[1]) > 0


@pytest.mark.parametrize("command", ["top", "latency"])
@pytest.mark.full(but=["top"])
def test_they_carry_on_when_the_first_ends(box, command):
    target = box.start("lua5.4", box.scripts / "split.lua", "loops", FOR_EVER)
    let_run(target.pid, 0.05)
    first = start_beside(box, target.pid, command)
    others = [start_beside(box, target.pid, "record", "-f") for _ in range(2)]
    let_run(target.pid, 0.2)
    finish(first, status=int(command == "latency"))
    for other in some(others):
        assert "this one goes on" in other.stderr.readline()
    let_run(target.pid, 0.5)
    for other in some(others):
        profile = finish_profile(other)
        assert profile.total > 50 and "with ptrace" not in profile.said, profile.said
        assert_named(profile, "<main>")


@pytest.mark.full
def test_several_that_come_at_the_same_moment(box):
    target = box.start("lua5.4", box.scripts / "split.lua", "loops", FOR_EVER)
    let_run(target.pid, 0.05)
    agents = [box.start(box.luasamp, "record", "-f", "-p", target.pid) for _ in range(4)]
    for agent in agents:
        wait_for_loop(agent)
    let_run(target.pid, 0.3)
    box.write("stop", "")
    for agent in some(agents):
        profile = finish_profile(agent, interrupt=False)
        assert "sampling process" not in profile.said
        assert_named(profile.through("heavy"), "<main>")


@pytest.mark.full
def test_a_suspended_recording_keeps_its_process(box):
    first = split(box)
    sidecar, = box.sidecars()
    os.kill(sidecar, signal.SIGSTOP)
    try:
        second = start_beside(box, first.pid, "record", "-f")
        let_run(first.pid, 3.5)  # from 3 s on, the library believes itself alone
        profile = finish_profile(second)
    finally:
        os.kill(sidecar, signal.SIGCONT)
    assert f"recording by luasamp (pid {sidecar})" in profile.said and profile.unsampled < 30
    assert end(box, first)[0].total > 300


@pytest.mark.full
def test_it_carries_on_when_the_sidecar_is_killed(box):
    first = split(box)
    second = start_beside(box, first.pid, "record", "-f")
    os.kill(*box.sidecars(), signal.SIGKILL)
    assert "this one goes on" in second.stderr.readline()
    let_run(first.pid, 0.3)
    assert_named(finish_profile(second), "<main>")


@pytest.mark.full
def test_what_the_recording_does_not_sample(box):
    first = split(box, options={"frequency": 50})
    usual = record_beside(box, first.pid, "--max", 20)
    assert "samples at 50 Hz, so there are no more samples than that" in usual.said
    assert "with ptrace" not in usual.said
    for options, lack in [(["--lines"], "has no --lines"), (["-F", 200], "samples at 50 Hz"),
                          (["--frames", "native"], "has --frames mixed")]:
        profile = record_beside(box, first.pid, *options, "--max", 20)
        assert f"with ptrace, since the recording that is already running {lack}" in profile.said
        assert bool(profile.through("<main>").total) != ("native" in options)
    for options, words in [(["--lines", "--engine", "signal"], "no --lines: .*--engine ptrace"),
                           (["--mode", "alloc"], "samples no allocations: .*luasamp heap"),
                           (["--stall", 50], "has no --stall: .*leave out --stall")]:
        said = box.run(box.luasamp, "record", *options, "-p", first.pid, status=1).stderr
        assert re.search(rf"already being recorded by luasamp \(pid \d+\).*{words}", said), said


@pytest.mark.full
def test_wall_time_and_kernel_frames(box):
    first = split(box)
    wall = record_beside(box, first.pid, "--mode", "wall", "--max", 50)
    assert wall.through("[running]", "heavy").total and "came from the recording" in wall.said
    assert_named(record_beside(box, first.pid, "-k", "--max", 50), "<main>")


@pytest.mark.full
def test_beside_recordings_that_keep_no_cpu_time(box):
    for mode, words in [("alloc", "samples at 49 Hz"), ("offcpu", "since .* samples no CPU time")]:
        first = split(box, options={"mode": mode})
        profile = record_beside(box, first.pid, "--max", 40)
        assert re.search(words, profile.said), profile.said
        assert_named(profile, "<main>")
        first.process.kill()


@pytest.mark.full
def test_allocations_beside_a_memory_recording(box):
    script = box.write("blocks.lua", """
        local kept = {}
        local function keep() for i = 1, 20000 do kept[i] = ("k"):rep(1000) .. i end end
        local function drop() for i = 1, 20000 do local _ = ("d"):rep(1000) .. i end end
        print("ready") io.stdout:flush() io.read()
        keep() drop() collectgarbage() collectgarbage()
        print("done") io.stdout:flush() io.read()""")
    first = Recorded(box, "preloaded", "lua5.4", script, stdin=subprocess.PIPE,
                     options={"mode": "live", "alloc_interval": memories.INTERVAL})
    assert first.process.stdout.readline() == "ready\n"
    agents = [start_beside(box, first.pid, "record", "-f", "--mode", mode)
              for mode in ("alloc", "live")]
    print(file=first.process.stdin, flush=True)
    assert first.process.stdout.readline() == "done\n"
    allocated, live = map(finish_profile, agents)
    assert f"has --alloc-interval {memories.INTERVAL}" in allocated.said
    memories.assert_bytes(allocated.through("drop"), 20000 * (1025 + 1030))
    memories.assert_bytes(live.through("keep"), 20000 * 1030 + 2 ** 15 * 16)
    assert live.through("drop").total < live.total / 50


@pytest.mark.full
def test_a_recording_without_room_for_others(box):
    first = split(box, prefix=["prlimit", f"--fsize={8 << 20}"])
    profile = record_beside(box, first.pid, "--max", 20)
    assert re.search("with ptrace, since .*`ulimit -f`", profile.said)


def test_under_seccomp_and_without_ptrace(box):
    confine = (box.hosts / "hazards/confine", "common")
    first = split(box, prefix=confine)
    run = box.run(box.hosts / "hazards/confine", "systemd", box.luasamp, "record", "-f",
                  "--max", 30, "-p", first.pid)
    assert_named(Profile.parse(run.stdout, run.stderr), "<main>")


@pytest.mark.full
def test_in_a_container(box):
    need_namespaces(box)
    outer = Recorded(box, "preloaded", "lua5.4", box.scripts / "split.lua", "loops", FOR_EVER,
                     prefix=["unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork",
                             "--mount-proc"])
    with open(f"/proc/{outer.pid}/task/{outer.pid}/children") as children:
        pid = int(wait_until(children.read, "the container"))
    let_run(pid, 0.2)
    profile = record_beside(box, pid, "--max", 30, "--by", "thread")
    assert "with ptrace" not in profile.said
    assert_named(profile, f"[thread {pid} lua5.4]", "<main>")


def pids_of(profile):
    return {int(stack[1][len("[pid "):-1]) for stack in profile.stacks}


@pytest.mark.full
@pytest.mark.parametrize("as_root", [False, pytest.param(True, marks=needs_root)])
def test_nginx(box, as_root):
    with Nginx(box) as server:
        server.start(root=as_root, env={"LD_PRELOAD": box.library, "LUASAMP_EVERY": 1,
                                        "LUASAMP_OUTPUT": "first-%t.folded"})
        old = server.workers()
        if as_root:
            refusal = box.run(box.luasamp, "top", "-p", server.master, status=1).stderr
            assert "belongs to another user" in refusal
        whole = start_beside(box, server.master, "record", "-f", "--by", "pid", root=as_root)
        one = start_beside(box, old[0], "record", "-f", "--by", "pid")
        server.work(0.3)
        server.reload()
        one = finish_profile(one, interrupt=False)
        server.work(0.3)
        whole = finish_profile(whole)
        assert pids_of(one) == {old[0]}
        assert pids_of(whole) - {server.master} == {*old, *server.workers()}
        for profile in some([one, whole]):
            assert "with ptrace" not in profile.said and "[unknown]" not in profile.frames()
            assert profile.where(lambda stack: "gateway.lua" in "".join(stack)).total > \
                profile.total / 4
        server.stop()
    wait_until(lambda: not box.sidecars(), "the sidecar to end")


@pytest.mark.full
@needs_skynet
def test_skynet(box):
    skynet, example = os.environ["SKYNET_DIR"], box.examples / "skynet"
    first = Recorded(box, "preloaded", f"{skynet}/skynet", example / "config",
                     options={"every": 1, "stall": 100, "output": "first-%t.pb.gz"},
                     env={"SKYNET_DIR": skynet, "GAME_DIR": example, "GAME_SECONDS": FOR_EVER})
    let_run(first.pid, 0.3)
    top, calls = start_beside(box, first.pid, "top"), start_beside(box, first.pid, "latency")
    profile = record_beside(box, first.pid, "--service", "battle", "--max", 50)
    assert_named(profile, "[service battle]")
    assert_at_least(profile.through("handlers.tick"), profile, 80)
    assert re.search(r"resume +\[service battle\]", finish(calls)[0])
    assert re.search(r"KB +\d+ +.*battle", finish(top)[0])
