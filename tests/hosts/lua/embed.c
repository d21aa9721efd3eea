/* embed SCRIPT ARGUMENT...: runs a Lua script that may call back and forth through C. */
#include "main.h"

void spin_without_tables(long rounds);
__asm__(".text\n.type spin_without_tables, @function\n"
        "spin_without_tables:\n push %rbx\n1: dec %rdi\n jnz 1b\n pop %rbx\n ret\n"
        ".size spin_without_tables, . - spin_without_tables\n");

static inline __attribute__((always_inline)) void inlined_spin(lua_Integer rounds)
{
    for (volatile lua_Integer i = 0; i < rounds; i++)
        continue;
}

static __attribute__((noinline)) void native_spin(lua_Integer rounds)
{
    inlined_spin(rounds);
}

static int spin(lua_State *state)
{
    native_spin(luaL_checkinteger(state, 1));
    return 0;
}

static int spin_blind(lua_State *state)
{
    spin_without_tables(luaL_checkinteger(state, 1));
    return 0;
}

static __attribute__((noinline)) int native_between(lua_State *state)
{
    lua_call(state, 0, 0);
    return lua_gettop(state);
}

static int call_back(lua_State *state)
{
    native_between(state);
    return 0;
}

/* With no protected call on the new thread. */
static int call_on_thread(lua_State *state)
{
    lua_State *thread = lua_newthread(state);
    lua_pushvalue(state, 1);
    lua_xmove(state, thread, 1);
    lua_call(thread, 0, 0);
    return 0;
}

static int trampoline(lua_State *state)
{
    native_spin(lua_tointeger(state, lua_upvalueindex(1)));
    return 0;
}

static int open_host(lua_State *state)
{
    static const luaL_Reg functions[] = {{"spin", spin},
                                         {"spin_blind", spin_blind},
                                         {"call_back", call_back},
                                         {"call_on_thread", call_on_thread},
                                         {NULL, NULL}};
    luaL_newlib(state, functions);
    for (lua_Integer i = 0; i < 2; i++) {
        lua_pushinteger(state, i ? 300000 : 100000);
        lua_pushcclosure(state, trampoline, 1);
        lua_setfield(state, -2, i ? "long" : "short");
    }
    return 1;
}

static void open_extras(lua_State *state)
{
    luaL_requiref(state, "host", open_host, 0);
}
