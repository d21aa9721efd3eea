"""--mode await, and what `dump` and `top` show of waits."""
import collections
import gzip
import json
import re
import signal
import subprocess

import pytest

import pprofs
from awaiting import EVERY_LUA, Checkout, start_case, start_queue, stop_case
from harness import PATIENCE, some, wait_until
from labelled import environment
from needs import needs_skynet
from profiles import Profile, function_of
from shares import assert_at_least, margin

AWAIT = ("--mode", "await")
DURATION = 10  # the field of a pprof file
SPLIT = {"slow_query": 75, "quick_cache": 24, "never_woken": 1}


def attach(box, pid, *options):
    run = box.run(box.luasamp, "record", *AWAIT, "-f", *options, "-p", pid)
    return Profile.parse(run.stdout, run.stderr)


def periods(box):
    return sorted(box.dir.glob("period-*.pb.gz"))


def read_periods(box, files):
    """The profile with [not sampled] in it, and the seconds that it covers. Periods are pooled by
    Kish's formula."""
    stacks, seconds, squares = collections.Counter(), 0, 0
    for file in files:
        data = gzip.decompress(file.read_bytes())
        seconds += pprofs.fields(data)[DURATION][0] / 1e9
        for count in re.findall(rb"observations=(\d+)", data):
            part = Profile.parse(box.run(box.luasamp, "report", "-f", file).stdout).as_written
            stacks.update(part)
            squares += sum(part.values()) ** 2 / int(count)
    return Profile(dict(stacks), sum(stacks.values()) / squares if squares else 0), seconds


def record_steady(box, name, case, engine, samples):
    """Whole periods, from when the program was ready, until they have so many samples."""
    options = [*AWAIT, "-F", 999, "--every", 1, "-o", "period-%t.pb.gz"]
    if engine == "preloaded":
        agent = process = start_case(box, name, case, box.luasamp, "record", *options, "--")
    else:
        process = start_case(box, name, case)
        agent = box.start(box.luasamp, "record", *options, "-p", process.pid)
    skipped = seen = len(periods(box)) + 1
    while True:
        seen = len(wait_until(lambda: len(periods(box)) > seen and periods(box), "a period"))
        profile, seconds = read_periods(box, periods(box)[skipped:seen])
        if profile.samples >= samples:
            break
    profile.said = stop_case(box, process)
    if agent is not process:
        profile.said = agent.communicate(timeout=PATIENCE)[1]
    return profile, seconds


def assert_true_waits(profile, seconds, shares, count):
    """What woke while it was read is [not sampled], and could belong to any."""
    unsure = profile.share("[not sampled]")
    for name, share in some(shares.items()):
        allowed = margin(share, profile.samples)
        assert -allowed - unsure <= profile.share(name) - share <= allowed, profile
    assert abs(profile.total / (1e6 * seconds * count) - 1) <= \
        0.01 + 4.5 / profile.samples ** 0.5, (profile.total, seconds)


@pytest.mark.full(but=["luajit-preloaded"])
@pytest.mark.parametrize("engine", ["preloaded", "attached"])
@pytest.mark.parametrize("name", EVERY_LUA)
def test_ten_thousand_waits_have_their_shares_and_their_total(box, name, engine):
    profile, seconds = record_steady(box, name, "split", engine, 3000)
    assert_true_waits(profile, seconds, SPLIT, 10000)
    assert not profile.through("plain_pool").total
    assert re.search(r"s of idle coroutines in pools is left out", profile.said)


@pytest.mark.full
@pytest.mark.parametrize("engine", ["preloaded", "attached"])
@pytest.mark.parametrize("name", ["lua5.1", "lua5.2", "lua5.4", "5.5", "luajit", "luajit2"])
def test_coroutines_that_live_for_milliseconds_count(box, name, engine):
    profile, seconds = record_steady(box, name, "churn", engine, 1500)
    assert_true_waits(profile, seconds, {"slow_query": 75, "quick_cache": 25}, 200)
    assert "found only by searching" not in profile.said


@pytest.mark.full
def test_a_few_waits_are_found_among_thousands_of_idle_ones(box):
    profile, seconds = record_steady(box, "lua5.4", "rare", "preloaded", 300)
    assert_true_waits(profile, seconds, {"slow_query": 75, "quick_cache": 25}, 4)


