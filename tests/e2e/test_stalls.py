"""--stall. On a busy machine anything may stall, so the tests look for their own stalls by name."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import stalls
from attaching import start_attached, timer_count
from harness import PATIENCE, some, wait_until
from needs import TICK_HZ, needs_skynet
from nginx import Nginx
from profiles import Profile
from pyroscope import Pyroscope

LIMIT = 100
SLACK = LIMIT / 10 + 2 * 1000 / TICK_HZ  # ms: the age of a thread's usage, and the clock's lag
LIBRARIES = ["lua5.1", "lua5.2", "lua5.3", "lua5.4", "luajit-5.1"]
HICCUPS = """
location /audit { content_by_lua_block {
    local function audit() local goal = os.clock() + 0.3 while os.clock() < goal do end end
    audit() ngx.say("done")
} }
location /backup { content_by_lua_block {
    local function backup() assert(io.popen("sleep 0.4")):close() end
    backup() ngx.say("done")
} }
"""


def host(box, library="lua5.4"):
    return box.hosts / "latency" / library, box.scripts / "stalls/calls.lua", "-"


def record(box, *command, options=(), output="stalls.pb.gz", **how):
    return box.run(box.luasamp, "record", "--stall", LIMIT, "-o", output, *options, "--", *command,
                   **how)


def preloaded(box, **variables):
    return {"LD_PRELOAD": box.library, "LUASAMP_STALL": LIMIT, **variables}


def truths(output):
    return [[1000 * float(word) for word in line.split()] for line in output.splitlines()]


def assert_computes(stall, cpu=300):
    assert abs(stall.running - cpu) <= SLACK, stall
    assert stall.blocked <= SLACK, stall


def assert_blocks(stall, asleep=400, cpu=0):
    assert stall.blocked + stall.untold >= asleep - SLACK and stall.blocked > stall.untold, stall
    assert abs(stall.running - cpu) <= SLACK, stall


def tell(process, line):
    process.stdin.write(line + "\n")
    process.stdin.flush()


@pytest.mark.full(but=["lua5.4", "luajit-5.1"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_each_long_call_has_its_time_split_and_its_stacks(box, library):
    began = time.time()
    result = record(box, *host(box, library),
                    input="compute\nnothing\nblock resumed\nboth\nbrief\nfail\n")
    found, took = stalls.listed(box, "stalls.pb.gz"), truths(result.stdout)
    assert 4 <= len(found) <= sum(length > LIMIT - SLACK for length, _ in took)
    assert [stall.length for stall in found] == sorted((s.length for s in found), reverse=True)
    compute = stalls.through(found, "running", "cases.compute")
    block = stalls.through(found, "blocked", "cases.block")
    both = stalls.through(found, "blocked", "cases.both")
    failure = stalls.through(found, "running", "cases.fail")
    assert_computes(compute, took[0][1])
    assert_blocks(block)
    assert_blocks(both, 300, took[3][1])
    assert_computes(failure, took[5][1])
    assert "burn" in both.stacks["running"] and "fetch" not in both.stacks["running"]
    assert both.stacks["blocked"][-4:-2] == ["fetch", "host_sleep"]
    assert compute.place.endswith("lua_pcall") and block.place.endswith("lua_resume")
    assert began < compute.began < block.began < both.began < failure.began < time.time()
    for stall, (length, _) in zip([compute, block, both, failure], [took[i] for i in (0, 2, 3, 5)]):
        assert stall.length <= length + SLACK
        assert abs(stall.running + stall.blocked + stall.ready + stall.untold - stall.length) <= 3
    assert re.search(rf"^{len(found)} stalls over 100 ms; the longest:$", result.stderr, re.M)


def test_only_the_outermost_call_counts_and_hooks_leave_no_frame(box):
    record(box, *host(box), input="nested\ncompute\n")
    found = stalls.listed(box, "stalls.pb.gz")
    assert len(found) == 2
    nested = stalls.through(found, "blocked", "cases.nested")
    assert nested.stacks["blocked"].count("host_pcall") == 3
    box.run(box.luasamp, "record", "-o", "plain.folded", "--", *host(box), input="compute\n")
    box.run(box.luasamp, "report", "-o", "watched.folded", "stalls.pb.gz")

    def way_to_burn(name):
        stacks = Profile.read(box.dir / name).through("cases.compute", "burn").stacks
        return {stack[:stack.index(frame)] for stack in some(stacks) for frame in stack
                if frame.startswith("burn")}
    assert way_to_burn("watched.folded") == way_to_burn("plain.folded")


@pytest.mark.full(but=["hang-blocked"])
@pytest.mark.parametrize("case, state", [("hang", "blocked"), ("spin", "running")])
def test_one_that_does_not_end_is_reported_while_it_lasts(box, case, state):
    program = box.start(*host(box), env=preloaded(box), stdin=subprocess.PIPE)
    tell(program, case)
    path = box.dir / f"luasamp-{program.pid}.pb.gz"
    stall, = wait_until(lambda: path.exists() and stalls.listed(box, path), "the stall")
    assert stall.place == f"lua5.4 {program.pid}, lua_pcall; it had not ended"
    log = wait_until(lambda: "".join(log.read_text() for log in box.dir.glob("*.log")), "the log")
    assert re.fullmatch(rf"luasamp: stall of .* so far from {re.escape(stall.start)}: .*\n", log)
    program.kill()
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
    last, = stalls.listed(box, path)
    assert last.start == stall.start and last.length >= stall.length
    assert last.place.endswith("the thread or program ended in it")
    assert f"cases.{case}" in last.stacks[state]


@pytest.mark.full
def test_one_that_spans_periods_is_listed_once_and_found_by_its_time(box):
    program = box.start(*host(box), stdin=subprocess.PIPE,
                        env=preloaded(box, LUASAMP_EVERY=0.2, LUASAMP_OUTPUT="%t.pb.gz"))
    tell(program, "hang")
    wait_until(lambda: list(box.dir.glob("*.log")), "the notice")
    program.communicate("\ncompute\n", timeout=PATIENCE)
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
    found = stalls.listed(box, box.dir)
    hang, compute = sorted(found, key=lambda stall: stall.began)
    assert hang.place.endswith("lua_pcall") and hang.length > 1000
    assert [stall.start for stall in stalls.listed(
        box, box.dir, "--from", stalls.moment(hang.began + 0.5), "--to",
        stalls.moment(hang.began + 0.7))] == [hang.start]
    assert compute.start in [s.start for s in stalls.listed(box, box.dir, "--from", compute.start)]


@pytest.mark.full
def test_a_call_that_waits_for_a_cpu_is_not_called_blocked(box):
    cpu = str(min(os.sched_getaffinity(0)))
    for _ in range(2):
        box.start("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    result = record(box, "taskset", "-c", cpu, *host(box), input="compute\n")
    stall, = stalls.listed(box, "stalls.pb.gz")
    assert_computes(stall, truths(result.stdout)[0][1])
    assert stall.ready > stall.running / 2
    box.run(box.luasamp, "report", "--stalls", "-o", "time.folded", "stalls.pb.gz")
    waiting = Profile.read(box.dir / "time.folded").through("[waiting for a CPU]", "burn")
    assert waiting.total / 1000 > stall.ready / 2


@pytest.mark.full(but=["select"])
@pytest.mark.parametrize("wait", ["select", "poll", "sleep"])
def test_perl_by_the_turns_of_its_loop(box, wait):
    result = record(box, "perl", box.scripts / "stalls/loop.pl", wait)
    found, took = stalls.listed(box, "stalls.pb.gz"), truths(result.stdout)
    compute = stalls.through(found, "running", "main::compute")
    assert_computes(compute, took[0][1])
    assert_blocks(stalls.through(found, "blocked", "main::block"), cpu=took[1][1])
    assert compute.place.endswith(f"after {wait}")


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("lua", ["lua5.4", "luajit"])
def test_a_static_lua_by_the_turns_of_its_loop(box, lua):
    record(box, lua, box.scripts / "stalls/loop.lua", box.hosts / "stalls" / lua)
    found = stalls.listed(box, "stalls.pb.gz")
    assert_computes(stalls.through(found, "running", "compute"))
    assert_blocks(stalls.through(found, "blocked", "block"))


@pytest.mark.full
def test_a_call_that_runs_the_loop_itself_counts_by_its_turns(box):
    record(box, *host(box), input="loop\n")
    compute = stalls.through(stalls.listed(box, "stalls.pb.gz"), "running", "cases.compute")
    assert compute.place.endswith("after sleep")
    assert_computes(compute)


@pytest.mark.full
def test_an_idle_loop_is_no_stall(box):
    record(box, "perl", "-MIO::Select", "-e",
           "pipe R, W; sleep 0; IO::Select->new(\\*R)->can_read(0.25) for 1 .. 4")
    assert not [stall for stall in stalls.listed(box, "stalls.pb.gz") if stall.blocked > 200]


@pytest.mark.full
def test_attached_and_after_detaching(box):
    program = box.start(*host(box), stdin=subprocess.PIPE)
    tell(program, "nothing")
    program.stdout.readline()
    for _ in range(2):
        agent = start_attached(box, program.pid, "--stall", LIMIT, "-o", "stalls.pb.gz")
        for case in ("compute", "block"):
            tell(program, case)
            program.stdout.readline()
        agent.send_signal(signal.SIGINT)
        assert agent.wait(PATIENCE) == 0
        found = stalls.listed(box, "stalls.pb.gz")
        assert_blocks(stalls.through(found, "blocked", "cases.block"))
        stalls.through(found, "running", "cases.compute")
        while timer_count(program.pid):  # it goes when it next fires
            tell(program, "brief")
            assert program.stdout.readline()


def test_filters_formats_and_advice(box):
    result = record(box, *host(box), input="fail\nquit\n")
    quit, = stalls.listed(box, "stalls.pb.gz", "--focus", "fetch")
    failure, = stalls.listed(box, "stalls.pb.gz", "--ignore", "fetch")
    assert "cases.quit" in quit.stacks["blocked"] and "cases.fail" in failure.stacks["running"]
    assert "ended in it" in quit.place and "#stall" not in result.stderr
    assert box.run(box.luasamp, "report", "--stalls", "--service", "none", "stalls.pb.gz").stdout \
        == "No stall over 100 ms.\n"
    assert "#stall" not in box.run(box.luasamp, "report", "stalls.pb.gz").stdout
    box.run(box.luasamp, "report", "--stalls", "-o", "time.folded", "stalls.pb.gz")
    whole = Profile.read(box.dir / "time.folded")
    assert abs(whole.total / 1000 - quit.length - failure.length) <= 2
    assert abs(whole.through("[blocked]", "fetch").total / 1000 - quit.blocked) <= 1
    box.run(box.luasamp, "report", "-o", "again.pb.gz", "stalls.pb.gz", "stalls.pb.gz")
    assert [stall.text for stall in stalls.listed(box, "again.pb.gz")] == \
        [stall.text for stall in stalls.listed(box, "stalls.pb.gz")]
    assert "did not watch for stalls" in box.run(box.luasamp, "report", "--stalls", "time.folded",
                                                 status=1).stderr


def test_a_format_that_keeps_no_stalls_has_them_in_the_log(box):
    box.run_preloaded(*host(box), input="compute\n", env=preloaded(box, LUASAMP_OUTPUT="a.folded"))
    assert re.search(r"stall of \d+ ms from .* most often in burn \(",
                     (box.dir / "a.folded.log").read_text())
    assert "#" not in (box.dir / "a.folded").read_text()


def test_a_push_has_the_samples_and_its_stalls_are_announced(box):
    with Pyroscope() as server:
        said = box.run(box.luasamp, "record", "--stall", LIMIT, "--push", server.url, "--",
                       *host(box), input="compute\n").stderr
    assert re.search(r"stall of \d+ ms from .* most often in burn \(", said)
    assert sum(profile.total for profile in server.profiles)


@pytest.mark.full
def test_a_process_that_shields_itself_later_is_said_to_lack_blocked_stacks(box):
    script = """select undef, undef, undef, 0.01 for 1 .. 20; sleep 1; syscall 157, 4, 0;
        select undef, undef, undef, 0.01; sleep 1; select undef, undef, undef, 0.01"""
    said = record(box, "perl", "-e", script).stderr
    assert re.search(r"stalls have no blocked stacks: process \d+ is not dumpable", said), said
    assert "blocked in" in said


def test_what_cannot_be_timed_is_said(box):
    assert "--stall has nothing to time" in record(
        box, "lua5.4", "-e", "while os.clock() < 0.2 do end").stderr
    for options, words in some([(["--mode", "offcpu"], "needs CPU samples"),
                                (["--engine", "ptrace"], "never enters"),
                                (["--stall", "0"], "--stall needs")]):
        assert words in record(box, "true", options=options, status=2).stderr


def test_nginx_under_load_and_a_bare_preload(box):
    with Nginx(box) as server:
        config = (box.dir / "nginx.conf").read_text()
        box.write("nginx.conf", config.replace("location /slow", HICCUPS + "location /slow"))
        server.start(env=preloaded(box, LUASAMP_EVERY=1, LUASAMP_OUTPUT=box.dir / "%t.pb.gz"))
        with server.loaded():
            server.let_workers_run(0.1)
            assert server.get("/audit") == server.get("/backup") == "done\n"
        workers = server.workers()
        server.stop()
    wait_until(lambda: not box.sidecars(), "the sidecar to end")
    found = stalls.listed(box, box.dir)
    compute = stalls.through(found, "running", "audit")
    assert compute.running >= 300 - SLACK
    assert compute.place in [f"nginx {pid}, lua_resume" for pid in workers]
    assert_blocks(stalls.through(found, "blocked", "backup"))


@needs_skynet
def test_real_skynet_under_a_bare_preload(box):
    skynet, example = Path(os.environ["SKYNET_DIR"]).resolve(), box.examples / "skynet"
    box.run_preloaded(skynet / "skynet", example / "config.hiccups", env=preloaded(
        box, LUASAMP_OUTPUT="game.pb.gz", SKYNET_DIR=skynet, GAME_DIR=example, GAME_SECONDS=2))
    compute = stalls.through(stalls.listed(box, "game.pb.gz", "--service", "ranking"), "running",
                             "handlers.rebuild")
    assert re.match(r"service ranking :0000\w{4}, skynet \d+, thread \d+, lua_pcall$",
                    compute.place)
    assert compute.running >= 300 - SLACK
    block = stalls.through(stalls.listed(box, "game.pb.gz"), "blocked", "handlers.save")
    assert block.place.startswith("service storage ")
    assert_blocks(block)
