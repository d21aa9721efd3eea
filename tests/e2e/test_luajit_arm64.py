"""LuaJIT on arm64, in the emulated guest. One boot serves all of these."""
import re
import shutil
import subprocess

import pytest

from harness import BUILD, REPO, some
from luajits import assert_states, calls, is_whole
from profiles import Profile
from shares import assert_at_least, margin, truths

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("luajit arm64")]

COMMANDS = """
export LUA_PATH='/guest/scripts/luajit/?.lua;/guest/modules/?.lua;;'
keep() { name=$1; shift; "$@" >out/$name.out 2>out/$name.err; echo $? >out/$name.status; }
record() { name=$1; shift; keep $name ./luasamp record -F 250 -o out/$name.folded "$@"; }
record states -- luajit scripts/luajit/states.lua 0.5
record exact --jit-exact -- luajit scripts/luajit/inlined.lua 4
record foreign -- luajit foreign.lua
record interpreted -- luajit -joff scripts/split.lua coroutine 2
record labels --by number -- luajit labels.lua
keep jit ./luasamp jit -v -- luajit -jv scripts/luajit/aborts.lua
for flag in -jon -joff; do
    luajit $flag stuck.lua >out/count$flag &
    until [ -s out/count$flag ] && grep -q '^State:.S' /proc/$!/status; do sleep 0.2; done
    keep dump$flag ./luasamp dump --coroutines $!
    keep heap$flag ./luasamp heap -f $!
    kill $!
done
"""
LABELS = """local label = require("luasamp").label
local function work() local x = 0 for i = 1, 1e5 do x = (x + i) % 977 end return x end
coroutine.wrap(function() label("number", 7) require("busy")(0.5, work) end)()
"""
FOREIGN = """local ffi, text = require("ffi"), ("a"):rep(1e4)
ffi.cdef("size_t strspn(const char *, const char *);")
local function prepare(i) if i < 0 then return "b" end return "abc" end
local function check(size) if size == 0 then error("none") end end
local function scan(i) if i > 0 then check(tonumber(ffi.C.strspn(text, prepare(i)))) end end
require("busy")(1, function() for i = 1, 1000 do scan(i) end end)
"""
STUCK = """local ffi = require("ffi")
ffi.cdef("int poll(void *descriptors, unsigned long count, int milliseconds);")
local function nap(time) if ffi.C.poll(nil, 0, time) < 0 then error("woken") end end
local function serve() for i = 1, 1000 do nap(math.floor(i / 1000) * 1e6) end end
local function wait_for_stock() coroutine.yield() end
parked, rows = coroutine.create(function() wait_for_stock() end), {}
for i = 1, 1e4 do rows[i] = { -i, i, i } end
coroutine.resume(parked)
print(collectgarbage("count") * 1024) io.stdout:flush()
coroutine.wrap(function() serve() end)()
"""


class Results:
    def __init__(self, folder):
        self.folder = folder

    def output(self, name):
        out, err, status = ((self.folder / f"{name}.{part}").read_text()
                            for part in ("out", "err", "status"))
        assert int(status) == 0, out + err
        return out, err

    def profile(self, name):
        return Profile.read(self.folder / f"{name}.folded", self.output(name)[1])

    def script(self, name):
        """Without the program's start and end, which take long in an emulator."""
        profile = self.profile(name)
        assert_at_least(profile.where(is_whole), profile, 99)
        running = profile.through("lua_cpcall", "lua_pcall")
        assert_at_least(running.through("__libc_start_main", "<main>"), running, 99)
        assert running.total > profile.total / 2, profile
        return running


@pytest.fixture(scope="module", name="guest")
def fixture_guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    for name in "luasamp", "libluasamp.so":
        shutil.copy(BUILD / "arm64" / name, folder)
    for source in REPO / "tests/scripts", REPO / "modules":
        shutil.copytree(source, folder / source.name)
    for name, text in {"labels": LABELS, "foreign": FOREIGN, "stuck": STUCK}.items():
        (folder / f"{name}.lua").write_text(text)
    subprocess.run([REPO / "tests/arm64/guest", folder, COMMANDS], check=True)
    return Results(folder / "out")


def test_every_state_of_the_vm_has_its_stack(guest):
    assert_states(guest.script("states"), foreign_percent=70)


def test_jit_exact_splits_inlined_functions(guest):
    profile = guest.profile("exact")
    assert "no effect" not in profile.said
    # An emulator takes its signals between blocks of code, so this is no measure of accuracy.
    loop = profile.through("loop")
    assert loop.share("heavy") > loop.share("light") > 0, loop
    assert_at_least(loop.where(lambda stack: {"heavy", "light"} & set(calls(stack))), loop, 70)


def test_calls_out_of_a_trace_are_under_the_inlined_function_that_makes_them(guest):
    profile = guest.profile("foreign").through("strspn")
    assert_at_least(profile.where(lambda stack: calls(stack)[-1] == "scan"), profile, 95)


def test_interpreted_coroutines_have_their_share(guest):
    profile = guest.script("interpreted")
    share = truths(guest.output("interpreted")[0])["scheduler"]
    found = profile.share("scheduler", "coroutine.resume", "[coroutine]", "worker")
    assert abs(found - share) <= margin(share, profile.samples), profile


def test_a_label_in_a_coroutine(guest):
    work = guest.profile("labels").through("work")
    assert {stack[1] for stack in work.stacks} == {"[number 7]"}, work


def test_aborts_agree_with_luajits_own_log(guest):
    told, logged = guest.output("jit")
    closures = re.findall(r"^\[TRACE --- .* -- NYI: bytecode (?:FNEW|51)\b", logged, re.M)
    counts = re.findall(r"^  From .*, (\d+) aborts? at \S+: the trace creates a closure", told,
                        re.M)
    assert sum(map(int, counts)) == len(some(closures)), told + logged
    assert "(instunroll)" in told and "the trace calls os.time" in told


@pytest.mark.parametrize("flag", ["-jon", "-joff"])
def test_a_blocked_thread_from_outside(guest, flag):
    dump = guest.output(f"dump{flag}")[0]
    assert re.search(r"poll.*serve \(stuck.lua:4\).*\[coroutine\].*<main> \(stuck.lua:10\)"
                     r".*__libc_start_main.*coroutine.yield.*wait_for_stock \(stuck.lua:5\)",
                     dump, re.S), dump
    heap = Profile.parse(guest.output(f"heap{flag}")[0])
    counted = float((guest.folder / f"count{flag}").read_text())
    assert heap.total == pytest.approx(counted, rel=0.02)  # the loop is compiled after that
    assert 96e4 < heap.through("_G", "rows").total < 1.15 * 96e4 + 2 ** 17, heap
