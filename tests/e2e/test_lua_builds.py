"""Interpreters that cannot be calibrated: right frames for PUC Lua, and the truth for the rest."""
import os
import re
import subprocess
from pathlib import Path

import pytest

import luas
from attaching import let_run
from harness import REPO, some
from needs import need_namespaces, needs_skynet
from outside import dump, names, places, start_ready, wait_for_states
from profiles import Profile
from shares import FAST, assert_at_least, assert_true_shares, pooled, seconds_at, truths

HOSTS = REPO / "tests/hosts"
ENGINES = {"preloaded": (), "ptrace": ("--engine", "ptrace")}
LINKINGS = {
    "plain": "", "stripped": "-s", "fixed": "-no-pie", "static": "-static -s", "c++": "",
    "static-pie": "-static-pie", "few exports": "-Wl,--export-dynamic-symbol=lua_{newstate,load}",
    "no index": "-Wl,--no-eh-frame-hdr", "exports, no index": "-Wl,-E,--no-eh-frame-hdr",
}
CHAINS = {
    "gsub": ["string.gsub", "replace", "spin"],
    "tail": ["[tail call]", "tail_callee", "spin"],
    "nested": ["[coroutine]", "outer", "coroutine.resume", "[coroutine]", "inner", "spin"],
}


def link(box, flags, compiler=f"cc {HOSTS}/lua/bare.c"):
    subprocess.run(["bash", "-c", f"{compiler} -O2 -o host {flags} -lm -ldl -pthread"],
                   cwd=box.dir, check=True, capture_output=True)
    return box.dir / "host"


def debian(box, version, linking="plain"):
    flags = f"-I/usr/include/lua{version} {LINKINGS[linking]} -l:liblua{version}"
    if linking != "c++":
        return link(box, flags + ".a")
    return link(box, flags + "-c++.a",
                f"c++ -DSOURCE='\"{HOSTS}/lua/bare.c\"' {HOSTS}/lua/as_cxx.cc")


def rewrite(host, old, new):
    content = host.read_bytes()
    assert old in content
    host.write_bytes(content.replace(old, new))
    return host


def attached(box, process, *options):
    result = box.run(box.luasamp, "record", "-F", 250, "--max", 60, "-o", "attached.folded",
                     *options, "-p", process.pid)
    return Profile.read(box.dir / "attached.folded", result.stderr)


def sampled(profile):
    return profile.where(lambda stack: "[not sampled]" not in stack)


def failed_percent(profile):
    return float(re.search(r"script walk in ([\d.]+)%", profile.said)[1])


def assert_chains(record):
    """One slow ptrace stop earns the program a rest as long as a case, so runs are pooled."""
    profile = pooled(record, 100)
    assert_at_least(profile.through("<main>"), sampled(profile), 98)
    for case, chain in some(CHAINS.items()):
        part = profile.through(f"cases.{case}")
        assert_at_least(part.through("<main>", f"cases.{case}", *chain), part, 90)
    assert "native frames only" not in profile.said and failed_percent(profile) < 2
    return profile


def assert_right_in_every_way(box, host):
    for options in some(ENGINES.values()):
        # Twice, since the program does not wait while the ptrace engine reads its file.
        assert_chains(
            lambda: luas.shapes(box, host, *CHAINS, *CHAINS, seconds=0.1, options=options))
    process = start_ready(box, host, box.scripts / "outside/stuck.lua")
    let_run(process.pid, 0.01)
    (thread,) = dump(box, process.pid)["threads"]
    assert places(thread) == [("spin", 2), ("serve", 8), ("<main>", 12)]
    said = box.run(box.luasamp, "doctor", process.pid).stdout
    assert re.search(r"^ok +runtime +Lua 5\.\d.*, supported", said, re.M), said
    profile = attached(box, process)
    assert_at_least(profile.through("<main>", "serve", "spin"), sampled(profile), 99)


@pytest.mark.full(but=["5.4-c++"])
@pytest.mark.parametrize("version, linking", [
    *(("5.4", linking) for linking in LINKINGS),
    *((f"5.{minor}", linking) for minor in (1, 2, 3) for linking in ("plain", "static", "c++"))])
def test_a_lua_without_exports(box, version, linking):
    assert_right_in_every_way(box, debian(box, version, linking))


@pytest.mark.full
@pytest.mark.parametrize("version", ["5.1", "5.2", "5.3", "5.4"])
def test_a_lua_whose_version_string_was_dropped(box, version):
    """As by link-time optimisation."""
    assert_right_in_every_way(box, rewrite(debian(box, version, "stripped"), b"$Lua", b"\0\0\0\0"))


@pytest.mark.full
@needs_skynet
@pytest.mark.parametrize("linking", ["plain", "static"])
def test_skynets_lua_is_not_taken_for_the_stock_one(box, linking):
    lua = Path(os.environ["SKYNET_DIR"]) / "3rd/lua"
    assert_right_in_every_way(box, link(box, f"-I{lua} {LINKINGS[linking]} {lua}/liblua.a"))


def test_the_first_samples_have_script_frames_too(box):
    box.write("short.lua", "while os.clock() < 0.05 do for _ = 1, 1e5 do end end")
    profile = luas.record(box, debian(box, "5.4"), "short.lua")
    assert profile.through("main", "<main>").total
    assert "luaV_execute" not in profile.frames(), profile  # as a sample shows that was not read


@pytest.mark.full
def test_shares_match_the_truth(box):
    host = debian(box, "5.4", "stripped")

    def record():
        profile = luas.record(box, host, box.scripts / "split.lua", "gsub", seconds_at(FAST),
                              options=FAST)
        return profile, truths(profile.out)
    assert_true_shares(record)


