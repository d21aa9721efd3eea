-- work.lua SECONDS [wait]: two functions share the CPU, under a callback from C. It prints their
-- true shares and exits with 7. With `wait` it first reads a line, and counts from the file `go`.
local seconds, waits, is_coarse = tonumber(arg[1]), arg[2]

local function heavy(n) local x = 0 for i = 1, 6 * n do x = (x + i * 3) % 1001 end return x end
local function light(n) local x = 0 for i = 1, n do x = (x + i * 3) % 1001 end return x end

local function await_line()
  print("ready")
  io.stdout:flush()
  assert(io.read())
end

local function share_out(is_done)
  local in_heavy, in_light = 0, 0
  repeat
    local n = math.random(150000, 450000) -- uneven, so that no timer falls into step
    local began = os.clock()
    heavy(n)
    local between = os.clock()
    light(n)
    in_heavy, in_light = in_heavy + between - began, in_light + os.clock() - between
  until is_done(in_heavy + in_light)
  return is_coarse and 100 * 6 / 7 or 100 * in_heavy / (in_heavy + in_light)
end

local function callback()
  if waits then
    await_line()
    share_out(function() return io.open("go") end)
  end
  local share = share_out(function(spent) return spent >= seconds end)
  print(("TRUTH heavy %.2f\nTRUTH light %.2f"):format(share, 100 - share))
end

local function outer() local _ = string.gsub("x", "x", callback) end

-- glibc 2.17's clock counts hundredths. Then the truth is what the loops' lengths make it.
local start, later = os.clock(), 0
while later <= start do later = os.clock() end
is_coarse = later - start > 0.009 and math.abs(100 * later - math.floor(100 * later + 0.5)) < 1e-6

package.loaded.hoard = {}
for i = 1, 20 do package.loaded.hoard[i] = string.char(64 + i):rep(100):rep(1000) end
outer()
os.exit(7)
