"""`luasamp latency --coroutines`."""
import re
import shutil
import signal

import pytest

from attaching import have_timers
from awaiting import Checkout, start_queue
from harness import PATIENCE, wait_until
from labelled import environment
from needs import needs_skynet
from profiles import function_of
from test_latency import AMOUNT, LIBRARIES, ROUNDING, Report, seconds

WORK = ("latency", "--coroutines")


def rows(text):
    """By handler: the count, the longest, and the suspended percentage."""
    return {function_of(name): (int(count), seconds(longest), float(suspended))
            for count, _, _, longest, _, suspended, name
            in re.findall(rf"^ *(\d+){AMOUNT * 4} +\S+% +\S+% +\S+% +(\S+)%  (.*)$", text, re.M)}


def entry(text, heading, name):
    entries = re.split(r"\n(?= +[\d.]+ [num]?s  )", text.split(heading)[1])[1:]
    return next(entry for entry in entries if name in entry.split("\n")[0])


def host(box, library, case):
    return box.hosts / "latency" / library, box.scripts / "work.lua", case


def assert_slow_piece(text):
    slow = entry(text, "The slowest pieces:", "handlers.slow")
    running, blocked, suspended = map(seconds, re.search(
        rf"running{AMOUNT}, blocked{AMOUNT}, suspended{AMOUNT} in 1 yield\b", slow).groups())
    assert running * ROUNDING >= 0.03 and blocked * ROUNDING >= 0.039
    assert suspended * ROUNDING >= 0.1
    assert re.search(r"at   coroutine.yield, suspended for .*\n +from await_reply .*\n"
                     r" +from handlers.slow ", slow), slow
    return running + blocked + suspended


@pytest.mark.full(but=["lua5.4", "luajit-5.1"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_pooled_work_is_timed_by_its_handler(box, library):
    text = box.run(box.luasamp, *WORK, "--", *host(box, library, "once")).stdout
    took = float(re.search(r"TOOK (\S+)", text)[1])
    found = rows(text)
    assert {name: row[0] for name, row in found.items()} == \
        {"handlers.quick": 101, "handlers.slow": 1, "handlers.broken": 1, "forked": 1}, text
    assert found["handlers.quick"][2] == 0
    assert 0.17 / ROUNDING <= found["handlers.slow"][1] <= took * ROUNDING
    assert assert_slow_piece(text) <= took * ROUNDING
    assert "\n1 more had not ended\n" in text
    assert "had not ended\n" in entry(text, "Pieces that had not ended", "handlers.stuck")


@pytest.mark.full
@pytest.mark.parametrize("recorded", [False, True])
def test_a_running_program_is_timed_too(box, recorded):
    process = box.start(*host(box, "lua5.4", "forever"),
                        env={"LD_PRELOAD": box.library} if recorded else {})
    assert process.stdout.readline().startswith("TOOK")
    assert_slow_piece(box.run(box.luasamp, *WORK, "--max", 400, "-p", process.pid).stdout)


def test_a_lua_without_hooks_is_sent_to_await(box):
    said = box.run(box.luasamp, *WORK, "lua5.4", "-e", "coroutine.wrap(print)()", status=1).stderr
    assert "`luasamp record --mode await`" in said


@pytest.mark.full(but=["1024"])
@pytest.mark.parametrize("cached", [1024, 0])
def test_requests_are_timed_across_their_upstream_calls(box, cached):
    with Checkout(box, f"lua_thread_cache_max_entries {cached};") as server:
        server.start()
        loads = [box.start("wrk", "-t1", f"-c{count}", f"-d{PATIENCE}s", "--timeout", "60s",
                           f"http://127.0.0.1:{server.port}{path}")
                 for count, path in ((4, "/quote"), (1, "/in_stock"))]
        agent = box.start(box.luasamp, *WORK, "--by", "uri", "-p", server.master)
        wait_until(lambda: have_timers(server.workers()), "the injection")
        for _ in range(3):
            server.get("/quote")
            server.get("/in_stock")
        agent.send_signal(signal.SIGINT)
        text = agent.communicate(timeout=PATIENCE)[0]
        for load in loads:
            load.kill()
    found = rows(text)
    _, longest, suspended = found["[uri /quote] checkout.quote"]
    assert longest >= 0.04 and suspended > 50, text
    assert found["[uri /in_stock] checkout.in_stock"][0], text
    assert re.search(r"at   tcpsock:receive, .*\n +from get .*\n +from ask_price ",
                     entry(text, "The slowest pieces:", "checkout.quote"))


@needs_skynet
def test_messages_are_timed_by_their_real_handlers(box):
    skynet = start_queue(box)
    text = box.run(box.luasamp, *WORK, "--max", 200, "-p", skynet.pid).stdout
    assert set(rows(text)) == {"[service scene] handlers.move", "[service chat] handlers.say"}, text


@pytest.mark.full
@needs_skynet
def test_a_message_keeps_the_label_that_its_handler_set(box):
    shutil.copy(box.modules / "luasamp.lua", box.dir)
    box.write("shop.lua", """local skynet, label = require "skynet", require("luasamp").label
        local handlers = {}
        function handlers.buy() label("kind", "paid") end
        function handlers.look() end
        skynet.start(function()
          skynet.dispatch("lua", function(_, _, name) skynet.retpack(handlers[name]()) end)
          skynet.fork(function()
            while true do
              skynet.call(skynet.self(), "lua", "buy")
              skynet.call(skynet.self(), "lua", "look")
              skynet.sleep(1)
            end
          end)
        end)""")
    skynet = start_queue(box, start="shop")
    text = box.run(box.luasamp, *WORK, "--by", "kind", "--max", 20, "-p", skynet.pid).stdout
    assert set(rows(text)) == {"[service shop] [kind paid] handlers.buy",
                               "[service shop] handlers.look"}, text


@pytest.mark.full
def test_single_calls_have_labels_too(box):
    box.write("job.lua", """local host, label = ..., require("luasamp").label
        local function handle(route) label("route", route) end
        for _, route in ipairs({ "cart", "home", "cart" }) do
          host.resume(coroutine.create(handle), route)
        end""")
    text = box.run(box.luasamp, "latency", "--by", "route", "--", box.hosts / "latency/luajit-5.1",
                   "job.lua", "", env=environment(box)).stdout
    assert {name: row.count for (_, name), row in Report(text).rows.items()} == \
        {"[route cart] handle": 2, "[route home] handle": 1}
