/* Looking up symbols under musl. */
#include "preload/libc/libc.h"

#include <dlfcn.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

void *libc_next_dlsym(void)
{
    return libc_find_dlsym();
}

/* RTLD_NEXT finds only what was loaded later. An entry of the list is its module's handle. */
void *libc_next_handle(void)
{
    for (const struct link_map *map = libc_is_foreign() ? NULL : libc_modules();
         map && map->l_addr != (uint64_t)__ehdr_start; map = map->l_next)
        if (map->l_addr == libc_loader_start())
            return (void *)map;
    return RTLD_NEXT;
}

void libc_start(void)
{
}

void *libc_newest_version(const char *name, void *next)
{
    (void)name;
    return next;
}
