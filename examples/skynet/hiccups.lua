-- Keeps three services busy for so many seconds. Meanwhile two others each stall once.
local skynet = require "skynet"
require "skynet.manager"

local requests = { battle = "tick", scene = "move", chat = "say" }

skynet.start(function()
  local length = math.floor(100 * tonumber(skynet.getenv("seconds")))
  for name, request in pairs(requests) do
    local service = skynet.newservice(name)
    skynet.fork(function()
      while true do
        skynet.call(service, "lua", request, math.random(2000, 6000))
        if math.random(8) == 1 then skynet.sleep(1) end
      end
    end)
  end
  local ranking, storage = skynet.newservice("ranking"), skynet.newservice("storage")
  skynet.sleep(length // 3)
  skynet.call(ranking, "lua", "rebuild")
  skynet.sleep(length // 3)
  skynet.call(storage, "lua", "save")
  skynet.sleep(length // 3)
  skynet.abort()
end)
