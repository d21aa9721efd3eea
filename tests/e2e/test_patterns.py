"""--patterns: the right pattern under each match, with its true share."""
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import luajits
import luas
import perls
from attaching import attach, let_run
from harness import some
from needs import needs_perf, needs_skynet
from nginx import Nginx
from profiles import Profile, function_of
from shares import FAST, assert_at_least, assert_true_shares, pooled, seconds_at, truths
from test_lua_builds import debian

OTHERS = "[other patterns]"
PERL_WAYS = {
    "literal": ("CORE::match", r"\w+\s\d|literal"),
    "interpolated": ("CORE::match", r"\w+\s\d|interpolated"),
    "first": ("CORE::match", r"\w+\s\d|first"),
    "second": ("CORE::match", r"\w+\s\w+\d|second"),
    "replacing": ("CORE::subst", r"[a-z]+\s|replacing"),
    "splitting": ("CORE::split", r"\s+(?=d)|splitting"),
}
LUA_WAYS = {
    "finding": "%a+%s%d finding", "matching": "(%a+)%s%d matching",
    "long": "%a+%s%d long " + "y" * 60, "replacing": "[replacing]+%s",
    "calling": "%a*[^calling] d", "iterating": "%a*[^iterating] d",
}
NGX_WAYS = ["match", "find", "sub", "gsub", "call", "gmatch", "split", "literal"]
RULE = r"[regex (?:\w+\s+){1,12}(?:prize|winner)s?\W]"


def frame(pattern):
    return f"[regex {pattern}]"


def is_pattern(name):
    return name.startswith("[regex ")


def patterns(profile):
    return set(filter(is_pattern, profile.frames()))


def record(box, *command, options=(), rate=FAST):
    run = box.run(box.luasamp, "record", *rate, "--patterns", "-o", "out.folded", *options, "--",
                  *command)
    profile = Profile.read(box.dir / "out.folded", run.stderr)
    profile.out = run.stdout
    return profile


def test_the_example_names_its_slow_rule(box):
    job = "perl", box.examples / "perl/rules.pl", 700
    plain = box.run(box.luasamp, "record", "-o", "plain.folded", "--", *job)
    assert re.search(r"Matching patterns takes \d\d+% of the time: --patterns", plain.stderr)
    assert not patterns(Profile.read(box.dir / "plain.folded"))
    said = record(box, *job, rate=()).said
    assert said.split("function\n")[1].split("\n")[0].endswith(f"%  {RULE}"), said
    assert "--patterns" not in said


@pytest.mark.full
def test_a_little_matching_gets_no_advice(box):
    said = luas.record(box, "lua5.4", "-e", """while os.clock() < 0.5 do
        for _ = 1, 1e5 do end string.find(("a"):rep(30), "a*b") end""").said
    assert "samples" in said and "atterns" not in said


def assert_perl_ways(profile):
    for name, (op, pattern) in some(PERL_WAYS.items()):
        matching = profile.through(f"main::{name}", op)
        assert patterns(matching) == {frame(pattern)}
        assert_at_least(matching.through(op, frame(pattern)), matching, 98)
    evaluating = profile.through("main::evaluating")
    assert patterns(evaluating) == {frame(r"\w+\d|dolor|evaluating")}
    calling = profile.through("main::callback")
    assert calling.total and not patterns(calling)
    assert patterns(profile.through("main::repeating")) <= {frame(r"\w+\s\d|repeating")}
    assert re.search(r"in \d+\.\d% of that, the pattern is not known", profile.said)


@pytest.mark.full(but=["system"])
@pytest.mark.parametrize("version", perls.ALL)
def test_each_way_of_matching_in_perl(box, version):
    job = perls.find(version), box.scripts / "patterns/ways.pl", 0.4
    assert_perl_ways(pooled(lambda: record(box, *job)))


def assert_lua_ways(profile, names=LUA_WAYS):
    for name in some(names):
        running = profile.through(f"ways.{name}")
        assert patterns(running) == {frame(LUA_WAYS[name])}
        other_work = {"[gc]", "callback", "lua_pushcclosure"}  # the last makes gmatch's iterator
        matching = running.where(lambda stack: any(part.startswith("string.") for part in stack)
                                 and not other_work & set(map(function_of, stack)))
        assert_at_least(matching.through(frame(LUA_WAYS[name])), matching, 95)
    calling = profile.through("callback")
    assert calling.total and not patterns(calling)


