#include "preload/signal/reader.h"

#include "preload/arch/self.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    TRAIL_SIZE_SHIFT = 56,
    TRAIL_MAX_SIZE = 256,
};

_Static_assert((int)CPU_ADDRESS_BITS <= TRAIL_SIZE_SHIFT, "a span has room for an address");

bool reader_recover(const siginfo_t *info, ucontext_t *context)
{
    uint64_t ip = context_register(context, CPU_IP), failed = (uint64_t)guarded_failed;
    bool is_fault = info->si_code > 0;
    if (!is_fault || ip < (uint64_t)guarded_copy || ip >= failed)
        return false;
    memcpy((char *)context + context_offset(CPU_IP), &failed, sizeof failed);
    return true;
}

static __attribute__((cold, noinline)) bool copy_in_kernel(void *out, uint64_t address, size_t size)
{
    struct iovec to = {out, size}, from = {(void *)address, size};
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1L, &from, 1L, 0L) == (long)size;
}

void reader_warm(const struct memory *memory)
{
    guarded_touch(memory->trail, memory->trail_size);
}

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    if (!memory->guarded)
        return copy_in_kernel(out, address, size);
    if (!guarded_copy(out, address, size))
        return false;
    if (memory->trail_size < READER_TRAIL && size - 1 < TRAIL_MAX_SIZE)
        memory->trail[memory->trail_size++] = address | (size - 1) << TRAIL_SIZE_SHIFT;
    return true;
}
