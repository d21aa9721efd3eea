-- loop.lua MODULE_FOLDER: as loop.pl, for an interpreter that no hook sees into.
package.cpath = arg[1] .. "/?.so"
local pause = require("pause")

local function compute()
  local goal, x = os.clock() + 0.3, 0
  while os.clock() < goal do
    for i = 1, 20000 do x = (x + i * 3) % 1001 end
  end
  return x
end

local function block() return (pause.sleep(400)) end

for turn = 1, 40 do
  pause.epoll(5)
  if turn == 20 then compute() elseif turn == 30 then block() end
end
