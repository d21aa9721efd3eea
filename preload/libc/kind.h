/* The C libraries that libluasamp is built for, each into a file of its own, and which this is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum libc_kind {
    LIBC_GLIBC,
    LIBC_MUSL,
    LIBC_UNSUITED, /* another, or a glibc that is older than the one built for */
};

/* LIBC_THREAD_LOCAL is a thread's variable that a handler can reach without a lock. glibc keeps
 * room for a few of a library that is loaded late. musl keeps none, but gives every thread its copy
 * before dlopen returns. */
#ifdef __GLIBC__
#define LIBC_OWN LIBC_GLIBC
#define LIBC_OTHER LIBC_MUSL
#define LIBC_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
#define LIBC_OWN LIBC_MUSL
#define LIBC_OTHER LIBC_GLIBC
#define LIBC_THREAD_LOCAL __thread
#endif

/* libc.mk defines this for a CPU that has none. */
#ifndef LIBC_HAS_MUSL_PORT
#define LIBC_HAS_MUSL_PORT true
#endif
#define LIBC_NO_MUSL_PORT "it uses musl, for which luasamp has no library on "

#define LIBC_GLIBC_LIBRARY "libluasamp.so"
#define LIBC_MUSL_LIBRARY "libluasamp-musl.so"

static inline const char *libc_library_name(enum libc_kind kind)
{
    return kind == LIBC_MUSL ? LIBC_MUSL_LIBRARY : LIBC_GLIBC_LIBRARY;
}

/* Which library the loader whose file holds these bytes could load. Async-signal-safe. */
enum libc_kind libc_of_loader(const char *file, size_t size);
