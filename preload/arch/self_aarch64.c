#include "preload/arch/instructions_aarch64.h"
#include "preload/arch/self.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/uio.h>

__asm__(".text\n"
        ".balign 4\n"
        ".globl cpu_call_on_stack\n"
        ".hidden cpu_call_on_stack\n"
        ".type cpu_call_on_stack, %function\n"
        "cpu_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    hint #34\n"
        "    stp x29, x30, [sp, #-16]!\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset x29, -16\n"
        "    .cfi_offset x30, -8\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    mov sp, x2\n"
        "    blr x1\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], #16\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size cpu_call_on_stack, . - cpu_call_on_stack\n");

/* These use no stack, so that a fault anywhere in them can resume at guarded_failed. */
__asm__(".text\n"
        ".balign 4\n"
        ".globl guarded_copy, guarded_compare, guarded_failed\n"
        ".hidden guarded_copy, guarded_compare, guarded_failed\n"
        ".type guarded_copy, %function\n"
        "guarded_copy:\n"
        "    .cfi_startproc\n"
        "    hint #34\n"
        "    cmp x3, #8\n"
        "    b.lo 3f\n"
        "1:  sub x3, x3, #8\n" /* a word at a time, from the end, and then the first */
        "    ldr x4, [x1, x3]\n"
        "    str x4, [x2, x3]\n"
        "    cmp x3, #8\n"
        "    b.hs 1b\n"
        "    cbz x3, 4f\n"
        "    ldr x4, [x1]\n"
        "    str x4, [x2]\n"
        "    b 4f\n"
        "2:  ldrb w4, [x1, x3]\n" /* fewer than 8 bytes: one at a time */
        "    strb w4, [x2, x3]\n"
        "3:  subs x3, x3, #1\n"
        "    b.hs 2b\n"
        "4:  mov w0, #1\n"
        "    ret\n"
        "guarded_compare:\n"
        "    hint #34\n"
        "    mov x0, #-1\n"
        "5:  add x0, x0, #1\n"
        "    cmp x0, x2\n"
        "    b.eq 6f\n"
        "    ldp x3, x4, [x1], #16\n"
        "    ldr x3, [x3]\n"
        "    cmp x3, x4\n"
        "    b.eq 5b\n"
        "6:  ret\n"
        "guarded_failed:\n"
        "    mov w0, #0\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size guarded_copy, . - guarded_copy\n");

/* Since this thread last asked. Threads that share a slot only make each other say yes. */
static bool has_faulted(long tid)
{
    static _Atomic long counts[256];
    struct rusage usage = {0};
    kernel_call(SYS_getrusage, RUSAGE_THREAD, (long)&usage, 0, 0, 0, 0);
    long count = usage.ru_minflt + usage.ru_majflt;
    return atomic_exchange_explicit(&counts[tid % 256], count, memory_order_relaxed) != count;
}

/* Neither a system call nor a fault leaves a mark in the registers, so the code has to tell. */
bool cpu_may_be_in_kernel(const ucontext_t *context)
{
    uint32_t code[2] = {0};
    struct iovec to = {code, sizeof code};
    struct iovec from = {(void *)(context_register(context, CPU_IP) - A64_SIZE), sizeof code};
    long tid = kernel_call(SYS_gettid, 0, 0, 0, 0, 0, 0);
    return kernel_call(SYS_process_vm_readv, tid, (long)&to, 1, (long)&from, 1, 0) != sizeof code ||
           code[0] == A64_SYSTEM_CALL || code[1] == A64_SYSTEM_CALL ||
           (a64_touches_memory(code[1]) && has_faulted(tid));
}
