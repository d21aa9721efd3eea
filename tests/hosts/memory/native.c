/* A Lua module that uses malloc: for blocks that a userdata owns, that it frees at once, and that
 * it frees by a pointer which no hook sees. */
#include <lauxlib.h>
#include <lua.h>
#include <stdlib.h>

static void (*volatile stored_free)(void *block) = free;

static void *allocate(lua_State *state)
{
    void *volatile block = malloc((size_t)luaL_checkinteger(state, 1));
    return block;
}

static int release(lua_State *state)
{
    free(*(void **)lua_touserdata(state, 1));
    return 0;
}

static int owned(lua_State *state)
{
    void *block = allocate(state);
    *(void **)lua_newuserdata(state, sizeof block) = block;
    if (luaL_newmetatable(state, "native")) {
        lua_pushcfunction(state, release);
        lua_setfield(state, -2, "__gc");
    }
    lua_setmetatable(state, -2);
    return 1;
}

static int brief(lua_State *state)
{
    free(allocate(state));
    return 0;
}

static int stealthy(lua_State *state)
{
    stored_free(allocate(state));
    return 0;
}

int luaopen_native(lua_State *state)
{
    static const luaL_Reg functions[] = {
        {"owned", owned}, {"brief", brief}, {"stealthy", stealthy}, {NULL, NULL}};
    lua_newtable(state);
    luaL_setfuncs(state, functions, 0);
    return 1;
}
