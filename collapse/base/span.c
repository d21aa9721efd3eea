#include "collapse/base/span.h"

#include <string.h>

bool span_starts_with(struct span span, const char *prefix)
{
    size_t size = strlen(prefix);
    return span.size >= size && memcmp(span.bytes, prefix, size) == 0;
}

bool span_contains(struct span span, const char *text)
{
    return memmem(span.bytes, span.size, text, strlen(text)) != NULL;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

struct span span_trimmed(struct span span)
{
    while (span.size && is_blank(span.bytes[span.size - 1]))
        span.size--;
    for (; span.size && is_blank(span.bytes[0]); span.size--)
        span.bytes++;
    return span;
}

bool span_split(struct span line, struct span *rest, struct span *last)
{
    size_t at = line.size;
    while (at > 0 && line.bytes[at - 1] != ' ' && line.bytes[at - 1] != '\t')
        at--;
    *last = (struct span){line.bytes + at, line.size - at};
    *rest = span_trimmed((struct span){line.bytes, at});
    return rest->size > 0;
}
