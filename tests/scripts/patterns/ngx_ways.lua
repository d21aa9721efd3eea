-- Stands in for examples/nginx/gateway.lua. Each way uses ngx.re with a pattern that has its name
-- in it. /orders?options=jo&seconds=1 runs them all, and answers with their shares.
local split = require("ngx.re").split
local text = ("lorem ipsum dolor "):rep(60)
local ways = {}

function ways.match(pattern, options) return (ngx.re.match(text, pattern, options)) end
function ways.find(pattern, options) return (ngx.re.find(text, pattern, options)) end
function ways.sub(pattern, options) return (ngx.re.sub(text, pattern, "-", options)) end
function ways.gsub(pattern, options) return (ngx.re.gsub(text, pattern, "[$0]", options)) end
function ways.split(pattern, options) return (split(text, pattern, options)) end

local function callback(found) return found[0] end
function ways.call(pattern, options) return (ngx.re.gsub(text, pattern, callback, options)) end

function ways.gmatch(pattern, options)
  local count = 0
  for _ in ngx.re.gmatch(text, pattern, options) do count = count + 1 end
  return count
end

function ways.literal(_, options)
  local count = 0
  for _ in ngx.re.gmatch(text, [[(\w+\s){1,4}\d|literal]], options) do count = count + 1 end
  return count
end

local function list_orders()
  local query, total, spent = ngx.req.get_uri_args(), 0, {}
  if query.interpreted then jit.off() jit.flush() end
  if query.stack then require("ngx.re").opt("jit_stack_size", 128 * 1024) end
  while total < tonumber(query.seconds or 0) do
    for name, way in pairs(ways) do
      -- The string that a cached pattern was made from is freed, and another takes its place.
      collectgarbage()
      local decoy = [[(\w+\s){1,4}\d|]] .. name:upper()
      local pattern = [[(\w+\s){1,4}\d|]] .. name
      local began = os.clock()
      for _ = 1, math.random(60, 120) do way(pattern, query.options) end
      local took = os.clock() - began
      spent[name], total = (spent[name] or 0) + took, total + took
      ngx.ctx.decoy = decoy
    end
  end
  for name, seconds in pairs(spent) do ngx.say("TRUTH ", name, " ", 100 * seconds / total) end
end

return { authorize = function() end, list_orders = list_orders }