def lua_ways(box, lua):
    return pooled(lambda: record(box, lua, box.scripts / "patterns/ways.lua", 0.3))


@pytest.mark.full(but=["lua5.4"])
@pytest.mark.parametrize("version", luas.DEBIAN + luas.CONDA)
def test_each_string_function_of_lua(box, version):
    assert_lua_ways(lua_ways(box, luas.find(version)))


@pytest.mark.full(but=["luajit2"])
@pytest.mark.parametrize("package", luajits.EVERY)
def test_each_string_function_of_luajit(box, package):
    assert_lua_ways(lua_ways(box, luajits.find(box.stage, package)))


@pytest.mark.full
@needs_skynet
def test_skynets_lua(box):
    assert_lua_ways(lua_ways(box, Path(os.environ["SKYNET_DIR"]) / "3rd/lua/lua"))


@pytest.mark.full
@pytest.mark.parametrize("version, linking", [("5.1", "plain"), ("5.4", "stripped")])
def test_a_lua_without_exports(box, version, linking):
    """Only a symbol tells gmatch's iterator."""
    assert_lua_ways(lua_ways(box, debian(box, version, linking)),
                    LUA_WAYS.keys() - ({"iterating"} if linking == "stripped" else set()))


@pytest.mark.full
def test_shares_match_the_truth(box):
    def run():
        profile = record(box, "perl", box.scripts / "patterns/ways.pl", seconds_at(FAST))
        shares = truths(profile.out)
        return profile, {frame(PERL_WAYS[name][1]): shares[name]
                         for name in ("literal", "interpolated", "first", "second")}
    assert_true_shares(run)


@pytest.mark.full
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
@pytest.mark.parametrize("interpreter, script, pattern", [
    ("perl", "ways.pl", PERL_WAYS["second"][1]), ("lua5.4", "ways.lua", LUA_WAYS["matching"]),
    ("luajit", "ways.lua", LUA_WAYS["matching"])], ids=["perl", "lua", "luajit"])
def test_attaching(box, engine, interpreter, script, pattern):
    job = box.start(interpreter, box.scripts / "patterns" / script, 600)
    let_run(job.pid, 0.1)
    profile = attach(box, job.pid, "--patterns", "--engine", engine, "-F", 499, "--max", 200)
    assert frame(pattern) in patterns(profile)


def test_any_text_survives_every_format(box):
    box.write("job.lua", r"""
local text, patterns = ("a"):rep(300), {
  "a*b;c (x.lua:1)", "a*b\n\0\255<&>'\"", "a*b 0x1+0x2 : %%\\x20@0x_%[k", "a*b" .. ("é"):rep(1e5) }
while os.clock() < 0.3 do
  for _, pattern in ipairs(patterns) do text:gsub(pattern, "") end
end""")
    box.run(box.luasamp, "record", "-F", 999, "--patterns", "-o", "out.pb.gz", "lua5.4", "job.lua")

    def report(*words):
        return box.run(box.luasamp, "report", *words).stdout
    shown = patterns(Profile.parse(report("-f", "out.pb.gz")))
    long, = (name for name in shown if "é" in name)
    assert re.fullmatch(r"\[regex a\*bé+\.\.\.#[0-9a-f]{8}\.\.\.é+\]", long)
    assert shown - {long} == {r"[regex a*b\x3bc (x.lua:1)]", r"""[regex a*b\x0a\x00\xff<&>'"]""",
                              r"[regex a*b 0x1+0x2 : %%\x20@0x_%[k]"}
    for name in ("out.folded", "out.bt"):
        report("-o", name, "out.pb.gz")
        assert patterns(Profile.parse(report("-f", name))) == shown
        table = report(name)
        assert all(f"  {pattern}\n" in table for pattern in some(shown)), table
    speedscope = json.loads(report("--format", "speedscope", "-o", "-", "out.pb.gz"))
    assert shown <= {entry["name"] for entry in speedscope["shared"]["frames"]}
    drawn = ElementTree.fromstring(report("--format", "svg", "-o", "-", "out.pb.gz"))
    assert all(pattern in "".join(drawn.itertext()) for pattern in some(shown))


