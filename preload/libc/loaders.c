/* Telling a loader by its file. */
#include "preload/libc/kind.h"

#include <string.h>

/* The musl build is told which glibc its sibling is built for. */
#ifndef SIBLING_GLIBC_MINOR
#define SIBLING_GLIBC_MINOR __GLIBC_MINOR__
#endif

enum {
    OLDEST_GLIBC_MINOR = 17
};

static const char *after(const char *file, size_t size, const char *text)
{
    const char *found = memmem(file, size, text, strlen(text));
    return found ? found + strlen(text) : NULL;
}

/* glibc's loader has held its version in this form since 2.33. */
static unsigned glibc_minor(const char *file, size_t size)
{
    const char *at = after(file, size, " release version 2.");
    unsigned minor = 0;
    if (!at)
        return after(file, size, "GLIBC_PRIVATE") ? OLDEST_GLIBC_MINOR : 0;
    for (; at < file + size && *at >= '0' && *at <= '9'; at++)
        minor = 10 * minor + (unsigned)(*at - '0');
    return minor;
}

enum libc_kind libc_of_loader(const char *file, size_t size)
{
    if (after(file, size, "musl libc ("))
        return LIBC_MUSL;
    return glibc_minor(file, size) >= SIBLING_GLIBC_MINOR ? LIBC_GLIBC : LIBC_UNSUITED;
}
