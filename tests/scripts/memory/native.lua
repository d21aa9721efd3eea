-- native.lua ROUNDS [ffi]: native blocks of 1,000 bytes, of which one in each round stays.
local rounds, kept = tonumber(arg[1]), {}
local native = arg[2] and {} or require("native")
if arg[2] then
  local ffi = require("ffi")
  ffi.cdef("void *malloc(size_t); void free(void *);")
  function native.owned(size) return ffi.gc(ffi.C.malloc(size), ffi.C.free) end
  function native.brief(size) ffi.C.free(ffi.C.malloc(size)) end
  native.stealthy = native.brief
end

local function keep(i) kept[i] = native.owned(1000) end
local function drop() native.brief(1000) end
local function sneak() native.stealthy(1000) end
local function script_only() kept.last = { 1, 2, 3, 4, 5, 6, 7, 8 } end

for i = 1, rounds do
  keep(i)
  drop()
  sneak()
  script_only()
end
rawset(_G, "kept", kept)
