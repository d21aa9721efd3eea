/* getrandom. */
#pragma once

#include "libc_age.h"

#if GLIBC_BEFORE(25)
#include <sys/syscall.h>
#include <unistd.h>

#define GRND_NONBLOCK 1

static inline ssize_t getrandom(void *bytes, size_t size, unsigned flags)
{
    return syscall(SYS_getrandom, bytes, size, flags);
}
#else
#include_next <sys/random.h>
#endif