@pytest.mark.full
def test_without_the_library_the_missing_waits_are_told(box):
    process = start_case(box, "lua5.4", "churn")
    agent = box.start(box.luasamp, "record", *AWAIT, "--engine", "ptrace", "--every", 1, "-o",
                      "period-%t.pb.gz", "-p", process.pid)
    wait_until(lambda: len(periods(box)) >= 10, "three searches")
    agent.send_signal(signal.SIGINT)
    assert "were found only by searching the heap" in agent.communicate(timeout=PATIENCE)[1]
    assert "libluasamp" not in open(f"/proc/{process.pid}/maps").read()


@pytest.mark.full(but=["lua5.1", "lua5.4", "luajit"])
@pytest.mark.parametrize("name", EVERY_LUA)
def test_pools_are_told_from_waits(box, name):
    process = start_case(box, name, "shapes")
    waits = {"ticker", "connection", "reader", "sleeper", "loader"}
    groups = json.loads(box.run(box.luasamp, "dump", "--coroutines", "--json",
                                process.pid).stdout)["coroutines"]
    bodies = {(group["frames"][1]["name"], group.get("idle", False)) for group in groups}
    assert bodies == {(name, False) for name in waits} | \
        {(f"{kind}_pool", True) for kind in ("plain", "job", "primed", "tail")}
    text = box.run(box.luasamp, "dump", "--coroutines", process.pid).stdout
    assert "\nOf those, idle in pools: 4\n" in text and "_pool" not in text
    profile = attach(box, process.pid, "-F", 999, "--max", 300)
    assert {function_of(stack[1]) for stack in profile.stacks} == waits


@pytest.mark.full
@pytest.mark.parametrize("name", ["lua5.1", "lua5.4", "luajit"])
def test_freed_coroutines_stop_counting(box, name):
    profile, seconds = record_steady(box, name, "dropped", "preloaded", 1000)
    assert profile.share("never_woken") == 100
    assert_true_waits(profile, seconds, {"never_woken": 100}, 1)


@pytest.mark.full
@pytest.mark.parametrize("host", ["stripped", "hidden", "static-cxx"])
def test_an_embedded_lua_is_read(box, host):
    box.write("job.lua", f'arg = {{"shapes"}} dofile("{box.scripts}/await.lua")')
    process = box.start(box.hosts / "lua" / host, "job.lua")
    assert process.stdout.readline() == "ready\n"
    profile = attach(box, process.pid, "-F", 999, "--max", 300)
    assert len({stack[1] for stack in profile.stacks}) == 5, profile


@pytest.mark.full
def test_await_works_beside_a_recording(box):
    process = start_case(box, "lua5.4", "shapes", "env", f"LD_PRELOAD={box.library}")
    assert attach(box, process.pid, "--max", 50).through("ticker").total


@pytest.mark.parametrize("words, cause", [
    (["-L", 1], "--tid does not go with --mode await"),
    (["--frames", "native"], "--frames native does not go with --mode await"),
    (["--mode", "cpu,await"], "record one, and attach for the other")])
def test_what_has_no_meaning_is_refused(box, words, cause):
    assert cause in box.run(box.luasamp, "record", *AWAIT, *words, "true", status=2).stderr


def test_an_empty_profile_says_why(box):
    said = box.run(box.luasamp, "record", *AWAIT, "--", "sleep", 0.1).stderr
    assert "no Lua coroutine was seen to wait" in said and "no process had a Lua" in said


def test_the_slow_upstream_call_is_named(box):
    with Checkout(box) as server:
        server.start()
        load = server.start_load(PATIENCE, "/quote")
        profile = attach(box, server.master, "--by", "uri", "--max", 200)
        load.kill()
    assert_at_least(profile.through("[uri /quote]", "ask_price", "tcpsock:receive"), profile, 90)
    assert re.search(r"%.* s  tcpsock:receive\n +from get .*\n +from ask_price ", profile.said)


