-- ways.lua SECONDS: each function matches in its own way, with a pattern that has its name in it.
local text = ("lorem ipsum dolor "):rep(100)
local long = "%a+%s%d long " .. ("y"):rep(60)
local ways = {}

local function callback()
  local sum = 0
  for i = 1, 30 do sum = sum + #tostring(i) end
  return sum
end

function ways.finding() return (text:find("%a+%s%d finding")) end
function ways.matching() return (string.match(text, "(%a+)%s%d matching")) end
function ways.long() return (text:find(long)) end
function ways.replacing() return (text:gsub("[replacing]+%s", "-")) end
function ways.calling() return (text:gsub("%a*[^calling] d", callback)) end
function ways.iterating()
  local count = 0
  for _ in text:gmatch("%a*[^iterating] d") do count = count + 1 end
  return count
end

local total, spent = 0, {}
while total < tonumber(arg[1]) do
  for name, way in pairs(ways) do
    local began = os.clock()
    for _ = 1, math.random(5, 15) do way() end
    local took = os.clock() - began
    spent[name], total = (spent[name] or 0) + took, total + took
  end
end
for name, seconds in pairs(spent) do
  print(("TRUTH %s %.2f"):format(name, 100 * seconds / total))
end
