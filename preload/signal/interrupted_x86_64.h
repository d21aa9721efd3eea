/* What a signal's context tells about the moment that it interrupted. */
#pragma once

#include "preload/walk/hash.h"

#include <ucontext.h>

/* The instruction `syscall` leaves its return address in rcx, and a fault sets the resume flag. So
 * may an interrupt in the middle of a string instruction. */
static inline bool interrupted_may_be_kernel(const ucontext_t *context)
{
    enum {
        RESUME_FLAG = 1 << 16
    };
    const greg_t *registers = context->uc_mcontext.gregs;
    return registers[REG_RCX] == registers[REG_RIP] || registers[REG_EFL] & RESUME_FLAG;
}

/* Equal for two signals if the thread has not moved between them. */
static inline uint64_t interrupted_place(const ucontext_t *context)
{
    return hash_bytes(0, context->uc_mcontext.gregs, (REG_RIP + 1) * sizeof(greg_t));
}
