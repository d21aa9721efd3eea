-- Never rests: allocates, collects, switches coroutines and grows tables, beside a heap that stays.
local kept = {}
for i = 1, 20000 do kept[i] = {i, i, i, i} end
_G.cache = {users = kept}
print("count", collectgarbage("count") * 1024)
io.stdout:flush()

local function work(users)
  local made = {}
  for i = 1, 2000 do made["key" .. i] = {users[i], function() return i end} end
  coroutine.yield(made)
end

while true do
  coroutine.wrap(work)(kept)
end
