#include "collapse/base/alloc.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("luasamp: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *alloc_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t wanted = *capacity < 8 ? 8 : *capacity + *capacity / 2;
    *capacity = wanted < needed ? needed : wanted;
    size_t bytes;
    bool is_too_much = __builtin_mul_overflow(*capacity, size ? size : 1, &bytes);
    return checked(is_too_much ? NULL : realloc(items, bytes));
}

FILE *alloc_stream(char **text, size_t *size)
{
    return checked(open_memstream(text, size));
}

char *alloc_string(const char *text)
{
    return checked(strdup(text));
}

char *alloc_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(size < 0 ? NULL : text);
}
