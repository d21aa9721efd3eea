-- Things that look more or less like nginx's request, each as the host's data of this coroutine.
-- Only the first two are sound. Each is spun in for a while, under a label with its name.
local exdata, ffi, label = require("thread.exdata"), require("ffi"), require("luasamp").label

local kept = {}

local function address_of(text)
  kept[#kept + 1] = text
  return ffi.cast("uintptr_t", ffi.cast("const char *", text))
end

local function new_request(offset)
  local request, connection = ffi.new("uint64_t[512]"), ffi.new("uint64_t[1]")
  kept[#kept + 1] = { request, connection }
  ffi.copy(request, "HTTP", 4)
  request[1], connection[0] = ffi.cast("uintptr_t", connection), ffi.cast("uintptr_t", request)
  local fields = request + offset / 8
  fields[0], fields[1] = 2, 1001
  for i, text in ipairs({ "GET /a/b?c HTTP/1.1", "/a/b", "c", "", "/a/b?c", "GET" }) do
    fields[2 * i], fields[2 * i + 1] = #text, address_of(text)
  end
  return request, fields, connection
end

local function spin(name, request)
  local stop, x = os.clock() + 0.05, 0
  exdata(ffi.cast("void *", request))
  label("case", name)
  while os.clock() < stop do for i = 1, 1e4 do x = (x + i) % 7 end end
  label("case", nil)
  return x
end

spin("sound", (new_request(808)))
spin("moved", (new_request(1272)))
for name, damage in pairs({
  unsigned = function(request) request[0] = 0 end,
  freed = function(_, fields) fields[2] = 0 end,
  idle = function(_, _, connection) connection[0] = 0 end,
  ["other-target"] = function(_, fields) fields[11] = address_of("/x/y?z") end,
  ["field-added"] = function(_, fields) for i = 13, 4, -1 do fields[i + 2] = fields[i] end end,
  unreadable = function(_, fields) fields[5] = 0x10000 end,
}) do
  local request, fields, connection = new_request(808)
  damage(request, fields, connection)
  spin(name, request)
end
