#include "collapse/base/buffer.h"

#include "collapse/base/alloc.h"

#include <string.h>

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    buffer->bytes = alloc_grow(buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1);
    if (size)
        memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_item(struct buffer *list, const char *text)
{
    buffer_append_text(list, list->size ? ", " : "");
    buffer_append_text(list, text);
}
