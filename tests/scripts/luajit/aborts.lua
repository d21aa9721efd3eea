-- Each case makes traces abort for one reason. The limits are set for the case that meets them.
local ffi = require("ffi")
ffi.cdef [[
  typedef struct { int quot, rem; } div_t;
  div_t div(int, int);
  typedef struct { struct { int x; } inner; } nested;
]]

-- Loops share their counters, which a penalty sets back. Turning the JIT on resets them.
local function run(case)
  jit.off()
  jit.on()
  case()
end

local function with(limit, usual, case)
  jit.opt.start(limit)
  run(case)
  jit.opt.start(usual)
end

local function closure()
  for i = 1, 20000 do
    local _ = function() return i end
  end
end

local function upvalue()
  local kept
  for i = 1, 200 do
    local value = i
    if i == 1 then kept = function() return value end end
  end
  return kept
end

local function hopeless(n)
  for i = 1, n do
    local _ = function() return i end
  end
end

local function blacklisted()
  hopeless(100000)
  for _ = 1, 200 do
    hopeless(1)
  end
end

local function short_loop()
  for n = 1, 300 do
    for _ = 1, n % 3 do
      math.abs(n)
    end
  end
end

local function excluded() end
jit.off(excluded)

local function disabled()
  for _ = 1, 200 do
    excluded()
  end
end

local function unstable()
  local a, b = 1, "b"
  for _ = 1, 200 do
    a, b = b, a
  end
end

local function long()
  local sum = 0
  for i = 1, 200 do
    sum = sum + i * 3 % 7 + i * 5 % 11 + i * 7 % 13 + i * 11 % 17
  end
end

local function branchy()
  local sum = 0
  for i = 1, 200 do
    if i > 0 then sum = sum + 1 end
    if i > -1 then sum = sum + 2 end
    if i > -2 then sum = sum + 3 end
  end
end

local function descend(n)
  if n == 0 then return 0 end
  return 1 + descend(n - 1)
end

local function recursive()
  for _ = 1, 200 do
    descend(9)
  end
end

local function by_value()
  for i = 1, 200 do
    ffi.C.div(i, 3)
  end
end

local function conversion()
  for i = 1, 200 do
    ffi.new("int[?]", i, i)
  end
end

local function argument()
  for i = 1, 200 do
    ffi.new("nested", { { i } })
  end
end

local function builtin()
  for _ = 1, 200 do
    os.time()
  end
end

local function caught()
  local function throw() error(7) end
  for _ = 1, 200 do
    pcall(throw)
  end
end

local function failing()
  local function index(value) return value.field end
  local function store(key) ({})[key] = 1 end
  for _ = 1, 200 do
    pcall(index, true)
  end
  for _ = 1, 200 do
    pcall(store, nil)
  end
end

local function returning()
  local function leaf(i) return i end
  for i = 1, 300 do
    string.gsub("a", "a", function() return leaf(i) .. "" end)
  end
end

local function branch()
  for i = 1, 400 do
    if i > 200 then
      local _ = function() end
    end
  end
end

for _, case in ipairs({ closure, upvalue, blacklisted, short_loop, disabled, recursive, by_value,
                        conversion, argument, caught, failing, returning, branch }) do
  run(case)
end
with("instunroll=0", "instunroll=4", unstable)
with("maxrecord=10", "maxrecord=4000", long)
with("maxsnap=2", "maxsnap=500", branchy)
with("minstitch=50", "minstitch=0", builtin)
