"""What setting a label costs a script, and what reading labels adds to a sample.

A loop changes one label at each turn; the same loop without the call is taken off. The best of
several rounds counts, since the others have also paid for something else. luasamp.lua knows the
first few values again; a coroutine's first label also makes its table."""
import shutil

import benching
import luas
from labelled import environment
from nginx import Nginx

TARGET_NS = 100
LUA = """local label = require("luasamp").label
local values, turns = { "cart", "home" }, 500000
local function best(loop)
  local least = math.huge
  for _ = 1, 7 do
    local began = os.clock()
    loop()
    least = math.min(least, os.clock() - began)
  end
  return least / turns * 1e9
end
local function cost(set)
  return best(function() for i = 1, turns do set("route", values[i % 2 + 1]) end end)
    - best(function() for i = 1, turns do local _ = values[i % 2 + 1] end end)
end
local function first(set)
  return best(function()
    for _ = 1, turns / 20 do coroutine.wrap(function() set("route", "cart") end)() end
  end) * 20
end
local function nothing() end
coroutine.wrap(function()
  local known = cost(label)
  for i = 1, 100 do label("route", "filler " .. i) end
  values = { "a new one", "another" }
  print(known, cost(label), cost(nothing), first(label) - first(nothing))
end)()
"""
# A request's first label, by a clock that compiled code can read.
IN_NGINX = """local ffi, label = require("ffi"), require("luasamp").label
ffi.cdef("int clock_gettime(int, long *);")
local now, times = ffi.new("long[2]"), { {}, {}, {} }
local function clock() ffi.C.clock_gettime(1, now) return tonumber(now[1]) end
local function median(list) table.sort(list) return list[math.floor(#list / 2)] end
return function()
  if ngx.var.arg_tell then
    local bare = median(times[1])
    return ngx.say(median(times[2]) - bare, " ", median(times[3]) - bare)
  end
  local a, b = clock(), clock()
  label("route", "cart")
  local c = clock()
  label("route", "home")
  local d, n = clock(), #times[1] + 1
  times[1][n], times[2][n], times[3][n] = b - a, c - b, d - c
end
"""
PERL = """use Luasamp; use List::Util 'min';
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);
my (@values, $turns) = qw(cart home); $turns = 300_000;
sub now { clock_gettime(CLOCK_THREAD_CPUTIME_ID) }
sub best { 1e9 / $turns * min map { my $began = now(); $_[0]->(); now() - $began } 1 .. 7 }
sub nothing { return }
my $bare = best(sub { for (1 .. $turns) { $values[$_ % 2] } });
my $cost = best(sub { Luasamp::label(route => $values[$_ % 2]) for 1 .. $turns }) - $bare;
print "$cost $cost ", best(sub { nothing(route => $values[$_ % 2]) for 1 .. $turns }) - $bare;
"""


def show(what, output):
    costs = [float(word) for word in output.split()]
    print(f"{what:<14}" + "".join(f"{max(cost, 0):12.0f}" for cost in costs), flush=True)
    return max(costs[:2])


def in_nginx(box):
    shutil.copy(box.modules / "luasamp.lua", box.dir)
    box.write("timed.lua", IN_NGINX)
    with Nginx(box, workers=1) as server:
        box.write("nginx.conf", (box.dir / "nginx.conf").read_text().replace(
            "location /login",
            'location /cost { content_by_lua_block { require("timed")() } } location /login'))
        server.start()
        server.load(2, "/cost")
        first, later = map(float, server.get("/cost?tell=1").split())
        server.stop()
    print(f"nginx: {first:.0f} ns for a request's first label, and {later:.0f} for the next")
    return later


def setting(box):
    box.write("cost.lua", LUA)
    box.write("cost.pl", PERL)
    commands = {name: [name, "cost.lua"] for name in (*luas.DEBIAN, "luajit")}
    commands |= {"luajit -joff": ["luajit", "-joff", "cost.lua"], "perl": ["perl", "cost.pl"]}
    print(f"{'ns':<14}" + "".join(f"{head:>12}" for head in
                                  ("known value", "new value", "empty call", "first label")))
    costs = {what: show(what, box.run(*words, env=environment(box)).stdout)
             for what, words in commands.items()}
    costs["nginx"] = in_nginx(box)
    over = [what for what, cost in costs.items() if cost > TARGET_NS]
    print(f"target: at most {TARGET_NS} ns; over it: {', '.join(over) or 'none'}")
    return not over


def reading(box):
    """For the record: it has no target of its own."""
    for count in 0, 1, 16:
        box.write("spin.lua", f"""for i = 1, {count} do require("luasamp").label("k" .. i, "v") end
            while os.clock() < 2 do for _ = 1, 1e5 do end end""")
        times = benching.HandlerTimes(box, lambda env: box.run_preloaded(
            "lua5.4", "spin.lua", env={**environment(box), **env}))
        print(f"lua5.4, {count:2} labels  {times}", flush=True)
    return True


if __name__ == "__main__":
    benching.main(setting, reading)
