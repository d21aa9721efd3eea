#include "preload/loader/next.h"

#include "preload/libc/libc.h"

#include <stdatomic.h>

/* Relaxed: every thread that fills a place puts the same value there. */
static void *_Atomic addresses[NEXT_COUNT];

void *next_if_resolved(enum next_function function)
{
    return atomic_load_explicit(&addresses[function], memory_order_relaxed);
}

void *next_address(enum next_function function)
{
    static const char *const names[] = {
#define X(name) #name,
        NEXT_FUNCTIONS(X)
#undef X
    };
    void *address = next_if_resolved(function);
    if (address)
        return address;
    address = function != NEXT_dlsym ? NEXT(dlsym)(libc_next_handle(), names[function])
              : libc_is_foreign()    ? libc_find_dlsym()
                                     : libc_next_dlsym();
    if (!libc_is_foreign())
        address = libc_newest_version(names[function], address);
    atomic_store_explicit(&addresses[function], address, memory_order_relaxed);
    return address;
}

void next_resolve_all(void)
{
    for (unsigned i = 0; i < NEXT_COUNT; i++)
        next_address(i);
}

void *next_global(const char *name)
{
    void *program = NEXT(dlopen)(NULL, RTLD_LAZY);
    void *symbol = program ? NEXT(dlsym)(program, name) : NULL;
    dlerror();
    if (program)
        dlclose(program);
    return symbol;
}
