local profile = require "skynet.profile"
local serve = require "serve"
local handlers = {}

local function sort_players()
  local scores = {}
  for i = 1, 5000 do scores[i] = math.random(1000000) end
  table.sort(scores, function(one, other) return one > other end)
  return scores[1]
end

-- Takes 300 ms of CPU time, all in one message.
function handlers.rebuild()
  local best, spent = 0, 0
  while spent < 0.3 do
    profile.start()
    best = math.max(best, sort_players())
    spent = spent + profile.stop()
  end
  return { best = best }
end

serve.start(handlers)
