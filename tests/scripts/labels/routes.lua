-- routes.lua SECONDS [nap|grow]: each function runs under the label that it is named after. They
-- are all set before "ready". With 0 seconds, it runs until there is a file named stop.
local label = require("luasamp").label
local seconds, habit = tonumber(arg[1]), arg[2]

local function work()
  if habit == "nap" then return os.execute("sleep 0.02") end
  local x, kept = 0, {}
  for i = 1, math.random(20000, 40000) do
    x = (x + i * 3) % 1001
    if habit == "grow" and i % 10 == 0 then kept[#kept + 1] = { x } end
  end
  return x, kept
end

local function as_main() return (work()) end
local function as_cart() return (work()) end
local function as_7() return (work()) end
local function as_none() return (work()) end

local function forever(job) while true do job() coroutine.yield() end end

-- Many more, so that the look-ups meet chains.
local crowd = {}
for i = 1, 3000 do
  crowd[i] = coroutine.wrap(function() label("route", "crowd") coroutine.yield() end)
  crowd[i]()
  crowd[i - i % 3] = nil
end

local jobs = {
  coroutine.wrap(function()
    label("route", "cart")
    label("tenant", ("a long name "):rep(5))
    local inner = coroutine.wrap(function() forever(as_none) end)
    forever(function() as_cart() inner() end)
  end),
  coroutine.wrap(function() label("route", 7) forever(as_7) end),
  coroutine.wrap(function() label("route", "gone") label("route", nil) forever(as_none) end),
  as_main,
}
label("route", "main")
for _, job in ipairs(jobs) do job() end
collectgarbage()
print("ready")
io.stdout:flush()

local function goes_on()
  if seconds > 0 then return os.clock() < seconds end
  return not io.open("stop")
end

-- A coroutine that is born where a labelled one has died has no labels.
while goes_on() do
  for _, job in ipairs(jobs) do job() end
  coroutine.wrap(function() label("route", "dead") end)()
  coroutine.wrap(function() as_none() end)()
  coroutine.wrap(function() label("route", "7") as_7() end)()
  if math.random(20) == 1 then collectgarbage() end
end
return #crowd
