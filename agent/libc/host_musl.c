#include "agent/libc/host_kinds.h"

#include "agent/os/memory.h"

#include <link.h>

enum {
    CANCELLING_SIGNAL = 33,
    SYNCHRONISING_SIGNAL = 34,
};

bool musl_complete(struct host_libc *libc, struct memory *memory)
{
    libc->loader_state = module_export(memory, &libc->library, "_dl_debug_addr");
    libc->thread_exit = module_export(memory, &libc->library, "pthread_exit");
    libc->root_frames = 3; /* two of its own, and main or the thread's function */
    libc->internal_signal = UINT64_C(1) << (CANCELLING_SIGNAL - 1);
    libc->change_of_ids = UINT64_C(1) << (SYNCHRONISING_SIGNAL - 1);
    return LIBC_HAS_MUSL_PORT && libc->loader_state && musl_find_code(libc, memory);
}

/* dlopen tells debuggers while it has the lock, and runs constructors only afterwards. No other
 * holder waits for the program. The version is set once the program's own files are loaded. */
bool musl_loader_is_locked(const struct host_libc *libc, struct memory *memory)
{
    uint64_t address;
    struct r_debug state;
    return !memory_read_now(memory, libc->loader_state, &address, sizeof address) ||
           !memory_read_now(memory, address, &state, sizeof state) || !state.r_version ||
           state.r_state != RT_CONSISTENT;
}
