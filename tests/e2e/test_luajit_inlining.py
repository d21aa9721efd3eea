"""Calls that a trace has inlined: what is charged to them, and what the output says of that."""
import pytest

import luajits
from attaching import attach, let_run
from luajits import calls, record, write_job
from nginx import Nginx
from profiles import Profile
from shares import FAST, TICK, assert_at_least, assert_nearly_all, assert_true_shares, seconds_at

HINT = "record --jit-exact"
every_luajit = pytest.mark.parametrize("package", luajits.EVERY)


@pytest.mark.parametrize("work, options, is_coarse", [
    ("x = step(x)", [], True),
    ("x = step(x)", ["--jit-exact"], False),
    ("x = math.sqrt(x + 3)", [], False),
    ("x = math.sqrt(x + 3)", ["--lines"], True),
], ids=["inlined", "exact", "plain", "lines"])
def test_coarse_attribution_is_said_with_its_remedy(box, work, options, is_coarse):
    box.write("job.lua", "local function step(x) return (math.sqrt(x + 3)) end\n"
                         f"local x = 1 while os.clock() < 0.2 do for _ = 1, 1e6 do {work} end end")
    said = box.run(box.luasamp, "record", *TICK, *options, "-o", "out.pb.gz", "--",
                   "luajit", "job.lua").stderr
    table = box.run(box.luasamp, "report", "out.pb.gz").stdout
    assert (HINT in said, HINT in table) == (is_coarse, is_coarse), said + table


@pytest.mark.full
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_coarse_attribution_is_said_when_attached(box, engine):
    target = box.start("luajit", box.scripts / "luajit/inlined.lua", 600,
                       env=luajits.environment(box))
    let_run(target.pid, 0.1)
    assert HINT in attach(box, target.pid, "--engine", engine, "--max", 30).said


@pytest.mark.full
@every_luajit
def test_jit_exact_charges_a_caller_for_what_follows_a_return(box, package):
    step = "x = 1 + 3 / x "
    job = write_job(box, f"""
local function callee(x) if x < 0 then return x end {12 * step} return x end
local function caller(x) x = callee(x) {36 * step} return x end
busy({seconds_at(FAST)}, function() local x = 1.5 for _ = 1, 2e4 do x = caller(x) end return x end)
""")
    assert_true_shares(lambda: (
        record(box, luajits.find(box.stage, package), job, options=["--jit-exact", *FAST]),
        {("caller", "callee"): 25}))


@pytest.mark.full(but=["luajit2-plain"])
@pytest.mark.parametrize("options", [[], ["--jit-exact"]], ids=["plain", "exact"])
@every_luajit
def test_an_ffi_call_is_not_under_a_function_that_has_returned(box, package, options):
    job = write_job(box, """
local ffi = require("ffi")
ffi.cdef("size_t strspn(const char *, const char *);")
local text = ("a"):rep(1e5)
local function prepare(i) if i < 0 then return "b" end return "abc" end
local function check(size) if size == 0 then error("none") end end
local function scan(i) if i > 0 then check(tonumber(ffi.C.strspn(text, prepare(i)))) end end
busy(0.4, function() for i = 1, 1000 do scan(i) end end)
""")
    profile = record(box, luajits.find(box.stage, package), job, options=options)
    assert_at_least(profile.where(lambda stack: calls(stack)[-1:] == ("scan",)), profile, 95)


@pytest.mark.full(but=["plain"])
@pytest.mark.parametrize("options", [[], ["--jit-exact"]], ids=["plain", "exact"])
def test_nginx_compiles_a_pattern_under_the_function_that_asks_for_it(box, options):
    with Nginx(box, workers=1, daemon=False) as server:
        config = (box.dir / "nginx.conf").read_text()
        box.write("nginx.conf", config.replace("location", """
        location /find { content_by_lua_block {
            for _ = 1, 200 do assert(ngx.re.find("/users/12", "^/(users|carts)/([0-9]+)$", "j")) end
        } } location""", 1))
        agent = server.start(box.luasamp, "record", *TICK, *options, "-o", "out.folded", "--")
        with server.loaded("/find"):
            server.let_workers_run(0.6)
        server.stop()
    profile = Profile.read(box.dir / "out.folded", agent.communicate()[1])
    compiling = profile.through("ngx_http_lua_ffi_compile_regex")
    assert compiling.total > 50, profile
    assert_nearly_all(compiling, "re_match_compile")
    assert not compiling.through("_M.get_string_buf").total, compiling
