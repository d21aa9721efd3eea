-- phases.lua PHASE...: runs each in turn, and prints its name with the moments around it.
local function now()
  local date = io.popen("date +%s%N")
  local nanoseconds = date:read("l")
  date:close()
  return nanoseconds
end

local function compute(seconds)
  local goal, list = os.clock() + seconds
  while os.clock() < goal do
    for i = 1, math.random(1000, 3000) do list = { i } end
  end
  return list
end

local phases = {}
function phases.first() compute(0.3) end
function phases.second() compute(0.3) end
function phases.block() os.execute("sleep 0.4") end
function phases.long_block() os.execute("sleep 2.3") end

for _, name in ipairs(arg) do
  local began = now()
  phases[name]()
  print(name, began, now())
end
