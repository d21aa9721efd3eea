/* Runs its argument as Lua. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>

int main(int argc, char **argv)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    int failed = argc != 2 || luaL_dostring(state, argv[1]);
    lua_close(state);
    return failed;
}
