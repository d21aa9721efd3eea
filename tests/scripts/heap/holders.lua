-- One of each kind of holder. Prints the collector's count, and again after running each line.
-- luacheck: ignore 11. 231 241 211
local function rows(count)
  local list = {}
  for i = 1, count do list[i] = {i, i, i, i} end
  return list
end
_G.rows = rows

-- Prints what each part has added to the count.
local function plant(name, build)
  collectgarbage() collectgarbage()
  local before = collectgarbage("count")
  build()
  collectgarbage() collectgarbage()
  print(name, (collectgarbage("count") - before) * 1024)
end

plant("users", function()
  cache = {users = {}}
  for i = 1, 5000 do cache.users[i * 7] = {id = i, items = rows(2)} end
end)
plant("sessions", function()
  local sessions = {}
  function remember(token) sessions[token] = {secret = "hunter2", rows(1)} end
  for i = 1, 2000 do remember(("%08x"):format(i * 40503)) end
end)
plant("pending", function()
  worker = coroutine.create(function()
    local pending = rows(3000)
    coroutine.yield()
    return pending
  end)
  coroutine.resume(worker)
end)
plant("registry", function() debug.getregistry().anchored = rows(2500) end)
plant("common", function()
  local common = rows(4000)
  pair = {left = {data = common}, right = {data = common}}
end)
plant("list", function()
  for _ = 1, 20000 do list = {next = list, value = {}} end
end)
plant("strong", function()
  strong = rows(1500)
  weak = setmetatable({seen = strong}, {__mode = "v"})
end)
plant("notes", function()
  owner = {}
  notes = setmetatable({[owner] = rows(1200)}, {__mode = "k"})
end)
odd = {['<b>a;b\n"\255'] = rows(500), ["[service x]"] = rows(500)}
local kept = rows(1000)

collectgarbage()
collectgarbage("stop")
-- Nothing holds these, and the collector has yet to see that.
;(function()
  weak.lost = rows(2000)
  local key = {}
  notes[key] = {key, rows(3000)}
end)()
;(function() local _, _, _, _, _, _, _, _ end)()

local load = loadstring or load
io.stdout:setvbuf("no")
repeat
  io.write("count\t", collectgarbage("count") * 1024, "\n")
  local line = io.read()
  if line then assert(load(line))() end
until not line
print(#kept == 1000 and "unharmed")
