-- A skynet service in each part: it starts the others, and prints the figures of "keeper".
local skynet = require "skynet"
local sharetable = require "skynet.sharetable"
local role = ...

local leaked = {}
skynet.start(function()
  if role == "keep" then
    for i = 1, 10000 do leaked[i] = {i, i, i, i} end
    _G.SERVICE_NAME, _G.config = "keeper", sharetable.query("config")
    skynet.dispatch("lua", function()
      collectgarbage("stop")
      skynet.retpack(#leaked)
      skynet.timeout(1, function() print("count", collectgarbage("count") * 1024) end)
    end)
  elseif role == "end" then
    _G.SERVICE_NAME = "ended"
    skynet.timeout(0, skynet.exit)
  else
    io.stdout:setvbuf("no")
    sharetable.loadstring("config",
      "local t = {} for i = 1, 5000 do t[i] = {i} end return {items = t}")
    local keeper = skynet.newservice("service", "keep")
    for _ = 1, 20 do skynet.newservice("service", "end") end
    skynet.sleep(10)
    skynet.call(keeper, "lua")
  end
end)
