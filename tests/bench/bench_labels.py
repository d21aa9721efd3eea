"""What setting a label costs a script, and what reading labels adds to a sample.

A loop changes one label at each turn; the same loop without the call is taken off. The best of
several rounds counts, since the others have also paid for something else."""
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
local say = ngx and ngx.say or print
local function measure() say(cost(label), " ", cost(function() end)) end
if ngx then return measure() end
coroutine.wrap(measure)()
"""
PERL = """use Luasamp; use List::Util 'min'; use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);
my (@values, $turns) = qw(cart home); $turns = 300_000;
sub now { clock_gettime(CLOCK_THREAD_CPUTIME_ID) }
sub best { 1e9 / $turns * min map { my $began = now(); $_[0]->(); now() - $began } 1 .. 7 }
sub nothing { return }
my $bare = best(sub { for (1 .. $turns) { $values[$_ % 2] } });
print best(sub { Luasamp::label(route => $values[$_ % 2]) for 1 .. $turns }) - $bare, ' ',
      best(sub { nothing(route => $values[$_ % 2]) for 1 .. $turns }) - $bare;
"""


def show(what, output):
    cost, call = map(float, output.split())
    print(f"{what:<14} {cost:6.1f} ns; a call of an empty function takes {max(call, 0):.0f} ns",
          flush=True)
    return cost


def in_nginx(box):
    shutil.copy(box.modules / "luasamp.lua", box.dir)
    with Nginx(box, workers=1) as server:
        box.write("nginx.conf", (box.dir / "nginx.conf").read_text().replace(
            "location /login", "location /cost { content_by_lua_file cost.lua; } location /login"))
        server.start()
        output = server.get("/cost")
        server.stop()
    return output


def setting(box):
    box.write("cost.lua", LUA)
    box.write("cost.pl", PERL)
    commands = {name: [name, "cost.lua"] for name in (*luas.DEBIAN, "luajit")}
    commands |= {"luajit -joff": ["luajit", "-joff", "cost.lua"], "perl": ["perl", "cost.pl"]}
    costs = {what: show(what, box.run(*words, env=environment(box)).stdout)
             for what, words in commands.items()}
    costs["nginx"] = show("nginx", in_nginx(box))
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
