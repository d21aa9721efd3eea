/* memfd_create. */
#pragma once

#include_next <sys/mman.h>

#include "libc_age.h"

#if GLIBC_BEFORE(27)
#include <sys/syscall.h>
#include <unistd.h>

#define MFD_CLOEXEC 1U
#define MFD_ALLOW_SEALING 2U

static inline int memfd_create(const char *name, unsigned flags)
{
    return (int)syscall(SYS_memfd_create, name, flags);
}
#endif
