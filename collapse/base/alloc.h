/* Allocation that cannot fail: out of memory ends the program with a message. Not for code that
 * runs inside a profiled process. Release everything with free(). */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* `count` zeroed items. */
void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns `items`, moved if need be, with room for `needed` of them; updates `capacity`. */
void *alloc_grow(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

/* As open_memstream: the text is whole once the stream is closed. */
FILE *alloc_stream(char **text, size_t *size) __attribute__((returns_nonnull));

char *alloc_string(const char *text) __attribute__((returns_nonnull));
char *alloc_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
