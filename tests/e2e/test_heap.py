"""`luasamp heap` on Lua and LuaJIT: what it finds, and how it shows that."""
import os
import pty
import re
from pathlib import Path

import pytest

import luajits
import luas
import pprofs
from harness import some
from heaps import Script, children, snapshot, under
from needs import needs_skynet
from nginx import Nginx
from test_lua_builds import debian

EVERY_LUA = [*luas.DEBIAN, *luas.CONDA, *luajits.EVERY]
PLANTED = {
    "users": ("_G", "cache"),
    "sessions": ("_G", "remember", "upvalue sessions"),
    "pending": ("_G", "worker", "local pending"),
    "registry": ("[registry]", "anchored"),
    "common": ("_G", "pair", "[shared]", "left", "data"),
    "list": ("_G", "list"),
    "strong": ("_G", "strong"),
}


def find(stage, name):
    return luajits.find(stage, name) if name.startswith("luajit") else luas.find(name)


def assert_finds_all(box, script, has_ephemerons, most_paths=500):
    script.run("")  # the first read makes a buffer
    heap = snapshot(box, script.pid)
    assert heap.total == pytest.approx(script.figures["count"], rel=0.001)
    assert not heap.said or "because it is statically linked" in heap.said
    for name, path in some(PLANTED.items()):
        # The string table, and the JIT's traces, have grown too.
        assert under(heap, *path) == pytest.approx(script.figures[name], rel=0.07), (name, heap)
    row = under(heap, "_G", "strong") / 1500
    assert under(heap, "_G", "pair", "left") < 1000 > under(heap, "_G", "weak")
    assert under(heap, "[main thread]", "local kept") == pytest.approx(1000 * row, rel=0.1)
    lost = 3000 if has_ephemerons else 0  # rows that hold their own weak key
    assert under(heap, "_G", "notes") == pytest.approx((4200 - lost) * row, rel=0.1)
    assert under(heap, "[garbage]") == pytest.approx((2000 + lost) * row, rel=0.1)
    assert len(heap.stacks) < most_paths and max(map(len, heap.stacks)) < 20
    assert "hunter2" not in str(heap.stacks)
    script.assert_unharmed()


@pytest.mark.full(but=["lua5.1", "lua5.4", "luajit2"])
@pytest.mark.parametrize("name", EVERY_LUA)
def test_each_holder_retains_what_it_added(box, stage, name):
    assert_finds_all(box, Script(box, find(stage, name)), not re.search("jit|5.1", name),
                     2500 if name in luajits.NARROW else 500)  # TeX has many libraries


@pytest.mark.full
@pytest.mark.parametrize("version, linking", [
    ("5.1", "stripped"), ("5.2", "static"), ("5.3", "c++"), ("5.4", "stripped"), ("5.4", "static")])
def test_a_lua_without_exports(box, version, linking):
    assert_finds_all(box, Script(box, debian(box, version, linking)), version != "5.1")


@pytest.mark.full
def test_a_luajit_without_exports_with_a_vm_in_each_thread(box):
    box.write("idle.lua", "big = ('x'):rep(1e6) print('ready') io.stdout:flush() while true do end")
    host = box.start(box.hosts / "luajit/sealed", "idle.lua", 2, 1)
    assert "ready" in host.stdout.readline() and host.stdout.readline()
    assert under(snapshot(box, host.pid), "_G", "big") == pytest.approx(2e6, abs=100)


def test_the_table_names_the_holders_and_keeps_keys_as_text(box):
    script = Script(box, "lua5.4")
    script.run("local far = rows(900) _G[('k'):rep(60)] = {function() return far end}")
    table = box.run(box.luasamp, "heap", script.pid).stdout
    assert " _G > ... > upvalue far (" in table, table
    assert re.search(r"^ +2\.2 MB +\d+\.\d% +20003 +_G\.cache\.users$", table, re.M), table
    assert re.search(r"_G\.remember > upvalue sessions \(.*holders.lua:25\)$", table, re.M), table
    assert "_G.pair.left.data  [shared]\n" in table and "_G.list.next.next[...]\n" in table
    assert '_G.odd."<b>a:b\\x0a"\\xff"\n' in table
    assert {stack[3] for stack in snapshot(box, script.pid).stacks if stack[2:3] == ("odd",)
            and stack[3:]} == {'"<b>a:b\\x0a"\\xff"', '"[service x]"'}


@pytest.mark.parametrize("kind", ["pb.gz", "folded"])
def test_diff_names_what_grew(box, kind):
    script = Script(box, "lua5.4")
    script.run("cache.tokens = {}")
    files = [f"old.{kind}", f"new.{kind}"]
    for name, count in zip(files, (2, 5000)):
        script.run(f"for i = 1, {count} do cache.tokens[('%x'):format(i + 2^28)] = rows(1) end")
        box.run(box.luasamp, "heap", "-o", name, script.pid)
    changes = [line.rsplit(" ", 2)
               for line in box.run(box.luasamp, "diff", "-f", *files).stdout.splitlines()]
    grown = {stack: int(old) for stack, old, new in changes if int(new) - int(old) > 100000}
    assert all(stack.startswith("lua5.4;_G;cache;tokens") and old
               for stack, old in some(grown.items()))
    text = box.run(box.luasamp, "diff", *files).stdout
    assert re.search(r"Function\n.* \+1\.3 MB +_G\.cache\.tokens\n", text), text


