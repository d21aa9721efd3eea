#include "preload/calibrate/calibrate.h"
#include "preload/hooks/hooks.h"

void hooks_bind(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        calibrate_learn(memory, &modules[i]);
    hooks_bind_lua(memory, modules, count);
    hooks_bind_new_vms(memory, modules, count);
    hooks_bind_malloc(memory, modules, count);
    hooks_bind_waits(memory, modules, count);
    hooks_bind_jit(memory, modules, count);
    hooks_bind_injected(memory, modules, count);
}
