"""Labels that scripts set: in each runtime, by each engine, and within their limits."""
import os
import re
import subprocess
from pathlib import Path

import pytest

import luajits
import luas
import perls
import pprofs
from attaching import let_run
from beside import Recorded, finish_profile, start_beside
from harness import PATIENCE, REPO, some, wait_until
from labelled import ROUTES, assert_routes, command, environment, pairs, value
from needs import needs_skynet
from profiles import Profile, function_of
from pyroscope import Pyroscope
from shares import FAST, TICK

OTHER = "[other]"
MOST_VALUES = 1000
SPIN = "local function spin(n) local x = 0 for i = 1, n do x = (x + i) % 7 end return x end"


def record(box, *words, options=(), rate=FAST):
    return luas.record(box, *words, options=[*rate, *options], env=environment(box))


def until_every_route(take, routes=frozenset(ROUTES)):
    """Records until each route's function has been seen, which is nearly always at once."""
    stacks = {}
    for _ in range(10):
        stacks.update(take().stacks)
        if {due for due, _ in pairs(stacks)} >= routes:
            break
    assert_routes(Profile(stacks), routes)
    return Profile(stacks)


def find(stage, name):
    if name.startswith("luajit"):
        return luajits.find(stage, name)
    return perls.find(name[5:]) if name.startswith("perl-") else luas.find(name)


@pytest.mark.full(but=["lua5.4", "luajit2", "perl-system"])
@pytest.mark.parametrize("name", [*luas.DEBIAN, *luas.CONDA, *luajits.EVERY,
                                  *(f"perl-{version}" for version in perls.ALL)])
def test_a_label_follows_its_coroutine(box, name):
    job = command(box, find(box.stage, name), 0.3)
    profile = until_every_route(lambda: record(box, *job, options=["--by", "route,tenant"]))
    assert pairs(profile.stacks, lambda stack: value(stack, "tenant")) == \
        {("cart", "a long name " * 5), *((route, "none") for route in ROUTES - {"cart"})}


@pytest.mark.full
def test_each_perl_thread_has_its_own(box):
    job = command(box, "perl", 0.5, "threads")
    until_every_route(lambda: record(box, *job, options=["--by", "route"]),
                      {"main", "cart", "none"})


def start(box, *job):
    process = box.start(*job, env=environment(box))
    assert process.stdout.readline() == "ready\n"
    return process


def watch(box, pid, *options):
    agent = start_beside(box, pid, "record", "-f", "--by", "route", *options)
    let_run(pid, 0.15)
    return finish_profile(agent)