@pytest.mark.full
def test_symbols_give_the_collector_and_hide_the_plumbing(box):
    advice = "no [gc] frames: keep its symbol table"
    assert advice in luas.shapes(box, debian(box, "5.4", "stripped"), "garbage").said
    profile = luas.shapes(box, debian(box, "5.4"), "garbage", "nested", "lines",
                          options=["--lines"])
    assert advice not in profile.said
    assert profile.through("cases.garbage").share("[gc]") > 10
    assert profile.through("cases.nested", "coroutine.wrap function", "[coroutine]").total > 30
    assert not profile.frames() & {"luaV_execute", "lua_pcallk", "luaD_rawrunprotected"}
    light, heavy = (profile.through(f"<main> (loop:{line})").total for line in (3, 4))
    assert heavy > 2 * light > 0, profile


@pytest.mark.full(but=["5.4"])
@pytest.mark.parametrize("version", ["5.1", "5.2", "5.3", "5.4"])
def test_a_blocked_thread_and_its_coroutines(box, version):
    process = start_ready(box, debian(box, version, "stripped"),
                          box.scripts / "outside/waiting.lua", stdin=subprocess.PIPE)
    wait_for_states(process.pid, "S")
    taken = dump(box, process.pid, "--coroutines")
    assert {"io.read", "await_input", "<main>"} <= set(names(taken["threads"][0]))
    assert [group["count"] for group in taken["coroutines"]] == [30, 7]


@pytest.mark.full(but=["global-preloaded"])
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("theirs", ["none", "global"])
def test_stacks_need_no_libunwind_of_the_target_s(box, engine, theirs):
    """A global one, whose functions all fail, would take the place of one that the loader knew."""
    need_namespaces(box)
    box.write("other.c", "".join(f"int _Ux86_64_{name}(void) {{ return -1; }}\n" for name in (
        "init_remote", "get_reg", "get_accessors", "dwarf_search_unwind_table")))
    box.run("cc", "-shared", "-fPIC", "-o", "other.so", "other.c")
    hiding = ("unshare", "--map-root-user", "--mount", "sh", "-ec",
              'for file in /usr/lib/*/libunwind*.so.8; do mount --bind /dev/null "$file"; done; '
              'exec "$@"', "sh")

    def record():
        result = box.run(*hiding, box.luasamp, "record", "-F", 499, *ENGINES[engine], "-o",
                         "o.folded", "--", "lua5.4", box.scripts / "lua/shapes.lua", 0.1, *CHAINS,
                         env={"LD_PRELOAD": box.dir / "other.so"} if theirs == "global" else {})
        return Profile.read(box.dir / "o.folded", result.stderr)
    profile = assert_chains(record)
    assert_at_least(profile.through("__libc_start_main", "<main>"), profile, 95)


def assert_told(box, process, cause):
    """Each way of looking says why there are no script frames."""
    let_run(process.pid, 0.05)
    for options in some([(), ENGINES["ptrace"]]):
        profile = attached(box, process, *options)
        assert re.search(f"gets native frames only: .*{cause}", profile.said), profile.said
        assert failed_percent(profile) > 50, profile.said
        assert not [frame for frame in profile.frames() if re.search(r":\d+\)$", frame)]
    assert re.search(cause, dump(box, process.pid)["said"])
    said = box.run(box.luasamp, "doctor", process.pid, status=1).stdout
    assert re.search(f"^PROBLEM +runtime .*not supported: .*{cause}", said, re.M), said


@pytest.mark.full
@pytest.mark.parametrize("claimed", ["5.4", "5.9"])
def test_a_lua_of_unknown_layout_is_reported(box, claimed):
    host = rewrite(debian(box, "5.3"), b"$LuaVersion: Lua 5.3",
                   f"$LuaVersion: Lua {claimed}".encode())
    assert_told(box, start_ready(box, host, box.scripts / "outside/stuck.lua"), "no known layout")
    profile = luas.shapes(box, host, "gsub")
    assert profile.said.count("no known layout") == 1 and failed_percent(profile) > 90


def luajit(box, flags):
    return link(box, f"-I/usr/include/luajit-2.1 {flags} -l:libluajit-5.1.a")


@pytest.mark.full
def test_a_static_luajit_is_reported(box):
    process = start_ready(box, luajit(box, "-static"), box.scripts / "outside/stuck.lua")
    assert_told(box, process, "linked dynamically")


@pytest.mark.full
def test_a_luajit_without_exports_is_read_from_outside(box):
    process = start_ready(box, luajit(box, "-s"), box.scripts / "outside/stuck.lua")
    let_run(process.pid, 0.01)
    assert {"serve", "<main>"} <= set(names(dump(box, process.pid)["threads"][0]))


@pytest.mark.full
def test_a_perl_without_exports_is_reported_and_the_advice_works(box):
    compiler = f"cc $(/usr/bin/perl -MExtUtils::Embed -e ccopts) {HOSTS}/perl/embed.c"
    work = box.write("work.pl", "sub work { 1 while 1 } work()")
    process = box.start(link(box, "-l:libperl.a -lcrypt", compiler), work, 1)
    assert_told(box, process, "link it with -Wl,-E")
    process.kill()
    process.wait()
    process = box.start(link(box, "-Wl,-E -l:libperl.a -lcrypt", compiler), work, 1)
    let_run(process.pid, 0.05)
    assert attached(box, process).share("main::work") > 50
