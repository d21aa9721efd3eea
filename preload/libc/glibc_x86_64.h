/* What glibc does in its own way on x86-64. */
#pragma once

#include <setjmp.h>
#include <stdint.h>

#define GLIBC_FIRST_VERSION "GLIBC_2.2.5"

enum {
    GLIBC_THREAD_VALUES = 0x318, /* from the thread pointer to the value of the first key */
};

/* The word is scrambled with a secret in the thread's descriptor. */
static inline uint64_t glibc_jump_sp(const jmp_buf target)
{
    enum {
        SP_WORD = 6,
        ROTATION = 17
    };
    uint64_t word = (uint64_t)target->__jmpbuf[SP_WORD], secret;
    __asm__("mov %%fs:0x30, %0" : "=r"(secret));
    return (word >> ROTATION | word << (64 - ROTATION)) ^ secret;
}
