-- Players log in, chat and log out, for GAME_SECONDS. Logging out forgets one thing.
local skynet = require "skynet"
require "skynet.manager"

local online, history = {}, {} -- luacheck: ignore

local function remember(id)
  history[id] = { name = "player " .. id, seen = skynet.now(), items = { 1, 2, 3, 4 } }
end

local function render_room(id)
  local lines = {}
  for seat = 1, 30 do lines[seat] = { seat = seat, text = "hello from " .. id + seat } end
  return #lines
end

local function visit(chat, id)
  online[id] = true
  remember(id)
  render_room(id)
  skynet.call(chat, "lua", "say", 10)
  online[id] = nil
end

skynet.start(function()
  local chat = skynet.newservice("chat")
  local finish = skynet.now() + 100 * tonumber(skynet.getenv("seconds"))
  skynet.fork(function()
    local id = 0
    while skynet.now() < finish do
      id = id + 1
      visit(chat, id)
      if id % 200 == 0 then skynet.sleep(1) end
    end
    skynet.abort()
  end)
end)