def test_each_format_has_bytes_and_pprof_has_objects_too(box):
    script = Script(box, "lua5.4")
    for name in ("heap.pb.gz", "heap.svg", "heap.html", "heap.speedscope.json", "heap.txt"):
        box.run(box.luasamp, "heap", "-o", name, script.pid)
    profile = pprofs.decode((box.dir / "heap.pb.gz").read_bytes())
    assert profile.types == [("inuse_objects", "count"), ("inuse_space", "bytes")]
    assert sum(sample.values[1] for sample in profile.samples) == script.figures["count"]
    assert f" in {sum(sample.values[0] for sample in profile.samples)} objects" in \
        (box.dir / "heap.txt").read_text()
    assert "Retained memory profile" in (box.dir / "heap.svg").read_text()
    assert "<b>a" not in (box.dir / "heap.svg").read_text() + (box.dir / "heap.html").read_text()
    report = box.run(box.luasamp, "report", "heap.pb.gz").stdout
    assert report.startswith("Retained memory profile: 8.6 MB") and "±" not in report, report


@pytest.mark.full
def test_external_strings_are_shown_although_the_collector_does_not_count_them(box):
    script = Script(box, luas.find("5.5"))
    script.run("page = ('x'):rep(3e6)")
    heap = snapshot(box, script.pid)
    assert under(heap, "_G", "page") == pytest.approx(3e6, abs=100)
    assert "has 2.9 MB of external strings" in heap.said and "differ" not in heap.said


@pytest.mark.full(but=["luajit2"])
@pytest.mark.parametrize("name", ["lua5.1", "lua5.3", "lua5.4", "5.5", "luajit2"])
def test_a_busy_vm_gives_the_same_path_each_time(box, stage, name):
    script = Script(box, find(stage, name), name="busy.lua")
    sizes = {under(snapshot(box, script.pid), "_G", "cache", "users") for _ in range(5)}
    assert len(sizes) == 1 and sizes.pop() > 1e6
    assert script.process.poll() is None and not children(script.pid)


@needs_skynet
def test_all_of_skynets_vms(box):
    skynet = Path(os.environ["SKYNET_DIR"]).resolve()
    box.write("config", (box.examples / "skynet/config").read_text()
              .replace('"game"', '"service"') + 'logger = "log"\n')
    server = box.start(skynet / "skynet", "config", env={
        "SKYNET_DIR": skynet, "GAME_DIR": box.scripts / "heap", "GAME_SECONDS": 0})
    count = float(server.stdout.readline().split()[1])
    heap = snapshot(box, server.pid)
    groups = {stack[1] for stack in heap.stacks}
    assert {"[service keeper]", "[service launcher]", "[code cache]", "[sharetable]"} <= groups
    assert "[service ended]" not in groups and "differ" not in heap.said
    assert under(heap, "[sharetable]", "[shared table]", "items") > 5000 * 56
    keeper = snapshot(box, server.pid, "--service", "keeper")
    assert keeper.total == under(heap, "[service keeper]") == pytest.approx(count, rel=0.001)
    assert keeper.through("upvalue leaked").total > 0.9 * keeper.total
    table = box.run(box.luasamp, "heap", "--top", 3, server.pid).stdout
    assert re.search(r"\[service keeper\] > .* > upvalue leaked \(", table), table
    said = box.run(box.luasamp, "heap", "--service", "nobody", server.pid, status=1).stderr
    assert "has no service 'nobody'; it has " in said and "keeper" in said
    assert server.poll() is None and not children(server.pid)


def test_an_nginx_worker_under_load_and_its_master(box):
    with Nginx(box) as server:
        server.start()
        with server.loaded():
            heap = snapshot(box, server.workers()[0])
        assert heap.through("package.loaded", "gateway").total > 1000
        listed = ", ".join(map(str, sorted(server.workers())))
        assert f"give one of {listed}." in snapshot(box, server.master).said
        assert len(children(server.master)) == 2 and not children(server.workers()[0])
        server.stop()


def test_progress_shows_on_a_terminal_and_is_erased(box):
    script = Script(box, "lua5.4")
    ours, theirs = pty.openpty()
    box.run(box.luasamp, "heap", script.pid, stderr=theirs)
    os.write(theirs, b"END")  # a terminal passes its bytes on in its own time
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert shown.startswith(b"\r\x1b[Kluasamp: copying: ") and shown.endswith(b"\r\x1b[KEND")


def test_refusals_name_their_cause(box):
    def said(*words):
        return box.run(box.luasamp, "heap", *words, status=None).stderr
    script = Script(box, "lua5.4")
    assert "runs no Lua, LuaJIT or Perl" in said(box.start("sleep", 1000).pid)
    assert "has no skynet services" in said("--service", "gate", script.pid)
    assert "give the id of one process" in said()
    script.run("ballast = ('x'):rep(100e6)")
    tight = box.run("prlimit", f"--data={150 << 20}", box.luasamp, "heap", script.pid, status=1)
    assert re.search(r"may need 2\d\d\.\d MB of memory, and `ulimit -d` leaves 1\d\d\.\d MB",
                     tight.stderr)
    script.assert_unharmed()
