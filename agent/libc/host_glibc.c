#include "agent/libc/host_kinds.h"

#include "agent/libc/return_path_glibc.h"
#include "agent/os/memory.h"
#include "preload/libc/loader_glibc.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <linux/futex.h>

bool glibc_take_module(struct host_libc *libc, struct memory *memory, const struct module *module)
{
    uint64_t loader_state = module_export(memory, module, LOADER_STATE);
    if (loader_state) {
        libc->loader = *module;
        libc->loader_state = loader_state;
    } else if (module_export(memory, module, "gnu_get_libc_version")) {
        /* After dlmopen there are several. The first to be loaded lies highest. */
        libc->library = *module;
    } else if (module_export(memory, module, "__pthread_get_minstack")) {
        libc->threads = *module;
    } else if (module_export(memory, module, "dlvsym") &&
               module_export(memory, module, "dladdr1") &&
               !module_export(memory, module, "malloc")) {
        /* libdl, before glibc 2.34 */
        libc->dlopen = module_export(memory, module, "dlopen");
        libc->dlerror = module_export(memory, module, "dlerror");
    } else {
        return false;
    }
    return true;
}

bool glibc_complete(struct host_libc *libc, struct memory *memory)
{
    const struct module *library = &libc->library;
    /* A program without libdl has only this, which takes the same arguments. */
    if (!libc->dlopen)
        libc->dlopen = module_export(memory, library, "__libc_dlopen_mode");
    libc->clone = module_export(memory, library, "clone");
    libc->root_frames = 3; /* _start and two of libc's, or clone and start_thread */
    libc->internal_signal = UINT64_C(1) << (__SIGRTMIN - 1);
    libc->change_of_ids = libc->internal_signal << 1;
    return return_path_find(memory, library, &libc->path);
}

bool glibc_loader_is_locked(const struct host_libc *libc, struct memory *memory)
{
    uint8_t state[LOADER_STATE_SIZE];
    size_t size = loader_state_size(libc->loader_state, libc->loader.end);
    return !memory_read_now(memory, libc->loader_state, state, size) ||
           loader_is_locked(state, size, LOADER_ANY_THREAD);
}

/* The plain wait is how a thread queues for a lock, perhaps holding another of libc's. */
bool glibc_is_idle_futex(int operation)
{
    return (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

bool host_libc_library_base(struct memory *memory, uint64_t handle, uint64_t *base)
{
    return memory_u64(memory, handle + offsetof(struct link_map, l_addr), base);
}

const void *host_libc_own_address(void)
{
    return gnu_get_libc_version();
}
