/* Bytes that someone else owns. They may hold NULs, and need not end in one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *bytes;
    size_t size;
};

/* Without blanks at either end. */
struct span span_trimmed(struct span span);

bool span_starts_with(struct span span, const char *prefix);
bool span_contains(struct span span, const char *text);

/* Cuts a line before its last word. False, with the whole line in `last`, if it has only one. */
bool span_split(struct span line, struct span *rest, struct span *last);
