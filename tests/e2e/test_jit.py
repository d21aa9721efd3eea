"""`luasamp jit`, and the compiled share in reports."""
import collections
import re
import shutil

import pytest

import luajits
from attaching import have_timers, let_run
from beside import Recorded, finish, start_beside
from harness import some, wait_until
from nginx import Nginx
from pages import chromium_page  # noqa: F401
from reporting import report, table
from shares import TICK, margin

BUILDS = [*luajits.DEBIAN, *luajits.CONDA, *luajits.EXTRA, "tarantool"]  # those that have jit.v

# A telling part of what `luajit -jv` says, and of what we say.
REASONS = {
    r"bytecode (51|FNEW)": "creates a closure",
    r"bytecode (50|UCLO)": "leaves a scope",
    r"blacklisted": "blacklisted loop or function",
    r"leaving loop": "leaves its loop",
    r"inner loop": "inner loop that is not compiled",
    r"loop unroll": "(loopunroll)",
    r"call unroll": "(callunroll)",
    r"down-recursion": "returns through a recursion",
    r"disabled": "jit.off has excluded",
    r"instability": "(instunroll)",
    r"too long": "(maxrecord",
    r"too short": "(minstitch)",
    r"snapshots": "(maxsnap)",
    r"C function type": "whose signature is not compiled",
    r"C type conversion": "converts or initializes a C type",
    r"argument type": "of a type that is not compiled",
    r"metamethod": "lacks the metamethod",
    r"NaN key": "nil or NaN",
    r"retry": "recorded again",
    r"not in cache": "C symbol for the first time",
    r"lower frame": "returns to a caller",
}

MIXED = """
local function closures()
  for i = 1, 10000 do
    local _ = function() return i end
  end
end
local function excluded()
  local sum = 0
  for i = 1, 30000 do sum = sum + i % 7 end
end
jit.off(excluded)
local function compiled()
  local sum = 0
  for i = 1, 100000 do sum = sum + i % 7 end
  return sum
end
local function branch()
  for i = 1, 15000 do
    if i > 500 then
      local _ = function() end
    end
  end
end
local function round() closures() excluded() compiled() branch() end
for _ = 1, 20 do round() end
print("warm") io.flush()
busy(tonumber(arg[1]), round)
"""
CLOSURE = "creates a closure, which LuaJIT does not compile"


def jit(box, *command, options=TICK, **how):
    return box.run(box.luasamp, "jit", *options, "--", *command, env=luajits.environment(box),
                   **how)


def rows_of(text):
    """For each function, by its name: its interpreted and compiled shares, and the lines below."""
    rows = re.findall(r"^ *([\d.]+)% \S* +([\d.]+)% \S* +(\S+) \(.*\)\n((?: {8}.*\n)*)", text, re.M)
    return {name: (float(slow), float(fast), why) for slow, fast, name, why in rows}


def why(text, name):
    assert name in rows_of(text), text
    return rows_of(text)[name][2]


def only(phrases):
    phrases = list(phrases)
    assert len(phrases) == 1, phrases
    return phrases[0]


@pytest.mark.full(but=["luajit2"])
@pytest.mark.parametrize("package", BUILDS)
def test_every_abort_agrees_with_luajits_own_log(box, stage, package):
    """In one run, so the start, the line, the reason and the count must all be equal."""
    luajit = (luajits.tarantool(), "-e", "require('jit.v').on()") if package == "tarantool" else \
        (luajits.find(stage, package), "-jv")
    shutil.copy(box.scripts / "luajit/aborts.lua", box.dir)
    run = jit(box, *luajit, "aborts.lua", options=["-v"])
    logged, told = collections.Counter(), collections.Counter()
    for start, reason, line, builtin in re.findall(
            r"^\[TRACE --- (?:\(\S+\) )?aborts.lua:(\d+) -- (.*?)"
            r"(?: at (?:aborts.lua:(\d+)|(\S+)))?]$", run.stderr, re.M):
        if "error thrown" not in reason:  # the compiler does not throw that one
            logged[start, "builtin" if builtin else line or start,
                   only(ours for theirs, ours in REASONS.items() if re.search(theirs, reason))] += 1
    names_builtins = "builtin" in {line for _, line, _ in logged}  # older logs, in place of a line
    for start, count, line, words in re.findall(
            r"^  From the .* at aborts.lua:(\d+), (\d+) aborts? at aborts.lua:(\d+): (.*)$",
            run.stdout, re.M):
        is_builtin = names_builtins and re.search(r", in \S+$|calls \S+, which", words)
        told[start, "builtin" if is_builtin else line,
             only(ours for ours in REASONS.values() if ours in words)] += int(count)
    assert told == logged, run.stdout + run.stderr
    assert len({reason for _, _, reason in told}) >= 12, told
    call = (box.dir / "aborts.lua").read_text().split("\n").index("    os.time()") + 1
    assert f"aborts.lua:{call}: the trace calls os.time, which is not compiled" in run.stdout
    assert re.search(r"converts or initializes .*, in ffi.new$", run.stdout, re.M)


