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

---Where LuaJIT notes the running coroutine: the last word of the global state's first 64 that
---points to it. An earlier one always points to the main coroutine, which lies just before them.
---@return ffi.cdata*? halves of that word
local function find_running_word()
  local this, is_main = coroutine.running()
  local any = this or (rawget(coroutine, "_create") or coroutine.create)(function() end)
  local address = tonumber(string.format("%p", any))
  local global = ffi.cast("uint64_t *", address)[2]
  local words, found, matches = ffi.cast("uint64_t *", global), nil, 0
  for i = 0, 63 do
    if this and words[i] == address or not this and global - words[i] - 1 < 256 then
      found, matches = i, matches + 1
    end
  end
  return matches > (this and not is_main and 0 or 1) and words[found + 1] == 0
    and ffi.cast("uint32_t *", words + found) or nil
end

-- LuaJIT cannot compile coroutine.running, but it can compile a read of that word.
if ffi and ffi.abi("gc64") then
  local slow, word = running, nil
  local by_address = setmetatable({}, { __mode = "v" })
  jit.off(find_running_word)
  ---@return thread|table
  running = function()
    if word then
      local address = word[0] + word[1] * 0x100000000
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
-- it ends. It holds for as long as both are the same.
local REQUEST, PLACE, CONTEXT = 1, 2, 3 -- and then `contexts`
local ngx, contexts = ffi and rawget(_G, "ngx"), rawget(registry, "ngx_lua_ctx_tables")
local exdata = ngx and contexts and built_in("thread.exdata")
local weak_values = { __mode = "v" }

---@return table? context
---@return integer? place
local function find_context()
  -- That of a handshake outlives its request.
  if ngx.get_phase():sub(1, 4) == "ssl_" then return nil end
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

---The first set of a request is what its other coroutines and phases start from.
---@param this thread|table
---@param request number
---@return luasamp.Set
local function new_request_set(this, request)
  local set = setmetatable({ request, 0, contexts, contexts, [true] = nil }, weak_values)
  local first = earlier[request]
  if request == 0 then
    sets[this] = set
  elseif belongs_to(first, request) then
    for key, value in pairs(first) do set[key] = value end
    sets[this] = set
  else
    local is_found, context, place = pcall(find_context)
    if is_found and context and contexts[place] == context then
      set[PLACE], set[CONTEXT] = place, context
      sets[this], sets[context], earlier[request] = set, set, set
    end
  end
  return set
end

---@param key any
local function check(key)
  if type(key) ~= "string" then
    error("bad argument #1 to 'label' (string expected, got " .. type(key) .. ")", 3)
  end
end

local luasamp = {}

---Gives the running coroutine's samples a label, until it is changed.
---@param key string
---@param value any shown as by tostring; nil removes the label
function luasamp.label(key, value)
  local this = running() or registry
  local set = sets[this] or new_set(this)
  if not set[key] then check(key) end
  if type(value) ~= "string" and value ~= nil then value = tostring(value) end
  set[key] = value
end

if exdata then
  local address_type = ffi.typeof("uintptr_t")
  setmetatable(earlier, weak_values)
  function luasamp.label(key, value)
    check(key)
    local this, request = running() or registry, tonumber(ffi.cast(address_type, exdata()))
    local set = sets[this]
    if not belongs_to(set, request) then set = new_request_set(this, request) end
    set[key] = value ~= nil and tostring(value) or nil
  end
end

return luasamp
