/* A thread's name, without a system call in each sample.
 *
 * Hooks tell of a renaming. One that they cannot see, such as a write to /proc, is found by reading
 * the name anew after each hundredth of the thread's samples so far, and at least every 16. From
 * then on it is read in every sample. */
#pragma once

#include "preload/wire/record.h"

#include <stdbool.h>

/* The thread's own, shared only with its handler. Zero at first. */
struct thread_name {
    uint32_t tid, renamings; /* when it was read */
    uint32_t samples, due;
    bool changes_unseen;
    char text[THREAD_NAME_SIZE];
};

/* For a sample of the calling thread. */
void thread_name_copy(struct thread_name *name, uint32_t tid, char out[THREAD_NAME_SIZE]);

/* For a hook, after any thread has been renamed. */
void thread_name_changed(void);
