-- work.lua CASE ROUNDS [MODE]: allocates in known ways, and prints "BYTES N", the collector's own
-- count of what the case is about. MODE is "generational" or "incremental".
local case, rounds, mode = arg[1], tonumber(arg[2]), arg[3]
if mode then collectgarbage(mode) end

local box, kept, cases = {}, {}, {}

local function heap() return collectgarbage("count") * 1024 end

local function heavy(i)
  box.a = { i, i }
  box.b = { i, i }
  box.c = { i, i }
end

local function light(i)
  box.d = { i, i }
end

-- A list, since a growing array would be a few large blocks.
local function leak(i)
  kept = { kept, i }
end

local function churn(i)
  for _ = 1, 10 do
    box.last = { box, i }
  end
end

local function settled_heap()
  collectgarbage()
  collectgarbage()
  return heap()
end

function cases.split()
  collectgarbage("stop")
  local before = heap()
  for i = 1, rounds do
    heavy(i)
    light(i)
  end
  return heap() - before
end

-- Ends with garbage that no collection has seen.
function cases.leak()
  local before = settled_heap()
  for i = 1, rounds do
    leak(i)
    churn(i)
  end
  local bytes = settled_heap() - before
  collectgarbage("stop")
  for i = 1, rounds / 4 do churn(i) end
  return bytes
end

-- For a VM that is found only when a sample meets it.
function cases.late_leak()
  repeat for _ = 1, 1e6 do end until os.clock() > 0.25
  return (cases.leak())
end

-- The collector runs only by itself.
function cases.unattended()
  for i = 1, rounds do
    leak(i)
    churn(i)
  end
  return 0
end

-- The garbage lives long enough to grow old.
function cases.lingering()
  local ring, size = {}, math.floor(rounds / 40) -- luacheck: ignore
  for slot = 1, size do ring[slot] = false end
  local function cache(i) ring[i % size + 1] = { box, i } end
  for i = 1, rounds do
    leak(i)
    for k = 1, 10 do cache(10 * i + k) end
  end
  return 0
end

function cases.kinds()
  local function make_string(i) box.it = ("x"):rep(60) .. i end
  local function make_table() box.it = {} end
  local function make_function(i) box.it = function() return i end end
  local function make_thread() box.it = coroutine.create(print) end
  for i = 1, rounds do
    make_string(i)
    make_table()
    make_function(i)
    make_thread()
  end
  return 0
end

-- Stacks that grow are moved by the very allocation that is sampled.
function cases.stacks()
  local function descend(depth) return depth > 0 and 1 + descend(depth - 1) or 0 end
  for _ = 1, rounds do assert(coroutine.wrap(descend)(150) == 150) end
  return 0
end

-- As much is allocated under a deep stack as under a shallow one.
function cases.deep()
  local function fill() for i = 1, rounds do light(i) end end
  local function descend(depth)
    if depth > 0 then descend(depth - 1) else fill() end
    return depth
  end
  descend(2000)
  fill()
  return 0
end

-- Each line of input is a number of rounds. The process is idle in between, after a collection.
function cases.steps()
  local before = settled_heap()
  io.stdout:setvbuf("line")
  print("ready")
  for line in io.lines() do
    for i = 1, tonumber(line) do
      leak(i)
      churn(i)
    end
    print(("BYTES %.0f"):format(settled_heap() - before))
  end
  return 0
end

-- Checks its own data until a file named `stop` appears.
function cases.endless()
  local round, stop = 0, nil
  io.stdout:setvbuf("line")
  print("ready")
  while not stop do
    local items = {}
    round = round + 1
    for i = 1, rounds do items[i] = { round, tostring(i), function() return i end } end
    for i, item in ipairs(items) do
      assert(item[1] == round and tonumber(item[2]) == i and item[3]() == i)
    end
    stop = io.open("stop")
  end
  return 0
end

print(("BYTES %.0f"):format(cases[case]()))
