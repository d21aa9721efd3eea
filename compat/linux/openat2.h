/* The argument of openat2. */
#pragma once

#if __has_include_next(<linux/openat2.h>)
#include_next <linux/openat2.h>
#else
#include <stdint.h>

#define RESOLVE_IN_ROOT 0x10

struct open_how {
    uint64_t flags, mode, resolve;
};
#endif
