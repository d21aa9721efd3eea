/* Before 2.24, the child of glibc's clone writes -1 over the ids in the thread's descriptor. With
 * CLONE_VM that is the caller's, whose raise and recursive locks then fail. So the child's first
 * act is to put them back. */
#pragma once

#include_next <sched.h>

#include "libc_age.h"

#if GLIBC_BEFORE(24)
#include <stdint.h>
#include <unistd.h>

/* <pthread.h> includes this file. */
unsigned long clone_own_descriptor(void) __asm__("pthread_self");

struct clone_start {
    _Alignas(16) int (*run)(void *argument);
    void *argument;
    int32_t *ids, tid, pid;
};

/* The thread's id, followed by the process's. NULL in a glibc that no longer keeps the latter. */
static inline int32_t *clone_find_ids(void)
{
    enum {
        SEARCHED_WORDS = 256
    };
    int32_t *words = (int32_t *)clone_own_descriptor();
    const pid_t tid = (pid_t)syscall(SYS_gettid), pid = getpid();
    for (int32_t *word = words; word < words + SEARCHED_WORDS; word++)
        if (word[0] == tid && word[1] == pid)
            return word;
    return NULL;
}

static inline int clone_begin(void *argument)
{
    const struct clone_start *start = argument;
    start->ids[0] = start->tid;
    start->ids[1] = start->pid;
    return start->run(start->argument);
}

static inline int clone_keeping_ids(int (*run)(void *), void *stack, int flags, void *argument)
{
    int32_t *ids = flags & CLONE_VM ? clone_find_ids() : NULL;
    if (!ids)
        return clone(run, stack, flags, argument);
    struct clone_start *start = (struct clone_start *)((uintptr_t)stack & ~(uintptr_t)15) - 1;
    *start = (struct clone_start){run, argument, ids, ids[0], ids[1]};
    return clone(clone_begin, start, flags, start);
}

#define clone(run, stack, flags, argument) clone_keeping_ids(run, stack, flags, argument)
#endif
