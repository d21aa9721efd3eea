-- yields.lua ROUNDS STEPS: 10,000 coroutines, each of which works so many steps between yields.
local rounds, steps = tonumber(arg[1]), tonumber(arg[2])

local function wait_for_reply() coroutine.yield() end

local function serve()
  while true do
    local reply, x = {}, 0
    for i = 1, steps do x = (x + i * 3) % 1001 end
    reply.x = x
    wait_for_reply()
  end
end

local all = {}
for i = 1, 10000 do all[i] = coroutine.wrap(serve) end
for _, resume in ipairs(all) do resume() end
local times = {}
for round = 1, rounds do
  local began = os.clock()
  for _, resume in ipairs(all) do resume() end
  times[round] = os.clock() - began
end
-- The slower rounds have also paid for something else.
table.sort(times)
print(times[math.ceil(rounds / 4)] * rounds)
