-- Labels for luasamp's samples, on Lua 5.1 to 5.5 and LuaJIT:
--
--     require("luasamp").label("route", "checkout")
--
-- This only fills in tables, which luasamp reads if and when it takes a sample. Their shape is a
-- contract with luasamp's preload/walk/lua/labels.h, and later versions must keep to it.

local error, getmetatable, pcall, rawget, rawset = error, getmetatable, pcall, rawget, rawset
local setmetatable, tostring, type = setmetatable, tostring, type
local running = coroutine.running

---@alias luasamp.Set table<string|integer, any> one coroutine's labels

-- In a sandbox without the debug library, labels go nowhere.
---@type table
local registry = debug and debug.getregistry and debug.getregistry() or {}

-- By coroutine. Where the main one cannot be had, the registry stands for it. A module that is
-- loaded again goes on with the same tables.
---@type table<thread|table, table>
local sets = rawget(registry, registry)
if type(sets) ~= "table" or type(rawget(sets, sets)) ~= "table" then
  local is_free = sets == nil
  sets = setmetatable({}, { __mode = "k" })
  sets[sets] = {}
  if is_free then rawset(registry, registry, sets) end
end

-- The sets that have outlived a piece of work: by coroutine in skynet, by request in nginx.
---@type table<thread|number, luasamp.Set>
local earlier = sets[sets]

---@param name string
---@return any module nil if there is none
local function built_in(name)
  local is_there, module = pcall(require, name)
  return is_there and module or nil
end

---@type table?
local jit = package and package.loaded.jit
---@type table?
local ffi = jit and built_in("ffi")

-- What the upper half of a reference counts for. Without GC64 it has none.
local upper = ffi and ffi.abi("gc64") and 0x100000000 or 0

---Where LuaJIT notes the running coroutine: in its global state, after two instructions that each
---call C with 20 slots. The main coroutine lies just before that state.
---@return ffi.cdata*? halves of that word
local function find_running_word()
  local this = coroutine.running()
  local any = this or (rawget(coroutine, "_create") or coroutine.create)(function() end)
  local address = tonumber(string.format("%p", any))
  local field = ffi.cast("uint32_t *", address) + (upper > 0 and 4 or 2)
  local global = field[0] + field[1] * upper
  local halves = ffi.cast("uint32_t *", global)
  for i = 2, 160 do
    local found = halves[i] + halves[i + 1] * upper
    if math.floor(halves[i - 2] / 256) == 20 and math.floor(halves[i - 1] / 256) == 20
      and (found == address or not this and found < global and global - found <= 256) then
      return halves + i
    end
  end
end

-- LuaJIT cannot compile coroutine.running, but it can compile a read of that word.
if ffi then
  local slow, word = running, nil
  local by_address = setmetatable({}, { __mode = "v" })
  jit.off(find_running_word)
  ---@return thread|table
  running = function()
    if word then
      local address = word[0] + word[1] * upper
      local this = by_address[address]
      if this then return this end
      this = slow() or registry
      by_address[address] = this
      return this
    elseif word == nil then
      local is_found, found = pcall(find_running_word)
      word = is_found and found or false
    end
    return slow() or registry
  end
end

---@param holder any
---@param wanted string
---@return any
local function upvalue(holder, wanted)
  for i = 1, type(holder) == "function" and 255 or 0 do
    local name, value = debug.getupvalue(holder, i)
    if name == wanted or not name then return value end
  end
end

---skynet uses a coroutine for one message after another. Its labels end when it goes back to the
---pool.
---@param skynet table
local function watch_pool(skynet)
  local meta = getmetatable(upvalue(upvalue(rawget(skynet, "fork"), "co_create"), "coroutine_pool"))
  if type(meta) ~= "table" or meta.__newindex then return end
  setmetatable(earlier, { __mode = "k" })
  function meta.__newindex(pool, place, pooled)
    rawset(pool, place, pooled)
    if pooled then earlier[pooled], sets[pooled] = sets[pooled], nil end
  end
end

local loaded, has_seen_skynet = package and package.loaded or {}, false

---@param this thread|table
---@return luasamp.Set
local function new_set(this)
  if not has_seen_skynet and type(loaded.skynet) == "table" then
    has_seen_skynet = true
    pcall(watch_pool, loaded.skynet)
  end
  local set = { [true] = nil } -- with room for one label
  sets[this] = set
  return set
