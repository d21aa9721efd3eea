-- One coroutine of the pool handles message after message, of which some set a label and wait.
local label = require("luasamp").label
local skynet = require "skynet"
require "skynet.manager"

local function work()
  local kept = {}
  for i = 1, math.random(5000, 10000) do kept[i % 10] = { i } end
  return kept
end

local function as_cart() return (work()) end
local function as_7() return (work()) end
local function as_none() return (work()) end

local handlers = {
  function() label("route", "cart") skynet.yield() as_cart() end,
  function() label("route", 7) as_7() end,
  function() as_none() end,
}

skynet.start(function()
  skynet.dispatch("lua", function(_, _, number) skynet.retpack(handlers[number]()) end)
  while os.clock() < tonumber(skynet.getenv("seconds")) do
    skynet.call(skynet.self(), "lua", math.random(#handlers))
  end
  skynet.abort()
end)
