/* x86-64. Included only by walk.c. */
#pragma once

/* The syscall instruction leaves its return address in rcx. */
static inline bool is_after_system_call(struct walk *walk)
{
    const struct registers *registers = &walk->registers;
    return registers->known & 1u << CPU_RCX &&
           registers->value[CPU_RCX] == registers->value[CPU_RIP];
}
