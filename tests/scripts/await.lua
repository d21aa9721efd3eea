-- await.lua CASE: keeps known numbers of coroutines suspended, until a file `stop` exists.
local yield, create, resume = coroutine.yield, coroutine.create, coroutine.resume

local function slow_query() yield() end
local function quick_cache() yield() end
local function never_woken() yield() end

local kept = {}
local function start(body, ...)
  kept[#kept + 1] = create(body)
  assert(resume(kept[#kept], ...))
  return kept[#kept]
end

local function run(step)
  print("ready")
  io.stdout:flush()
  while not io.open("stop") do step() end
end

local function plain_pool() while true do local f = coroutine.yield(); f() end end
local function job_pool()
  while true do
    local job = yield()
    if not job then break end
    pcall(job.run, job.argument)
  end
end
local function primed_pool(f) while true do f(yield()) end end
local function tail_pool(f)
  if f then f() end
  return tail_pool(yield())
end

-- These look much like pools, but wait.
local function ticker(handlers, key) while true do yield(); handlers[key]() end end
local function connection() while true do local socket = yield(); socket:send("x") end end
local function reader() while true do local line = yield("read"); never_woken(line) end end
local function sleeper() while true do never_woken(yield(10)) end end
local function loader() local f = yield(); f() end

local cases = {}

-- 75%, 24% and 1% of 10,000, beside idle pools.
function cases.split()
  local function query() while true do slow_query() end end
  local function cache() while true do quick_cache() end end
  local busy = {}
  for i = 1, 9900 do busy[i] = start(i % 33 < 25 and query or cache) end
  for _ = 1, 100 do start(function() never_woken() end) end
  for _ = 1, 1000 do start(plain_pool) end
  run(function() for i = 1, #busy do resume(busy[i]) end end)
end

-- 200 at any time, 75% and 25%, each living for milliseconds in a heap that is slow to search.
function cases.churn()
  local function query() slow_query() end
  local function cache() quick_cache() end
  for i = 1, 200000 do kept[i] = {} end
  local open = {}
  local function step()
    for i = 1, 200 do
      if open[i] then resume(open[i]) end
      open[i] = create(i % 4 == 0 and cache or query)
      resume(open[i])
      for _ = 1, 50 do kept[0] = { math.sin(i) } end
    end
  end
  step()
  run(step)
end

-- 4 at any time, 75% and 25%, among thousands that are idle.
function cases.rare()
  for _ = 1, 3000 do start(plain_pool) end
  local first = 0
  local function step()
    for i = 1, first > 0 and 4 or 0 do resume(kept[first + i]) end
    first = math.random(5) * 4
    for i = 1, 4 do resume(kept[first + i], i == 1 and quick_cache or slow_query) end
    local began = os.clock()
    repeat until os.clock() > began + 0.02
  end
  step()
  run(step)
end

function cases.shapes()
  start(plain_pool); start(job_pool); start(primed_pool, never_woken); start(tail_pool)
  start(ticker, {}, 1); start(connection); start(reader); start(sleeper); start(loader)
  run(function() os.execute("sleep 0.05") end)
end

-- Those that the collector has freed are gone, although their memory may look as it did.
function cases.dropped()
  for _ = 1, 1000 do start(function() slow_query() end) end
  kept = {}
  start(function() never_woken() end)
  collectgarbage(); collectgarbage()
  run(function() os.execute("sleep 0.05") end)
end

cases[arg[1]]()
