-- Handlers for nginx, whose functions run under the label that they are named after.
local label = require("luasamp").label

local function work()
  local x = 0
  for i = 1, math.random(20000, 40000) do x = (x + i * 3) % 1001 end
  return x
end

local function as_cart() return (work()) end
local function as_7() return (work()) end
local function as_none() return (work()) end

label("route", "of no request")

local phases = {}

function phases.access()
  ngx.ctx.is_used = true
  if ngx.var.arg_cart then label("route", ngx.var.arg_cart == "late" and "early" or "cart") end
  ngx.sleep(0.001)
end

local function helper()
  label("route", 7)
  ngx.sleep(0.001)
  as_7()
end

function phases.log()
  if ngx.var.arg_cart then as_cart() else as_none() end
end

function phases.content()
  if ngx.var.arg_cart == "late" then label("route", "cart") end
  local thread = ngx.thread.spawn(helper)
  ngx.sleep(0.001)
  phases.log()
  ngx.thread.wait(thread)
  ngx.say(require("cjson").encode(ngx.ctx))
end

return phases