def test_each_interpreted_function_gets_its_reason(box):
    text = jit(box, "luajit", luajits.write_job(box, MIXED), 0.6, options=["-F", 999]).stdout
    assert re.search(rf"loop at job.lua:2 is blacklisted\n +\d+ aborts at job.lua:3: .*{CLOSURE}",
                     why(text, "closures")), text
    assert re.search(rf"branch at job.lua:19 has had.*\n +\d+ aborts at job.lua:19: .*{CLOSURE}",
                     why(text, "branch")), text
    assert why(text, "excluded").strip() == "jit.off has excluded this function"
    assert "compiled" not in rows_of(text) and "No flush was seen" in text


def start_warm(box, *prefix):
    job = box.start(*prefix, "luajit", luajits.write_job(box, MIXED), 600,
                    env=luajits.environment(box))
    assert job.stdout.readline() == "warm\n"
    return job


def watch(box, pid, *options):
    agent = start_beside(box, pid, "jit", "-F", 999, *options)
    let_run(pid, 1)
    return finish(agent)


def assert_derived(text):
    assert re.search(r"loop at job.lua:2 is blacklisted\n +no abort was seen; .*\n"
                     rf" +derived from the bytecode: job.lua:3 {CLOSURE}", why(text, "closures"))
    assert re.search(r"loop at job.lua:17 is compiled, but .*\n"
                     rf" +derived from the bytecode: job.lua:19 {CLOSURE}", why(text, "branch"))
    assert "jit.off" in why(text, "excluded")


