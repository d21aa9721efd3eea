/* interpreter SCRIPT WORD...: runs a script. With THREADS set, that many threads each do. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 8
};

static __attribute__((noinline)) void *run_script(void *argument)
{
    char **words = argument;
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    int count = 0, status = luaL_loadfile(state, words[0]);
    lua_newtable(state);
    for (; words[count]; count++) {
        lua_pushstring(state, words[count]);
        lua_rawseti(state, -2, count);
    }
    lua_setglobal(state, "arg");
    for (int i = 1; i < count && !status; i++)
        lua_pushstring(state, words[i]);
    if (status || lua_pcall(state, count - 1, 0, 0)) {
        fprintf(stderr, "%s\n", lua_tostring(state, -1));
        exit(EXIT_FAILURE);
    }
    lua_close(state);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    const char *wanted = getenv("THREADS");
    long count = wanted ? strtol(wanted, NULL, 10) : 0;
    if (argc < 2 || count < 0 || count > MOST_THREADS)
        return EXIT_FAILURE;
    if (!count)
        run_script(argv + 1);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run_script, argv + 1);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}
