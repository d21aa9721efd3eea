-- A service that its own timer drives at 50 frames a second. Prints how it split its CPU time.
local skynet = require "skynet"
local profile = require "skynet.profile"
local serve = require "serve"
require "skynet.manager"

local FRAME = 2 -- in skynet's hundredths of a second
local systems, spent = {}, { physics = 0, broadcast = 0 }

function systems.physics()
  return { bodies = serve.simulate(450000) }
end

function systems.broadcast()
  return { packets = serve.simulate(150000) }
end

local function frame(due)
  for _, name in ipairs { "physics", "broadcast" } do
    profile.start()
    systems[name]()
    spent[name] = spent[name] + profile.stop()
  end
  local total = spent.physics + spent.broadcast
  if total < tonumber(skynet.getenv("seconds")) then
    skynet.timeout(due + FRAME - skynet.now(), function() frame(due + FRAME) end)
    return
  end
  for name, seconds in pairs(spent) do
    print(("%s took %.1f%%"):format(name, 100 * seconds / total))
  end
  skynet.abort()
end

skynet.start(function() skynet.timeout(FRAME, function() frame(skynet.now()) end) end)