end

-- nginx uses a coroutine for one request after another, and a request's memory too. So a set there
-- begins with its request's address, and with the place where that request's ngx.ctx is kept until
-- it ends. It holds for as long as both are the same. Only its writer changes it, and only in one
-- phase, after which that coroutine may be given other work.
local REQUEST, PLACE, CONTEXT, WRITER, PHASE = 1, 2, 3, 5, 6 -- and 4 is `contexts`
local ngx, contexts = ffi and rawget(_G, "ngx"), rawget(registry, "ngx_lua_ctx_tables")
local exdata = ngx and contexts and built_in("thread.exdata")
local weak_values = { __mode = "v" }

---@param phase string
---@return table? context
---@return integer? place
local function find_context(phase)
  -- That of a handshake outlives its request.
  if phase:sub(1, 4) == "ssl_" then return nil end
  local context, library = ngx.ctx, ffi.C
  if ngx.config.subsystem == "stream" then
    return context, library.ngx_stream_lua_ffi_get_ctx_ref(exdata(), nil, nil)
  end
  return context, library.ngx_http_lua_ffi_get_ctx_ref(exdata(), nil, nil)
end

---@param set luasamp.Set?
---@param request number 0 outside any
---@return boolean?
local function belongs_to(set, request)
  return set and set[REQUEST] == request
    and (request == 0 or set[CONTEXT] ~= nil and contexts[set[PLACE]] == set[CONTEXT])
end

local last_depth = 1

---A phase begins with a chunk, where a light thread or a script's coroutine begins with a function.
---@return boolean
local function is_in_phase()
  local bottom = debug.getinfo(last_depth, "S")
  if not bottom then last_depth = 1 end
  while debug.getinfo(last_depth + 1, "") do bottom, last_depth = nil, last_depth + 1 end
  return (bottom or debug.getinfo(last_depth, "S")).what == "main"
end

---The phases of a request share one set. Any other coroutine starts with a copy of that.
---@param this thread|table
---@param request number
---@param phase string
---@return luasamp.Set
local function take_request_set(this, request, phase)
  local shared = belongs_to(earlier[request], request) and earlier[request]
  local shares = request ~= 0 and (this == registry or is_in_phase())
  local set = shares and shared
    or setmetatable({ request, 0, contexts, contexts, this, phase, [true] = nil }, weak_values)
  if shared and not shares then
    for key, value in pairs(shared) do set[key] = value end
  elseif not shared and request ~= 0 then
    local is_found, context, place = pcall(find_context, phase)
    if not (is_found and context and contexts[place] == context) then return set end
    set[PLACE], set[CONTEXT] = place, context
    if shares then sets[context], earlier[request] = set, set end
  end
  sets[this], set[WRITER], set[PHASE] = set, this, phase
  return set
end

---@param key any
local function check(key)
  if type(key) ~= "string" then
    error("bad argument #1 to 'label' (string expected, got " .. type(key) .. ")", 3)
  end
end

-- The first values that are strings. Looking one up takes a third of the time of asking its type.
---@type table<string, true>
local is_string, room = {}, 64

local luasamp = {}

---Gives the running coroutine's samples a label, until it is changed.
---@param key string
---@param value any shown as by tostring; nil removes the label
function luasamp.label(key, value)
  local this = running() or registry
  local set = sets[this] or new_set(this)
  if not set[key] then check(key) end
  if not is_string[value] and value ~= nil then
    if type(value) ~= "string" then
      value = tostring(value)
    elseif room > 0 and #value <= 200 then
      is_string[value], room = true, room - 1
    end
  end
  set[key] = value
end

if exdata then
  local address_type = ffi.typeof("uintptr_t")
  setmetatable(earlier, weak_values)
  function luasamp.label(key, value)
    check(key)
    local this, request = running() or registry, tonumber(ffi.cast(address_type, exdata()))
    local set, _, phase = sets[this], pcall(ngx.get_phase)
    if not (belongs_to(set, request) and set[WRITER] == this and set[PHASE] == phase) then
      set = take_request_set(this, request, phase)
    end
    set[key] = value ~= nil and tostring(value) or nil
  end
end

return luasamp
