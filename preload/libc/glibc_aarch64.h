/* What glibc does in its own way on arm64. */
#pragma once

#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>

#define GLIBC_FIRST_VERSION "GLIBC_2.17"

/* A thread's descriptor lies below its thread pointer, and grows with the version. For a process
 * with another glibc than ours this misses, unless host_libc_thread_pointer gave the pointer. */
#define GLIBC_DESCRIPTOR ((uint64_t)pthread_self() - (uint64_t)__builtin_thread_pointer())
#define GLIBC_ROBUST_LIST (GLIBC_DESCRIPTOR + 0xe0)
#define GLIBC_THREAD_VALUES (GLIBC_DESCRIPTOR + 0x118)

/* The word is scrambled with a private secret, which a jump buffer of our own gives away. */
static inline uint64_t glibc_jump_sp(const jmp_buf target)
{
    enum {
        SP_WORD = 13
    };
    jmp_buf own;
    uint64_t sp;
    _setjmp(own);
    __asm__ volatile("mov %0, sp" : "=r"(sp));
    return target->__jmpbuf[SP_WORD] ^ own->__jmpbuf[SP_WORD] ^ sp;
}
