-- A checkout that asks two upstream servers, of which one is slow.
local checkout = {}

---@param path string
---@return string
local function get(path)
  local socket = ngx.socket.tcp()
  assert(socket:connect("unix:" .. ngx.config.prefix() .. "upstream.sock"))
  assert(socket:send("GET " .. path .. " HTTP/1.0\r\n\r\n"))
  local reply = assert(socket:receive("*a"))
  socket:close()
  return reply:match("\r\n\r\n(.*)")
end

---@return number?
local function ask_stock()
  local reply = get("/stock")
  return tonumber(reply)
end

---@return number?
local function ask_price()
  local reply = get("/price")
  return tonumber(reply)
end

function checkout.quote()
  local count = ask_stock()
  local cents = ask_price()
  ngx.say(count * cents)
end

function checkout.in_stock()
  if ask_stock() == 0 then return ngx.exit(404) end
  ngx.say("yes")
  return ngx.exit(200)
end

return checkout
