/* Reading musl's own structures. */
#include "preload/libc/libc.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_OWN_SIGNAL = 32, /* for timers, for cancellation, and for a change of user */
};

const struct link_map *libc_modules(void)
{
    return _dl_debug_addr->r_map;
}

uint64_t libc_loader_start(void)
{
    return _dl_debug_addr->r_ldbase;
}

/* A loader that is run as a command leaves its own headers in the auxiliary vector. An entry of its
 * list goes on with the module's. */
uint64_t libc_program_headers(void)
{
    return *(const uint64_t *)(libc_modules() + 1);
}

bool libc_can_find_module(void)
{
    return false;
}

uint64_t libc_find_module(uint64_t address, uint64_t *start)
{
    (void)address;
    return *start = 0;
}

/* Constructors run outside the loader's lock. */
bool libc_is_in_loader(pid_t tid)
{
    (void)tid;
    return false;
}

uint64_t libc_own_signals(void)
{
    return UINT64_C(7) << (FIRST_OWN_SIGNAL - 1);
}

void libc_direct_event(struct sigevent *event, pid_t tid)
{
    event->sigev_notify_thread_id = tid;
}

bool libc_key_allocates(unsigned key)
{
    (void)key;
    return false;
}

/* The values lie behind a pointer. */
uint64_t libc_thread_value_at(uint64_t thread_pointer, unsigned key)
{
    (void)thread_pointer, (void)key;
    return 0;
}

/* Before 1.2.5 the child keeps its parent's id, so that abort would kill the parent. A thread's
 * descriptor has it just before errno. */
void libc_after_clone(pid_t parent)
{
    pid_t *tid = __errno_location() - 1;
    if (*tid == parent)
        *tid = (pid_t)syscall(SYS_gettid);
}