@pytest.mark.full
@pytest.mark.parametrize("processes", [1, 3])
@needs_perf
def test_endless_patterns_are_limited(box, processes):
    """A pattern that comes late and stays is named all the same."""
    script = box.write("job.lua", """
local text, count = ("a"):rep(40), 0
while os.clock() < tonumber(arg[1]) do count = count + 1 text:find("a*b" .. arg[2] .. count) end
for _ = 1, 1e4 do text:find("a*late") end""")
    for seconds in some([0.7, 1.5, 4, 12]):
        profile = record(box, "sh", "-c", "; ".join(
            f"lua5.4 {script} {seconds / processes} {name}" for name in "xyz"[:processes]))
        if profile.through(OTHERS).total:
            break
    assert 2048 <= len(patterns(profile)) < 2500
    assert profile.through("string.find", OTHERS).total and frame("a*late") in patterns(profile)
    assert profile.said.count("distinct patterns") == 1


def ngx_frame(name):
    return frame(r"(\w+\s){1,4}\d|" + name)


def serve(box, query, seconds, options=("--patterns",)):
    """A profile of nginx's worker, and the true shares."""
    with Nginx(box, workers=1, daemon=False) as server:
        shutil.copy(box.scripts / "patterns/ngx_ways.lua", box.dir / "gateway.lua")
        recording = server.start(box.luasamp, "record", *FAST, *options, "-o", "out.folded", "--")
        shares = truths(server.get(f"/orders?seconds={seconds}&{query}"))
        server.stop()
        said = recording.communicate()[1]
    return Profile.read(box.dir / "out.folded", said), shares


def assert_ngx_ways(profile, names):
    assert patterns(profile) == set(map(ngx_frame, names))
    for name in some(NGX_WAYS):
        assert patterns(profile.through(f"ways.{name}")) <= {ngx_frame(name)}


@pytest.mark.full(but=["options=jo"])
@pytest.mark.parametrize("query", ["options=jo", "options=o", "options=do", "options=jo&stack=1",
                                   "options=jo&interpreted=1"])
def test_each_function_of_ngx_re(box, query):
    profile = pooled(lambda: serve(box, query, 0.4, ["--patterns", "--frames", "all"])[0])
    assert_ngx_ways(profile, NGX_WAYS)
    matching = profile.through("ngx_http_lua_ffi_exec_regex")
    assert_at_least(matching.where(lambda stack: any(map(is_pattern, stack))), matching, 98)
    assert_at_least(profile.where(luajits.is_whole), profile, 98)


@pytest.mark.full
@pytest.mark.parametrize("query, unproved", [("options=j", {"gmatch", "split", "call"}),
                                             ("options=&interpreted=1", {"gmatch", "split"})])
def test_ngx_re_without_its_cache(box, query, unproved):
    """A trace leaves some work to the interpreter, where a callback's pattern is known."""
    profile = pooled(lambda: serve(box, query, 0.4)[0])
    assert_ngx_ways(profile, set(NGX_WAYS) - unproved |
                    ({"call"} if ngx_frame("call") in patterns(profile) else set()))
    assert "the pattern is not known" in profile.said


@pytest.mark.full
def test_ngx_re_has_its_true_shares(box):
    """Without PCRE's compiler, nearly all of each way's time is in the match."""
    def run():
        profile, shares = serve(box, "options=o", seconds_at(FAST))
        return (profile.where(lambda stack: is_pattern(stack[-1])),
                {ngx_frame(name): share for name, share in shares.items()})
    assert_true_shares(run)


@pytest.mark.full
def test_ngx_re_gets_the_advice_and_is_read_from_outside(box):
    assert "--patterns shows which" in serve(box, "options=jo", 0.3, options=())[0].said
    with Nginx(box, workers=1, daemon=False) as server:
        shutil.copy(box.scripts / "patterns/ngx_ways.lua", box.dir / "gateway.lua")
        server.start()
        with server.loaded("/orders?seconds=0.01&options=jo"):
            profile = attach(box, server.workers()[0], "--patterns", "--engine", "ptrace",
                             "-F", 499, "--max", 400)
    assert_ngx_ways(profile, NGX_WAYS)