@pytest.mark.full
def test_a_request_that_has_exited_does_not_wait(box):
    """Without its cache, nginx leaves such a coroutine suspended until it is collected."""
    with Checkout(box, "lua_thread_cache_max_entries 0;") as server:
        server.start()
        for _ in range(20):
            server.get("/in_stock")
        dump = box.run(box.luasamp, "dump", "--coroutines", server.master).stdout
        assert set(re.findall(r"Suspended coroutines: (\d+)", dump)) == {"0"}
        assert not attach(box, server.master, "-t", 0.3).total


@needs_skynet
def test_the_service_that_callers_queue_on_is_named(box):
    skynet = start_queue(box)
    profile = attach(box, skynet.pid, "--max", 200)
    assert_at_least(profile.through("[service queue]", "walk", "skynet.call", "[call to scene]"),
                    profile, 50)
    assert re.search(r"Waiting in\n.* s  \[call to scene\]\n +from walk ", profile.said)
    assert {stack[1] for stack in profile.stacks} == {"[service queue]"}


@needs_skynet
def test_dump_and_top_show_mailboxes(box):
    skynet = start_queue(box)

    def dump(*options):
        return box.run(box.luasamp, "dump", "--coroutines", *options, skynet.pid).stdout
    text = wait_until(lambda: re.search(r"(?s)mailboxes:\n +[1-4]\d  scene :0000000a\n.*", dump()),
                      "a queue")[0]
    assert re.search(r"\n +0  \d services \(logger, launcher, ", text)
    assert re.search(r"\nOf those, idle in pools: \d+ \(launcher", text)
    assert re.search(r"\d\d coroutines in service queue\n    \[call to scene\]\n", text)
    chosen = json.loads(dump("--json", "--service", "launcher"))
    assert chosen["services"] == [{"service": "launcher", "handle": 3, "mailbox": 0}]
    assert {group["service"] for group in chosen["coroutines"]} == {"launcher"}
    refusal = box.run(box.luasamp, "dump", "--service", "nobody", skynet.pid, status=1).stderr
    assert "has no skynet service named 'nobody'" in refusal
    top = box.start(box.luasamp, "top", "--every", 0.2, "-p", skynet.pid)
    assert any(re.search(r"%  scene +[1-4]\d  serve.simulate", line) for line in top.stdout)


@pytest.mark.full
@needs_skynet
def test_a_callee_is_named_however_it_is_addressed(box):
    box.write("stuck.lua", """local skynet = require "skynet"
        skynet.start(function() skynet.dispatch("lua", function() skynet.wait() end) end)""")
    box.write("caller.lua", """local skynet = require "skynet.manager"
        skynet.start(function()
          local stuck = skynet.newservice("stuck")
          skynet.name(".slow", stuck)
          skynet.fork(function() end) -- the first caller gets this one from the pool
          skynet.yield()
          for _, address in ipairs({ stuck, ".slow", skynet.address(stuck) }) do
            skynet.fork(function() skynet.call(address, "lua") end)
          end
        end)""")
    skynet = start_queue(box, start="caller")
    merged = r"3 coroutines in service caller\n    \[call to stuck\]\n"
    wait_until(lambda: re.search(merged, box.run(box.luasamp, "dump", "--coroutines",
                                                 skynet.pid).stdout), "three equal waits")


@pytest.mark.full
@pytest.mark.parametrize("name", ["lua5.1", "lua5.4", "luajit"])
def test_waits_have_their_coroutines_labels(box, name):
    box.write("job.lua", """local label, kept = require("luasamp").label, {}
        local function wait(route) label("route", route); coroutine.yield() end
        for i = 1, 4 do
          kept[i] = coroutine.create(wait)
          coroutine.resume(kept[i], i == 1 and "home" or "cart")
        end
        print("ready"); io.stdout:flush(); io.read()""")
    process = box.start(name, "job.lua", env=environment(box), stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    profile = attach(box, process.pid, "--by", "route", "-F", 999, "--max", 2000)
    assert {stack[1] for stack in profile.stacks} == {"[route home]", "[route cart]"}
    assert abs(profile.share("[route cart]") - 75) <= margin(75, profile.samples)


@pytest.mark.full
@pytest.mark.parametrize("profile", ["docker", "systemd"])
def test_a_confined_program_is_read_from_outside(box, profile):
    process = start_case(box, "lua5.4", "shapes", box.hosts / "hazards/confine", profile)
    assert attach(box, process.pid, "--max", 50).through("ticker").total
    stop_case(box, process)
