/* bare SCRIPT ARGUMENT...: the least that embeds any release of Lua. How it is linked is the case.
 */
#include "main.h"

static void open_extras(lua_State *state)
{
    (void)state;
}
