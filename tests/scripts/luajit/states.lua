-- states.lua SECONDS: spends that long in each of the things that a LuaJIT VM can be doing.
local busy, ffi = require("busy"), require("ffi")
ffi.cdef("unsigned long adler32(unsigned long sum, const char *bytes, unsigned size);")
local zlib = ffi.load("libz.so.1")
local text = ("lorem ipsum "):rep(500)
local kept = {}

local function compiled()
  for i = 1, 1e5 do kept.sum = ((kept.sum or 0) + i) % 1001 end
end

local function interpreted()
  for i = 1, 1e5 do kept.sum = math.floor(i / 3) + i % 7 end
end
jit.off(interpreted)

local function checksum() return tonumber(zlib.adler32(1, text, #text)) + 1 end

local function foreign_from_trace()
  for _ = 1, 1000 do kept.sum = checksum() end
end

local function foreign_from_interpreter()
  for _ = 1, 1000 do kept.sum = zlib.adler32(1, text, #text) end
end
jit.off(foreign_from_interpreter)

local function helpers()
  for i = 1, 1e4 do kept.sum = math.sin(i) + #("%5.2f"):format(i / 7) end
end

local function library() kept.text = text:gsub("%a+", "<%0>") end

local function garbage()
  for i = 1, 1e5 do kept[i % 50000] = { i } end
end

local function compiler()
  jit.flush()
  for _ = 1, math.random(3, 7) do
    loadstring("local x = 1 for i = 1, 200 do x = x % 7 + math.min(i, x) * #tostring(i) end")()
  end
end

local function worker()
  while true do
    compiled()
    coroutine.yield()
  end
end
local thread = coroutine.create(worker)
local function scheduler() assert(coroutine.resume(thread)) end

local function ascending(a, b) return a < b end
local function callbacks()
  local list = {}
  for i = 1, math.random(1000, 3000) do list[i] = math.random() end
  table.sort(list, ascending)
end

for _, work in ipairs({ compiled, interpreted, foreign_from_trace, foreign_from_interpreter,
                        helpers, library, scheduler, callbacks, garbage, compiler }) do
  busy(tonumber(arg[1]), work)
end
