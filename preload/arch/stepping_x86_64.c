/* Single steps, by the trap flag. */
#include "preload/arch/self.h"

enum {
    TRAP_FLAG = 1 << 8
};

bool cpu_start_stepping(void)
{
    __asm__ volatile(
        "lea -128(%%rsp), %%rsp\n pushf\n orl %0, (%%rsp)\n popf\n lea 128(%%rsp), %%rsp"
        :
        : "i"(TRAP_FLAG)
        : "memory", "cc");
    return true;
}

bool cpu_keep_stepping(const ucontext_t *context)
{
    (void)context;
    return true;
}

void cpu_stop_stepping(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}
