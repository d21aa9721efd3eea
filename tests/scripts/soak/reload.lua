-- reload.lua SECONDS: loads, runs and collects one small module over and over, so that each copy
-- takes the addresses of the last. From one to the next, just one thing that names it changes.
local load = loadstring or load
local source = [[
%slocal spin = ...
local M = {}
function M.%s(depth)
  if depth == 0 then return spin() end
  return M.%s(depth - 1) + 1
end
function M.run()
  return coroutine.wrap(function() return select(2, pcall(M.%s, 3)) + 0 end)() + M.%s(2)
end
return M]]

local function spin()
  local sum = 0
  for i = 1, 3000 do sum = sum + i % 7 end
  return sum
end

local names, chunks, openings = {"left", "next"}, {"=north", "=south"}, {" ", "\n"}
local choices, stop = {1, 1, 1}, os.clock() + arg[1]
while os.clock() < stop do
  local which = math.random(#choices)
  choices[which] = 3 - choices[which]
  do -- each text is made anew, and is garbage afterwards
    local name = names[choices[1]]:upper()
    local code = source:format(openings[choices[3]], name, name, name, name)
    assert(assert(load(code, chunks[choices[2]]:upper()))(spin).run() > 0)
  end
  collectgarbage()
end
