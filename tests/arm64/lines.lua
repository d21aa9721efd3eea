-- Lines 5 to 7 do the same work, and call nothing: only the interpreter's own pc tells them apart.
local x = 1
repeat for _ = 1, math.random(200) do end -- or the guest's exact clock keeps step with the loop
for i = 1, math.random(100, 300) do
  x = (x + i) * 0.5 + i * 0.25 - x * 0.125
  x = (x + i) * 0.5 + i * 0.25 - x * 0.125
  x = (x + i) * 0.5 + i * 0.25 - x * 0.125
end until os.clock() > 3
