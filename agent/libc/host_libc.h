/* The C library of another process: how to recognise it, and what injection and a walk from outside
 * must know of its insides. The files named for a C library implement this. For our own, see
 * preload/libc/libc.h. */
#pragma once

#include "agent/arch/cpu.h"
#include "agent/os/maps.h"
#include "preload/libc/kind.h"

struct host_libc {
    enum libc_kind kind;
    struct module library, loader;                     /* zeroed until they are found */
    struct module threads;                             /* libpthread, before glibc 2.34 */
    uint64_t dlopen, errno_location, syscall, wmemcpy; /* functions */
    uint64_t clone, dlerror;                           /* likewise; 0 if it has none */
    uint64_t thread_exit; /* likewise: ends a thread without unwinding its stack */
    struct return_path path;

    unsigned root_frames; /* at the bottom of each stack, which hold no lock */
    /* Masks of its own signals. A change of user waits until every thread has handled the first,
     * and holds a lock that dlopen takes. Only libc blocks the second: around the start and the end
     * of a thread, and for a spawn. */
    uint64_t change_of_ids, internal_signal;

    uint64_t loader_state, cancellable_wait; /* private */
};

/* Not the loader's, unless they are one file. */
static inline bool host_libc_has_code(const struct host_libc *libc, uint64_t address)
{
    return module_contains(&libc->library, address) || module_contains(&libc->threads, address);
}

/* musl is loader and C library in one file. */
bool host_libc_is_musl(struct memory *memory, const struct module *module);

/* Is offered each module of the process, in order of address. Returns true if it is a part. */
bool host_libc_take_module(struct host_libc *libc, struct memory *memory,
                           const struct module *module);

/* After that: finds the rest. False if something is missing. */
bool host_libc_complete(struct host_libc *libc, struct memory *memory);

/* Whether any thread holds a lock of the loader's, or that cannot be told. */
bool host_libc_loader_is_locked(const struct host_libc *libc, struct memory *memory);

/* Whether a thread in this futex operation, at that address, holds none of libc's locks. */
bool host_libc_futex_is_idle(const struct host_libc *libc, int operation, uint64_t ip);

/* The path for one thread's calls. It may use `word`, which is an address in the process. */
struct return_path host_libc_return_path(const struct host_libc *libc, uint64_t word);

/* The base of the library for which dlopen has returned a handle. */
bool host_libc_library_base(struct memory *memory, uint64_t handle, uint64_t *base);

/* The thread pointer of a thread that is not stopped, or 0. */
uint64_t host_libc_thread_pointer(struct memory *memory, pid_t tid);

/* An address in luasamp's own C library, to find the file that it can lend to a child. */
const void *host_libc_own_address(void);
