#include "preload/signal/reader.h"

#include "preload/arch/self.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

bool reader_recover(const siginfo_t *info, ucontext_t *context)
{
    uint64_t ip = context_register(context, CPU_IP), failed = (uint64_t)guarded_failed;
    bool is_fault = info->si_code > 0;
    if (!is_fault || ip < (uint64_t)guarded_copy || ip >= failed)
        return false;
    memcpy((char *)context + context_offset(CPU_IP), &failed, sizeof failed);
    return true;
}

static __attribute__((cold, noinline)) bool copy_in_kernel(uint64_t address, void *out, size_t size)
{
    struct iovec to = {out, size}, from = {(void *)address, size};
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1L, &from, 1L, 0L) == (long)size;
}

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    return memory->guarded ? guarded_copy(memory, address, out, size)
                           : copy_in_kernel(address, out, size);
}

size_t memory_holds(struct memory *memory, const struct memory_word *words, size_t count)
{
    return memory->guarded ? guarded_compare(memory, words, count) : 0;
}
