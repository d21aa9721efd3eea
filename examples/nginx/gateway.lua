-- The handlers of the example gateway: it checks a key, reprices a list of orders and sends it.
local cjson = require("cjson")

local gateway = {}

local function make_backend_reply()
  local orders = {}
  for id = 1, 40 do
    orders[id] = { id = id, sku = ("SKU-%05d"):format(id * 37), count = id % 7, cents = id * 99 }
  end
  return cjson.encode(orders)
end

local backend_reply = make_backend_reply()

local function fetch_orders()
  local orders = cjson.decode(backend_reply)
  return orders
end

local function reprice(orders)
  for _, order in ipairs(orders) do
    local family = ngx.re.match(order.sku, [[^SKU-0*(\d)]], "jo")
    order.total = order.count * order.cents * (100 - tonumber(family[1])) / 100
  end
end

local function send_json(value)
  ngx.header.content_type = "application/json"
  ngx.say(cjson.encode(value))
end

function gateway.authorize()
  local key = ngx.var.arg_key or "guest"
  ngx.ctx.client = ngx.encode_base64(ngx.hmac_sha1("example", key))
end

function gateway.list_orders()
  local orders = fetch_orders()
  reprice(orders)
  send_json({ client = ngx.ctx.client, orders = orders })
end

function gateway.wait_for_stock()
  ngx.sleep(tonumber(ngx.var.arg_seconds) or 0.5)
  send_json({ in_stock = true })
end

-- The rest have a fault each, which docs/start.md finds.

-- Never ends when the size is 0.
local function count_pages(orders, size)
  local pages = 0
  while pages * size < #orders do pages = pages + 1 end
  return pages
end

function gateway.pages()
  send_json({ pages = count_pages(fetch_orders(), tonumber(ngx.var.arg_size) or 10) })
end

-- Copies the whole text for each row.
local function to_csv(orders, rows)
  local text = ""
  for row = 1, rows do
    local order = orders[row % #orders + 1]
    text = text .. order.sku .. "," .. order.cents .. "\n"
  end
  return text
end

function gateway.export()
  ngx.print(to_csv(fetch_orders(), 10000))
end

-- Blocks the whole worker while another program runs.
local function ask_carrier()
  local pipe = assert(io.popen("sleep 0.2; echo 495"))
  local cents = pipe:read("*n")
  pipe:close()
  return cents
end

function gateway.shipping()
  send_json({ cents = ask_carrier() })
end

-- Keeps every session for good.
local sessions = {} -- luacheck: ignore

local function open_session(orders)
  local token = ngx.var.request_id
  sessions[token] = { opened = ngx.now(), first_order = orders[1].sku }
  return token
end

function gateway.login()
  send_json({ token = open_session(fetch_orders()) })
end

-- Serves three routes, of which one is far dearer. Only its label tells it from the others.
local days_in = { day = 1, week = 7, quarter = 91 }

function gateway.report()
  local cents = 0
  for _ = 1, days_in[ngx.var.uri:match("%a*$")] or 0 do
    for _, order in ipairs(fetch_orders()) do cents = cents + order.count * order.cents end
  end
  send_json({ cents = cents })
end

return gateway
