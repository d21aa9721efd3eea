/* embed SCRIPT CASE [THREADS]: runs the script, in so many VMs at once, with a table `host` through
 * which it has the host call into Lua. The script itself is entered by lua_call, which no hook
 * sees.
 */
#include "preload/wire/clock.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 16
};

/* host.pcall(f, ...): the status, then the results. */
static int host_pcall(lua_State *state)
{
    lua_pushinteger(state, lua_pcall(state, lua_gettop(state) - 1, LUA_MULTRET, 0));
    lua_insert(state, 1);
    return lua_gettop(state);
}

/* host.resume(coroutine, ...): the status. */
static int host_resume(lua_State *state)
{
    lua_State *coroutine = lua_tothread(state, 1);
    int count = lua_gettop(state) - 1;
    lua_xmove(state, coroutine, count);
#if LUA_VERSION_NUM >= 504
    int status = lua_resume(coroutine, state, count, &count);
#elif LUA_VERSION_NUM >= 502
    int status = lua_resume(coroutine, state, count);
#else
    int status = lua_resume(coroutine, count);
#endif
    lua_pushinteger(state, status);
    return 1;
}

static int host_sleep(lua_State *state)
{
    struct timespec time = clock_timespec((uint64_t)(luaL_checknumber(state, 1) * SECOND));
    return nanosleep(&time, NULL) == 0 ? 0 : luaL_error(state, "the sleep was cut short");
}

/* host.clocks(): elapsed time and the thread's CPU time, in seconds. */
static int host_clocks(lua_State *state)
{
    lua_pushnumber(state, (double)clock_now() / SECOND);
    lua_pushnumber(state, (double)clock_read(CLOCK_THREAD_CPUTIME_ID) / SECOND);
    return 2;
}

static void *run_script(void *context)
{
    static const luaL_Reg functions[] = {{"pcall", host_pcall},
                                         {"resume", host_resume},
                                         {"sleep", host_sleep},
                                         {"clocks", host_clocks},
                                         {NULL, NULL}};
    char **argv = (char **)context;
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    if (luaL_loadfile(state, argv[1]) != 0) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        exit(EXIT_FAILURE);
    }
    lua_newtable(state);
    for (const luaL_Reg *entry = functions; entry->name; entry++) {
        lua_pushcfunction(state, entry->func);
        lua_setfield(state, -2, entry->name);
    }
    lua_pushstring(state, argv[2]);
    lua_call(state, 2, 0);
    lua_close(state);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    size_t count = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;
    if (argc < 3 || count < 1 || count > MAX_THREADS)
        return EXIT_FAILURE;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_script, argv) != 0)
            return EXIT_FAILURE;
    run_script(argv);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}
