-- yields.lua ROUNDS STEPS: 10,000 coroutines, each of which works so many steps between yields.
local rounds, steps = tonumber(arg[1]), tonumber(arg[2])

local function wait_for_reply(request) coroutine.yield(request) end

local function serve()
  while true do
    local x = 0
    for i = 1, steps do x = (x + i * 3) % 1001 end
    wait_for_reply({ x })
  end
end

local all = {}
for i = 1, 10000 do all[i] = coroutine.wrap(serve) end
for _, resume in ipairs(all) do resume() end
local began = os.clock()
for _ = 1, rounds do
  for _, resume in ipairs(all) do resume() end
end
print(os.clock() - began)
