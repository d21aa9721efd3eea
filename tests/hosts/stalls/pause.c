/* require("pause") gives epoll(milliseconds) and sleep(milliseconds), for any version of Lua. */
#include <lauxlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static int pause_in_epoll(lua_State *state)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    int count = epoll_wait(epoll, &(struct epoll_event){0}, 1, (int)luaL_checkinteger(state, 1));
    close(epoll);
    return count == 0 ? 0 : luaL_error(state, "the wait was cut short");
}

static int pause_in_sleep(lua_State *state)
{
    return usleep(1000 * (unsigned)luaL_checkinteger(state, 1)) == 0
               ? 0
               : luaL_error(state, "the sleep was cut short");
}

int luaopen_pause(lua_State *state)
{
    lua_newtable(state);
    lua_pushcfunction(state, pause_in_epoll);
    lua_setfield(state, -2, "epoll");
    lua_pushcfunction(state, pause_in_sleep);
    lua_setfield(state, -2, "sleep");
    return 1;
}
