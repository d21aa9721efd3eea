/* As much of C11's threads as the hook of thrd_create needs. */
#pragma once

#include "libc_age.h"

#if GLIBC_BEFORE(28)
typedef unsigned long thrd_t;
typedef int (*thrd_start_t)(void *);

enum {
    thrd_success = 0,
    thrd_error = 2,
};

int thrd_create(thrd_t *id, thrd_start_t start, void *argument);
#else
#include_next <threads.h>
#endif
