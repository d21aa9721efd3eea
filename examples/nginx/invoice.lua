-- The handler of jit.conf. It has two loops over the same orders, and only one of them compiles.
local invoice = {}

local orders = {}
for id = 1, 2000 do
  orders[id] = { count = id % 7, cents = id * 99 }
end

local function gross()
  local sum = 0
  for _, order in ipairs(orders) do
    sum = sum + order.count * order.cents
  end
  return sum
end

local function rebates()
  local sum = 0
  for _, order in ipairs(orders) do
    local function rebate(percent) return order.count * order.cents * percent / 100 end
    sum = sum + rebate(order.count > 3 and 5 or 2)
  end
  return sum
end

function invoice.show()
  ngx.say(gross() - rebates())
end

return invoice
