/* Whether the headers are those of a glibc before 2.MINOR. */
#pragma once

#include <features.h>

#ifdef __GLIBC__
#define GLIBC_BEFORE(minor) (__GLIBC__ == 2 && __GLIBC_MINOR__ < (minor))
#else
#define GLIBC_BEFORE(minor) 0
#endif
