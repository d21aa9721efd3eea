-- Forty players chat and walk about, for GAME_SECONDS. One service cannot keep up.
local skynet = require "skynet"
require "skynet.manager"

---@param chat integer
local function greet(chat)
  skynet.call(chat, "lua", "say", 100)
end

---@param scene integer
local function walk(scene)
  skynet.call(scene, "lua", "move", 100000)
end

skynet.start(function()
  local chat, scene = skynet.newservice("chat"), skynet.newservice("scene")
  for _ = 1, 40 do
    skynet.fork(function()
      while true do
        greet(chat)
        walk(scene)
        skynet.sleep(1)
      end
    end)
  end
  skynet.timeout(100 * tonumber(skynet.getenv("seconds")), skynet.abort)
end)
