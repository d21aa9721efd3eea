-- large.lua SHAPE COUNT: a heap of COUNT objects. Prints the collector's count, and again after
-- each line of input.
local shape, count = arg[1], tonumber(arg[2])
local class = {}
local shapes = {
  empty = function(heap, i) heap[i] = {} end,
  records = function(heap, i)
    if i % 2 == 1 then return end
    heap[i / 2] = setmetatable({id = i, name = "user" .. i, class = class}, class)
  end,
  linked = function(heap, i)
    heap[i] = {previous = heap[i - 1], next = false}
    if i > 1 then heap[i - 1].next = heap[i] end
  end,
}
_G.heap = {}
for i = 1, count do shapes[shape](_G.heap, i) end
collectgarbage()
collectgarbage("stop")
io.stdout:setvbuf("no")
repeat
  io.write("count\t", collectgarbage("count") * 1024, "\n")
until not io.read()