@pytest.mark.full(but=["luajit-ptrace"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
@pytest.mark.parametrize("interpreter", ["lua5.1", "lua5.4", "luajit", "perl"])
def test_labels_that_were_set_before_attaching(box, interpreter, engine):
    job = start(box, *command(box, interpreter, 0))
    until_every_route(lambda: watch(box, job.pid, "-F", 499, "--engine", engine))
    box.write("stop", "")
    assert job.wait(PATIENCE) == 0


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("interpreter", ["lua5.4", "luajit", "perl"])
def test_waits_have_labels(box, interpreter):
    job = start(box, *command(box, interpreter, 0, "nap"))

    def take():
        run = box.run(box.luasamp, "record", "-f", "--mode", "offcpu", "--by", "route", "-t", 0.4,
                      "-p", job.pid)
        return Profile.parse(run.stdout, run.stderr)
    until_every_route(take)


@pytest.mark.full
@pytest.mark.parametrize("interpreter", ["lua5.4", "luajit"])
def test_allocations_have_labels(box, interpreter):
    options = "--mode", "alloc", "--alloc-interval", "64K", "--by", "route"
    until_every_route(lambda: record(box, *command(box, interpreter, 0.1, "grow"), options=options,
                                     rate=()))


@pytest.mark.full
def test_beside_a_recording_that_shows_no_labels(box):
    first = Recorded(box, "preloaded", *command(box, "lua5.4", 0), options={"frequency": 250},
                     env=environment(box))
    assert first.process.stdout.readline() == "ready\n"
    until_every_route(lambda: watch(box, first.pid, *TICK, "--engine", "signal"))
    refusal = box.run(box.luasamp, "record", "--engine", "signal", "--by", "uri", "-p", first.pid,
                      status=1)
    assert "has no --by uri" in refusal.stderr
    box.write("stop", "")
    first.finish()


@needs_skynet
@pytest.mark.full
@pytest.mark.parametrize("mode", ["cpu", "alloc"])
def test_skynet_s_next_message_does_not_inherit_a_label(box, mode):
    skynet = Path(os.environ["SKYNET_DIR"]).resolve()
    text = (box.examples / "skynet/config").read_text().replace('"game"', '"main"')
    config = box.write("config", text.replace('lua_path = "', 'lua_path = "$MODULES;'))
    env = {"SKYNET_DIR": skynet, "GAME_DIR": box.scripts / "labels/skynet", "GAME_SECONDS": 0.3,
           "MODULES": box.modules / "?.lua"}
    until_every_route(lambda: luas.record(box, skynet / "skynet", config, env=env,
                                          options=["--mode", mode, "--by", "route"]),
                      ROUTES - {"main"})


def job(box, text, interpreter="lua5.4"):
    box.write("job.lua", f'local label = require("luasamp").label {SPIN}\n{text}')
    return interpreter, "job.lua"


def spinning(profile):
    return [sample for sample in profile.samples if "spin" in map(function_of, sample.frames)]


def test_labels_reach_pprof_pyroscope_and_the_page_as_text(box):
    odd = '<b>;"é\x1b'
    words = job(box, r'''label("route", '<b>;"é\27') label("trace-id", "0xf00d")
        label("service_name", "mine") label("pid", "1") label("a b", "c") label(("k"):rep(65), "v")
        label("fits", ("x"):rep(200)) label("long", ("x"):rep(201)) label("nul", "a\0b")
        while os.clock() < 0.2 do spin(1e4) end''')
    with Pyroscope() as server:
        said = box.run(box.luasamp, "record", *TICK, "--push", server.url, "-o", "out.pb.gz", "--",
                       *words, env=environment(box)).stderr
    common = {"route": odd.replace("\x1b", r"\x1b"), "fits": "x" * 200, "long": OTHER, "nul": OTHER}
    next(box.dir.glob("out-*.pb.gz")).rename(box.dir / "out.pb.gz")
    saved = pprofs.decode((box.dir / "out.pb.gz").read_bytes())
    for sample in some(spinning(saved)):
        assert sample.labels.pop("pid") != "1"
        assert {key: text for key, text in sample.labels.items()
                if key not in ("tid", "thread", "activity")} == \
            {**common, "trace-id": "0xf00d", "service_name": "mine"}
    for sample in some(spinning(server.profiles[0])):
        assert {**common, "trace_id": "0xf00d", "sample_service_name": "mine",
                "service_name": "lua5.4"}.items() <= sample.labels.items()
    for warning in ("'pid' is left out", "'a b' is left out", "1 to 64 bytes",
                    "label long is over 200 bytes", "label nul is over 200 bytes long or holds"):
        assert said.count(warning) == 1, said
    box.run(box.luasamp, "report", "-o", "out.html", "out.pb.gz")
    page = (box.dir / "out.html").read_text()
    assert '["trace-id","0xf00d"]' in page and odd[:5] not in page
    box.run(box.luasamp, "report", "--by", "trace-id", "--where", "long=[other]", "-o",
            "out.folded", "out.pb.gz")
    shown = box.run(box.luasamp, "report", "-f", "--where", "trace-id=0xf00d", "out.folded").stdout
    assert {value(stack, "trace-id") for stack in Profile.parse(shown).stacks} == {"0xf00d"}


def ids_of(profile):
    return {value(stack, "id") for stack in profile.stacks} - {"none"}


def test_values_beyond_the_limit_are_other(box):
    """Each id makes an allocation that is large enough to be sampled."""
    words = job(box, 'for id = 1, 1500 do label("id", id) local _ = ("x"):rep(100):rep(1000) end')
    options = "--mode", "alloc", "--alloc-interval", "4K", "--by", "id"
    profile = record(box, *words, options=options, rate=())
    assert ids_of(profile) == {*map(str, range(1, MOST_VALUES + 1)), OTHER}
    assert profile.said.count(f"the label id has over {MOST_VALUES} values") == 1
    late = record(box, *words, options=[*options, "--where", "id=1400"], rate=())
    assert ids_of(late) == {"1400"} and "has over" not in late.said


@pytest.mark.full
def test_each_period_has_room_for_new_values(box):
    words = job(box, """for id = 1, 1800 do
        label("id", id) local _ = ("x"):rep(100):rep(1000)
        if id == 900 then os.execute("until [ -e go ]; do sleep 0.01; done") end end""")
    agent = box.start(box.luasamp, "record", "--mode", "alloc", "--alloc-interval", "4K", "--every",
                      0.2, "-o", "%t.pb.gz", "--", *words, env=environment(box))

    def ids():
        return {sample.labels.get("id") for path in box.dir.glob("2*.pb.gz")
                for sample in pprofs.decode(path.read_bytes()).samples}
    wait_until(lambda: "900" in ids(), "the first half's period")
    box.write("go", "")
    assert agent.wait(PATIENCE) == 0
    assert ids() - {None} == set(map(str, range(1, 1801)))


def test_too_many_labels_and_a_missing_one_are_told(box):
    words = job(box, """for i = 1, 20 do label("k" .. i, "v") end
        while os.clock() < 0.1 do spin(1e4) end""")
    said = record(box, *words, options=["--by", "route,uri"]).said
    assert "more than 16 labels at once" in said
    assert "no sample had the label route: a script sets it" in said
    assert "no sample had the label uri: nginx" in said


@pytest.mark.full
@pytest.mark.parametrize("interpreter", ["lua5.4", "luajit", "perl"])
def test_a_label_is_never_seen_half_written(box, interpreter):
    words = job(box, """while os.clock() < 0.5 do for i = 1, 1000 do
        label("id", i % 3 > 0 and (i % 2 == 0 and "a" or "b"):rep(30 + i % 3 * 9) or nil) end
        end""", interpreter)
    if interpreter == "perl":
        words = "perl", "-MLuasamp", "-e", """while (times < 0.5) {
            Luasamp::label(id => $_ % 3 ? scalar(($_ % 2 ? 'b' : 'a') x (30 + $_ % 3 * 9)) : undef)
                for 1 .. 1000 }"""
    assert set(some(ids_of(record(box, *words, options=["--by", "id"])))) <= \
        {letter * size for letter in "ab" for size in (39, 48)}


@pytest.mark.full(but=["luajit2"])
@pytest.mark.parametrize("package", luajits.EVERY)
def test_a_loop_that_sets_labels_is_compiled_whole(box, package):
    words = job(box, """local util = require("jit.util")
        local function ends(loop)
          local seen = {}
          label("id", 0)
          jit.flush()
          local function note(what, trace)
            if what == "abort" then seen[#seen + 1] = what end
            if what == "stop" then seen[#seen + 1] = util.traceinfo(trace).linktype end
          end
          jit.attach(note, "trace") loop() jit.attach(note)
          print(table.concat(seen, " "))
        end
        local function loop() for i = 1, 1000 do label("id", i) end end
        ends(loop) coroutine.wrap(ends)(loop)""", luajits.find(box.stage, package))
    in_main, in_coroutine = box.run(*words, env=environment(box)).stdout.splitlines()
    for ends in in_main.split(), in_coroutine.split():
        assert "loop" in ends and not {"abort", "stitch"} & set(ends)


@pytest.mark.parametrize("words, complaint", [
    (("lua5.4", "-e", "require('luasamp').label(nil, 'x')"),
     r"\(command line\):1: bad argument #1 to 'label' \(string expected, got nil\)"),
    (("perl", "-MLuasamp", "-e", "Luasamp::label(a => 1, b => 2)"), "Usage: .* at -e line 1")])
def test_a_wrong_call_is_an_error_at_its_line(box, words, complaint):
    assert re.search(complaint, box.run(*words, env=environment(box), status=None).stderr)


@pytest.mark.parametrize("interpreter", ["lua5.1", "luajit"])
def test_the_module_in_a_sandbox_and_loaded_twice(box, interpreter):
    words = job(box, """label("first", "1") package.loaded.luasamp = nil
        require("luasamp").label("second", "2")
        local bare = {}
        for name, value in pairs(_G) do bare[name] = type(value) == "function" and value or nil end
        bare.coroutine = coroutine
        setfenv(assert(loadfile(arg[1])), bare)().label("third", "3")
        while os.clock() < 0.1 do spin(1e4) end""", interpreter)
    profile = record(box, *words, box.modules / "luasamp.lua",
                     options=["--by", "first,second,third"])
    assert {stack[1:3] for stack in profile.through("spin").stacks} == {("[first 1]", "[second 2]")}


@pytest.mark.full
def test_make_install_puts_the_modules_where_interpreters_look(box):
    subprocess.run(["make", "-C", REPO, "install-modules", f"DESTDIR={box.dir}"], check=True,
                   env={"PATH": os.environ["PATH"]}, capture_output=True)
    for interpreter in (*luas.DEBIAN, "luajit"):
        box.run(interpreter, "-e", f'package.path = package.path:gsub("/usr/", "{box.dir}/usr/") '
                                   'require("luasamp").label("route", "a")')
    box.run("perl", "-e", f'@INC = (@INC, map {{ "{box.dir}$_" }} @INC); require Luasamp')
