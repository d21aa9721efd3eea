-- For tests/hosts/latency: each line of input is a call to make. Prints its length and CPU time.
local host = ...
local cases = {}

local function burn(seconds)
  local _, start = host.clocks()
  repeat
    local x = 0
    for i = 1, 20000 do x = (x + i * 3) % 1001 end
  until select(2, host.clocks()) - start >= seconds
end

local function fetch(seconds)
  host.sleep(seconds)
  return seconds
end

function cases.compute() burn(0.3) return true end
function cases.block() fetch(0.4) return true end
function cases.both() fetch(0.3) burn(0.2) return true end
function cases.nested() host.pcall(function() host.pcall(cases.block) return 1 end) return true end
function cases.fail() burn(0.2) error("on purpose") end
function cases.spin() burn(1e9) return true end
function cases.hang() return (io.read()) end
function cases.quit() fetch(0.4) os.exit(0) end
function cases.nothing() return true end
function cases.brief() burn(0.02) return true end

function cases.loop()
  for turn = 1, 40 do
    fetch(0.01)
    if turn == 35 then cases.compute() end
  end
end

for line in io.lines() do
  local name, way = line:match("(%a+) ?(%a*)")
  local began, used = host.clocks()
  if way == "resumed" then
    host.resume(coroutine.create(function() cases[name]() coroutine.yield() end))
  else
    host.pcall(cases[name])
  end
  local ended, now_used = host.clocks()
  print(ended - began, now_used - used)
end
