/* Which hooks go into the import slots of a newly seen module. */
#include "preload/hooks/injected.h"
#include "preload/hooks/jit_exact.h"
#include "preload/hooks/lua.h"

void hooks_bind(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    hooks_bind_lua(memory, modules, count);
    hooks_bind_jit_exact(memory, modules, count);
    hooks_bind_injected(memory, modules, count);
}
