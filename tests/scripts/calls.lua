-- The cases of `luasamp latency`, for the host in tests/hosts/latency. Each prints "TOOK SECONDS"
-- around a call whose duration is checked.
local host, case = ...
local YIELDED = 1

local function burn(seconds)
  local x, goal = 0, select(2, host.clocks()) + seconds
  while select(2, host.clocks()) < goal do
    for i = 1, 100000 do x = (x + i * 3) % 1001 end
  end
  return x
end

local function timed(call, ...)
  local began = host.clocks()
  local status = call(...)
  print(("TOOK %.6f"):format(host.clocks() - began))
  return status
end

local function quick(a, b) return a + b, a - b end
local function slow() local x = burn(0.05) return x end
local function sleepy() host.sleep(0.1) end
local function failing() host.sleep(0.02) error("on purpose") end
local function pausing() host.sleep(0.02) coroutine.yield() host.sleep(0.2) end

local function dispatch(handler) local x = handler(1, 2) return x end

local function worker()
  for _ = 1, 99 do coroutine.yield() end
  host.sleep(0.03)
end

local function recovering()
  assert(not pcall(failing))
  host.sleep(0.2)
  assert(pcall(pausing))
end

local function nested(depth)
  if depth == 0 then coroutine.yield() else assert(pcall(nested, depth - 1)) end
end

local cases = {}

local function haystack()
  for i = 1, 10000 do
    local status, sum, difference = host.pcall(quick, i, 1)
    assert(status == 0 and sum == i + 1 and difference == i - 1)
    if i == 5000 then timed(host.pcall, slow) end
  end
end

function cases.needle() timed(haystack) end

function cases.dispatched()
  for i = 1, 1000 do host.pcall(dispatch, i == 500 and slow or quick) end
end

function cases.wrapped()
  host.pcall(host.resume, coroutine.create(function() host.sleep(1) end))
end

function cases.outcomes()
  timed(host.pcall, sleepy)
  assert(timed(host.pcall, failing) > YIELDED)
  local coro = coroutine.create(worker)
  timed(function() for _ = 1, 99 do assert(host.resume(coro, 1, 2, 3) == YIELDED) end end)
  assert(host.resume(coro, 1, 2, 3) == 0)
end

function cases.jumps()
  local coro = coroutine.create(recovering)
  assert(timed(host.resume, coro) == YIELDED)
  host.sleep(0.2)
  assert(host.resume(coro) == 0)
  for _ = 1, 300 do assert(host.resume(coroutine.create(nested), 3) == YIELDED) end
end

function cases.flood()
  for _ = 1, 20 do
    for _ = 1, 10000 do host.pcall(quick, 1, 2) end
    host.pcall(host.sleep, 0.001)
  end
end

local function spin() while true do burn(1) end end
local function hang() print("hanging") host.sleep(600) end

function cases.spinning()
  for _ = 1, 100 do host.pcall(quick, 1, 2) end
  print("spinning")
  host.pcall(spin)
end

function cases.retrying()
  print("retrying")
  while true do host.pcall(quick, 1, 2) burn(0.01) end
end

function cases.pause() host.sleep(0.2) end

function cases.hanging() host.pcall(dispatch, hang) end

function cases.exiting() host.pcall(function() burn(0.2) os.exit(0) end) end

function cases.computing() host.pcall(slow) end

function cases.on_demand()
  print("ready")
  for name in io.lines() do
    cases[name]()
    print("done")
  end
end

cases[case]()
