/* Linked into a program, makes it look like a Lua interpreter whose layout cannot be learnt. */
#include <stdlib.h>

int lua_gettop(void);

int lua_gettop(void)
{
    abort();
}
