/* Before 2.25, glibc's getpid answers from a cache, which is wrong in the child of a raw clone. */
#pragma once

#include_next <unistd.h>

#include "libc_age.h"

#if GLIBC_BEFORE(25)
#include <sys/syscall.h>

#define getpid() ((pid_t)syscall(SYS_getpid))
#endif
