-- shapes.lua SECONDS CASE...: spends that much CPU time under each of these shapes of stack.
local seconds = tonumber(arg[1])
local has_host, host = pcall(require, "host")
local load_text = rawget(_G, "loadstring") or load

local function uneven(n) return math.random(n, 3 * n) end -- so that no timer falls into step
local function spin()
  local x = 0
  for i = 1, uneven(10000) do x = (x + i * 3) % 1001 end
  return x
end
local cases = {}

local function compare(a, b) spin() return a < b end
function cases.sort() table.sort({ 3, 1, 2 }, compare) end

local function replace() spin() end
function cases.gsub() string.gsub("a", ".", replace) end

local function index() spin() end
local proxy = setmetatable({}, { __index = index })
function cases.metamethod() local _ = proxy.key end

local function tail_callee() spin() end
local function tail_caller() return tail_callee() end
function cases.tail() tail_caller() end

local function inner() spin() end
local function outer() assert(coroutine.resume(coroutine.create(inner))) end
function cases.nested() coroutine.wrap(outer)() end

local function after_yield() coroutine.yield() spin() end
local function protected() pcall(after_yield) end
function cases.yielded()
  local thread = coroutine.create(protected)
  coroutine.resume(thread)
  coroutine.resume(thread)
end

function cases.garbage() for _ = 1, 5000 do local _ = { {}, {} } end end

local function finalize() spin() end
function cases.finalizer()
  for _ = 1, 20 do setmetatable({}, { __gc = finalize }) end
  collectgarbage()
end

local function recurse(n) if n == 0 then spin() else recurse(n - 1) end end
function cases.deep() recurse(10000) end

local function grow(n) if n > 0 then grow(n - 1) end return n end
local function fail() grow(50) error({}) end
function cases.churn()
  for _ = 1, 50 do coroutine.wrap(function() grow(150) pcall(fail) coroutine.yield() end)() end
end

function cases.hook()
  local count = 0
  local function hook() count = count + 1 end
  debug.sethook(hook, "", 1000)
  spin()
  assert(debug.gethook() == hook and count >= 20)
  debug.sethook()
end

-- Each function calls only its twin, whose number is its chunk's.
local serial = 0
function cases.chunks()
  serial = serial + 1
  local source = "local function f%d() local x = 0 for i = 1, %d do x = x + i %% 7 end end f%d()"
  assert(load_text(source:format(serial, uneven(2500), serial), "=chunk" .. serial))()
  collectgarbage()
end

function cases.odd_names()
  for _, name in ipairs({ "=a;b\nc", "@%s<i>&.lua", "=\214\208\206\196", "first line\nsecond" }) do
    assert(load_text("local x = 0 for i = 1, ... do x = x + i % 7 end", name))(uneven(10000))
  end
end

local loop = assert(load_text([[
local a, b = 1, 2
for i = 1, 20000 do
  a = (a * 3 + i) % 1001
  b = (b * 3 + i) % 1001 b = (b * 3 + i) % 1001 b = (b * 3 + i) % 1001 b = (b * 3 + i) % 1001
end]], "=loop"))
function cases.lines() loop() end

if has_host then
  local function called_back() host.spin(100000) end
  function cases.through_c() host.call_back(called_back) end
  function cases.other_thread() host.call_on_thread(inner) end
  function cases.trampolines() host.short() host.long() host.spin(uneven(50000)) end
  local function blinded() host.spin_blind(1000000) end
  function cases.blind() coroutine.wrap(blinded)() end
end

for i = 2, #arg do
  local case, deadline = assert(cases[arg[i]], arg[i]), os.clock() + seconds
  while os.clock() < deadline do
    for _ = 1, 4 do case() end
  end
end
print("done")