@pytest.mark.full(but=["ptrace"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_attaching_after_the_blacklisting_derives_the_line(box, engine):
    text, _ = watch(box, start_warm(box).pid, "--engine", engine)
    assert_derived(text)
    assert ("Aborts were not watched" in text) == (engine == "ptrace")


@pytest.mark.full
@pytest.mark.parametrize("profile", ["systemd", "docker"])
def test_under_a_seccomp_filter(box, profile):
    text, _ = watch(box, start_warm(box, box.hosts / "hazards/confine", profile).pid)
    assert_derived(text)


@pytest.mark.full
def test_a_second_attach_sees_aborts_too(box):
    job = box.start("luajit", luajits.write_job(box, """
print("warm") io.flush()
busy(600, function() load("for i = 1, 5000 do local _ = function() return i end end", "=new")() end)
"""), env=luajits.environment(box))
    job.stdout.readline()
    for _ in range(2):
        assert "aborts at new:1: the trace creates" in watch(box, job.pid)[0]
        let_run(job.pid, 0.1)
    assert job.poll() is None


@pytest.mark.full
def test_beside_a_recording(box):
    recorded = Recorded(box, "launched", "luajit", luajits.write_job(box, MIXED), 600,
                        options={"lines": True}, env=luajits.environment(box))
    let_run(recorded.pid, 0.5)
    text, said = watch(box, recorded.pid)
    assert "shares nothing about the JIT" in said
    assert_derived(text)


@pytest.mark.full
def test_the_shares_are_those_that_the_program_measures(box):
    job = luajits.write_job(box, """
local function spin(name)
  return load("local sum = 0 for i = 1, ... do sum = sum + i % 7 end return sum", "=" .. name)
end
local slow, fast, spent = spin("slow"), spin("fast"), {}
jit.off(slow)
local function timed(work, count)
  local start = os.clock()
  work(count)
  spent[work] = (spent[work] or 0) + os.clock() - start
end
busy(3, function() timed(slow, math.random(2e5, 4e5)) timed(fast, math.random(2e5, 9e5)) end)
print("TRUTH", 100 * spent[slow] / os.clock())
""")
    text = jit(box, "luajit", job, options=["-F", 1999]).stdout
    truth = float(re.search(r"TRUTH\t(\S+)", text).group(1))
    share, error = map(float, re.search(r"([\d.]+)% ±(\S+) .*\(slow:0\)", text).groups())
    assert abs(share - truth) <= max(margin(truth, 6000), 2.3 * error), text


FLUSHING = """
jit.opt.start(%s)
local kept = {}
busy(0.4, function()
  kept[#kept + 1] = load("local sum = 0 for i = 1, 200 do sum = sum + i %% 7 end")
  kept[#kept]()
  %s
end)
"""


@pytest.mark.full(but=["maxmcode"])
@pytest.mark.parametrize("limits, more, verdict", [
    pytest.param('"maxmcode=16", "sizemcode=16"', "", "reached maxmcode", id="maxmcode"),
    pytest.param('"maxtrace=60"', "", "has grown to maxtrace", id="maxtrace"),
    pytest.param('"maxtrace=8000"', "if math.random(40) == 1 then jit.flush() end",
                 "Neither limit", id="jit.flush")])
def test_flushes_and_their_cause(box, limits, more, verdict):
    job = luajits.write_job(box, FLUSHING % (limits, more))
    run = jit(box, "luajit", "-jv=log", job)
    flushes = int(re.search(r"flushed at least (\d+) time", run.stdout).group(1))
    assert 0 < flushes <= (box.dir / "log").read_text().count("[TRACE flush]")
    verdicts = re.findall(r"reached maxmcode|has grown to maxtrace|Neither limit", run.stdout)
    assert verdicts == [verdict]


@pytest.mark.full
def test_collected_traces_are_no_flush(box):
    job = luajits.write_job(box, FLUSHING % ('"maxmcode=200000"', "kept = {} collectgarbage()"))
    run = jit(box, "luajit", "-jv=log", job)
    assert "[TRACE flush]" not in (box.dir / "log").read_text()
    assert "No flush was seen" in run.stdout


@pytest.mark.full
def test_a_new_vm_in_the_place_of_another_is_no_flush(box):
    job = luajits.write_job(box, FLUSHING.replace("0.4", "0.02") % ('"maxmcode=200000"', ""))
    text = jit(box, box.hosts / "luajit/exporting", job, 1, 20, options=["-F", 999]).stdout
    assert "No flush was seen" in text


@pytest.mark.full
def test_the_jit_is_off(box):
    text = jit(box, "luajit", "-joff", luajits.write_job(box, MIXED), 0.3).stdout
    assert why(text, "compiled").strip() == "The JIT is off"


@pytest.mark.full
def test_errors_pass_through_the_hook_and_are_no_aborts(box):
    """Thrown numbers look like the compiler's reasons."""
    job = luajits.write_job(box, """
jit.off()
busy(0.3, function()
  for number = 0, 40 do
    assert(select(2, pcall(error, number, 0)) == number)
    assert(select(2, coroutine.resume(coroutine.create(error), number, 0)) == number)
    assert(not load("(" .. number))
  end
end)
os.exit(3)
""")
    assert "No trace aborted" in jit(box, "luajit", job, status=3).stdout


@pytest.mark.full
def test_names_from_the_target_stay_text(box):
    job = luajits.write_job(box, r"""
local code = "for i = 1, 5000 do local _ = function() return i end end"
busy(0.3, load(code, "=\27[2J%s%n\255\nx"))
""")
    text = jit(box, "luajit", job).stdout
    assert r"aborts at \x1b[2J%s%n\xff\x0ax:1: the trace" in text and "\x1b" not in text


@pytest.mark.full
@pytest.mark.parametrize("host", ["exporting", "sealed"])
def test_a_host_with_luajit_linked_in(box, host):
    text = jit(box, box.hosts / "luajit" / host, luajits.write_job(
        box, MIXED.replace("tonumber(arg[1])", "0.6")), 1, 1).stdout
    assert "loop at job.lua:2 is blacklisted" in text
    assert ("cannot be read" in text, "aborts at job.lua:3" in text) == (
        host == "sealed", host == "exporting")


def test_a_target_without_luajit_is_told_so(box):
    assert "found no LuaJIT" in jit(box, "lua5.4", "-e", "x = 1", status=1).stderr
    lua = box.start("lua5.4", "-e", "print() io.flush() os.execute('sleep 600')")
    lua.stdout.readline()
    said = box.run(box.luasamp, "jit", "-p", lua.pid, status=1).stderr
    assert f"process {lua.pid} has no LuaJIT, but Lua 5.4" in said
    assert "name a command" in box.run(box.luasamp, "jit", status=2).stderr
    assert "cannot write" in jit(box, "luajit", "-v", options=["-o", "no/such"], status=1).stderr


class InvoiceServer(Nginx):
    """examples/nginx/jit.conf"""

    def __init__(self, box):
        super().__init__(box)
        shutil.copy(box.examples / "nginx/invoice.lua", box.dir)
        box.write("nginx.conf",
                  (box.examples / "nginx/jit.conf").read_text().replace(":8080", f":{self.port}"))


@pytest.mark.full(but=["late"])
@pytest.mark.parametrize("moment", ["late", "reload"])
def test_the_line_in_the_nginx_example(box, moment):
    with InvoiceServer(box) as server:
        server.start()
        for _ in range(250):  # each worker needs about 30 to blacklist the loop
            server.get("/orders")
        agent = start_beside(box, server.master, "jit", "-F", 999)
        wait_until(lambda: have_timers(server.workers()), "the injection")
        if moment == "reload":
            server.reload()
        with server.loaded():
            server.let_workers_run(0.2)
        text, _ = finish(agent)
        server.get("/orders")
        server.stop()
    assert next(iter(rows_of(text))) == "rebates" and "invoice.lua:11 is black" not in text, text
    assert "invoice.lua:19 is blacklisted" in why(text, "rebates")
    how = r"\d+ aborts? at \S+:20: the trace" if moment == "reload" else r"derived .*invoice.lua:20"
    assert re.search(f"{how} {CLOSURE}", why(text, "rebates")), text


def compiled_in(text):
    return {name: float(share) for share, name in
            re.findall(r"^ +compiled +([\d.]+)% of \d+ samples? +(\S+) \(", text, re.M)}


@pytest.mark.full(but=["text"])
@pytest.mark.parametrize("view", ["text", "page"])
def test_reports_show_how_much_of_each_function_ran_compiled(box, request, view):
    run = box.run(box.luasamp, "record", "-F", 999, "-o", "a.pb.gz", "--", "luajit",
                  luajits.write_job(box, MIXED), 0.4, env=luajits.environment(box))
    text = report(box, "--top", 0, "a.pb.gz").stdout
    shares = compiled_in(text)
    assert shares["compiled"] > 90 and shares["excluded"] == 0, text
    assert some(compiled_in(run.stderr).items()) == list(shares.items())[:10]
    assert len(table(text)) == len(re.findall(r"^ *[\d.]+% ±", text, re.M))
    if view == "text":
        return
    page = request.getfixturevalue("page")
    report(box, "-o", "a.html", "a.pb.gz")
    page.open(box.dir / "a.html", "#view=table&rows=1000&sort=compiled")
    cells = page.run("return [...document.querySelectorAll('#functions tr')]"
                     ".map(row => [row.cells[5].title, row.cells[4].textContent])")
    assert {name.split()[0]: float(share[:-1]) for name, share in cells if share} == shares
    assert cells[0][1] == f"{max(shares.values()):.1f}%"


def test_other_interpreters_get_no_compiled_share(box):
    run = box.run(box.luasamp, "record", "-F", 999, "-o", "a.pb.gz", "--", "lua5.4", "-e",
                  "while os.clock() < 0.1 do for _ = 1, 1e5 do end end")
    text = report(box, "a.pb.gz").stdout
    assert "interpreted" in text and "compiled" not in text + run.stderr
