/* The C host that SOURCE names, for a Lua built as C++. Some releases of that mangle their names,
 * which only a C++ caller can link to. The host's own names stay plain. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdlib.h>

extern "C" {
#include SOURCE
}
