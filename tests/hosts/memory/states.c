/* states CASE: a host that does to its VMs what real ones do. It checks itself, and prints "BYTES
 * N" for what the case is about. Built for Lua 5.4 and for LuaJIT. */
#include "tests/hosts/attach/host.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdint.h>
#include <string.h>

#define GROW(name)                                                                                 \
    "local function " name "() kept = { kept, 0 } end for i = 1, 50000 do " name "() end "
#define COLLECT "collectgarbage() collectgarbage()"

static struct limit {
    lua_Alloc next;
    void *next_data;
    size_t allocated, most;
} limit = {.most = SIZE_MAX};

static void run(lua_State *state, const char *script)
{
    host_require(luaL_loadstring(state, script) == 0 && lua_pcall(state, 0, 0, 0) == 0, script);
}

static lua_State *open_state(void)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    return state;
}

static size_t heap_of(lua_State *state)
{
    return (size_t)lua_gc(state, LUA_GCCOUNT, 0) << 10;
}

static size_t resident_pages(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    host_require(file && fgets(text, sizeof text, file) && fclose(file) == 0, "statm");
    return strtoul(strchr(text, ' '), NULL, 10);
}

/* One VM lasts, and others come and go. LuaJIT would keep their arenas if it met our allocator. */
static size_t come_and_go(void)
{
    lua_State *lasting = open_state();
    size_t before = heap_of(lasting), pages = 0;
    run(lasting, GROW("lasting") COLLECT);
    for (int i = 0; i < 30; i++) {
        lua_State *brief = open_state();
        run(brief, GROW("brief") COLLECT);
        lua_close(brief);
        pages = i == 4 ? resident_pages() : pages;
    }
    host_require(resident_pages() < pages + 4096, "closed VMs give their memory back");
    run(lasting, "for i = 1, 200000 do junk = { i } end " COLLECT);
    size_t bytes = heap_of(lasting) - before;
    lua_close(lasting);
    return bytes;
}

static void *limited(void *data, void *block, size_t old_size, size_t size)
{
    struct limit *own = data;
    if (size > own->most)
        return NULL;
    own->allocated += size;
    return own->next(own->next_data, block, old_size, size);
}

/* The host puts its own allocator before the VM's, knows it again, and refuses large blocks. */
static size_t own_allocator(void)
{
    lua_State *state = open_state();
    limit.next = lua_getallocf(state, &limit.next_data);
    limit.most = 8 << 20;
    lua_setallocf(state, limited, &limit);
    run(state, GROW("counted") "assert(not pcall(string.rep, 'x', 1e9))");
    void *data;
    host_require(lua_getallocf(state, &data) == limited && data == &limit, "its own allocator");
    lua_setallocf(state, limit.next, limit.next_data);
    lua_close(state);
    return limit.allocated;
}

static lua_State *other;

static int fill_other(lua_State *state)
{
    (void)state;
    for (int i = 0; i < 50000; i++) {
        lua_createtable(other, 2, 0);
        lua_pop(other, 1);
    }
    return 0;
}

/* One VM's script makes garbage in another, whose collector is stopped. */
static size_t across(void)
{
    lua_State *state = open_state();
    other = open_state();
    lua_gc(other, LUA_GCSTOP, 0);
    lua_register(state, "fill_other", fill_other);
    size_t before = heap_of(state);
    run(state, GROW("own") "fill_other() " COLLECT);
    return heap_of(state) - before;
}

/* Allocates until the VM has had another allocator, and then its own again. The import slot of
 * lua_getallocf would hide that. */
static size_t lend_allocator(void)
{
    lua_Alloc (*truly_get)(lua_State *, void **) = dlsym(RTLD_DEFAULT, "lua_getallocf");
    lua_State *state = open_state();
    lua_Alloc own = truly_get(state, NULL);
    host_ready();
    for (int is_own = 1; is_own >= 0; is_own--)
        while ((truly_get(state, NULL) == own) == is_own)
            run(state, "for i = 1, 1000 do junk = { i } end");
    lua_close(state);
    return 0;
}

int main(int argc, char **argv)
{
    host_require(argc == 2, "usage");
    size_t bytes = strcmp(argv[1], "come_and_go") == 0 ? come_and_go()
                   : strcmp(argv[1], "across") == 0    ? across()
                   : strcmp(argv[1], "lend") == 0      ? lend_allocator()
                                                       : own_allocator();
    printf("BYTES %zu\n", bytes);
    return 0;
}
