-- Lines 4 to 6 do the same work, and call nothing: only the interpreter's own pc tells them apart.
local x = 1
repeat for i = 1, 200 do for _ = 1, math.random(2, 9) do -- uneven, or the tick keeps step
  x = (x + i) * 0.5 + i * 0.25 - x * 0.125
  x = (x + i) * 0.5 + i * 0.25 - x * 0.125
  x = (x + i) * 0.5 + i * 0.25 - x * 0.125
end end until os.clock() > 4
