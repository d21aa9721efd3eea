/* A growing run of bytes. A zeroed buffer is empty; release it with free(buffer.bytes). */
#pragma once

#include <stddef.h>

struct buffer {
    char *bytes; /* followed by a NUL, once anything was appended */
    size_t size, capacity;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);

/* Appends the text without its NUL. */
void buffer_append_text(struct buffer *buffer, const char *text);

/* The same, after ", " unless it is the first. */
void buffer_append_item(struct buffer *list, const char *text);
