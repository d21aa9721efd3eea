-- inlined.lua SECONDS: two straight-line functions, costing 3:1, run inside one trace.
local busy = require("busy")

local function heavy(x)
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  return x
end

local function light(x)
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x x = 1 + 3 / x
  return x
end

local function loop(count)
  local x = 1.5
  for _ = 1, count do x = light(heavy(x)) end
  return x
end

busy(tonumber(arg[1]), loop, 20000)

-- Hot counts are shared by address, so a function may be compiled before the loop is.
local traceinfo, trace = require("jit.util").traceinfo, 1
while traceinfo(trace).linktype ~= "loop" do trace = trace + 1 end
print(("%d exits"):format(traceinfo(trace).nexit))
