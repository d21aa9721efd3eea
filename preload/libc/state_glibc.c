/* Reading glibc's own structures. */
#include "preload/arch/arch.h"
#include "preload/libc/libc.h"
#include "preload/libc/loader_glibc.h"
#include "preload/libc/symbols_glibc.h"
#include ARCH_HEADER(glibc)

/* A thread's descriptor holds the values of the first keys, each after a sequence number. */
enum {
    KEYS_IN_DESCRIPTOR = 32,
    KEY_STRIDE = 16,
};

struct glibc_symbols glibc_symbols;

const struct link_map *libc_modules(void)
{
    return _r_debug.r_map;
}

uint64_t libc_loader_start(void)
{
    return _r_debug.r_ldbase;
}

bool libc_can_find_module(void)
{
    return glibc_symbols.find_object;
}

uint64_t libc_find_module(uint64_t address, uint64_t *start)
{
    struct found_object found;
    if (glibc_symbols.find_object((void *)address, &found) != 0)
        return 0;
    *start = found.start / CPU_MIN_PAGE * CPU_MIN_PAGE;
    return found.link_map;
}

bool libc_is_in_loader(pid_t tid)
{
    return loader_is_locked(glibc_symbols.loader_state, glibc_symbols.loader_state_size, tid);
}

uint64_t libc_own_signals(void)
{
    return UINT64_C(3) << (__SIGRTMIN - 1);
}

void libc_direct_event(struct sigevent *event, pid_t tid)
{
    event->_sigev_un._tid = tid;
}

uint64_t libc_jump_sp(const jmp_buf target)
{
    return glibc_jump_sp(target);
}

bool libc_key_allocates(unsigned key)
{
    return key >= KEYS_IN_DESCRIPTOR;
}

uint64_t libc_thread_value_at(uint64_t thread_pointer, unsigned key)
{
    return key < KEYS_IN_DESCRIPTOR
               ? thread_pointer + GLIBC_THREAD_VALUES + (uint64_t)key * KEY_STRIDE
               : 0;
}
