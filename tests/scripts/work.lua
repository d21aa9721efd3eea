-- For tests/hosts/latency: pieces of work in coroutines, through a pool and a dispatcher.
local host, case = ...

local function spin(seconds)
  local _, began = host.clocks()
  repeat local _, now = host.clocks() until now - began >= seconds
end

local function await_reply() coroutine.yield() end

local handlers = {}
function handlers.quick() end
function handlers.slow()
  spin(0.03)
  await_reply()
  host.sleep(0.04)
end
function handlers.broken()
  coroutine.yield()
  error("broken")
end
function handlers.stuck() await_reply() end

local function dispatch(_, name, ...) handlers[name](...) end

-- As skynet's.
local pool = {}
local function take(f)
  local co = table.remove(pool)
  if co then
    host.resume(co, f)
    return co
  end
  co = coroutine.create(function(...)
    f(...)
    while true do
      pool[#pool + 1] = co
      f = coroutine.yield()
      f(coroutine.yield())
    end
  end)
  return co
end

local function send(name)
  local co = take(dispatch)
  host.resume(co, 0, name)
  return co
end

local function round()
  for _ = 1, 100 do send("quick") end
  host.sleep(0.05) -- the pool's coroutine rests
  local began = host.clocks()
  local slow = send("slow")
  send("quick")
  host.sleep(0.1)
  host.resume(slow)
  print("TOOK " .. host.clocks() - began)
end

round()
while case == "forever" do round() end
host.resume(send("broken"))
local function forked(a, b) return a, b end
host.resume(take(function() forked(1, pool) end))
local stuck = send("stuck")
host.sleep(0.7)
assert(stuck)
os.exit(0)
