/* Folded stacks: `root;...;leaf COUNT`. */
#include "collapse/read/lines.h"

#include <string.h>

static bool read_stack(struct lines *lines, struct span stack, struct span count)
{
    struct span before, last;
    lines->two_columns += span_split(stack, &before, &last) && syntax_is_count(last);
    /* Some tools end every frame with a semicolon, the leaf too. */
    if (stack.size > 1 && stack.bytes[stack.size - 1] == ';')
        stack.size--;
    for (const char *at = stack.bytes, *end = at + stack.size;;) {
        const char *next = memchr(at, ';', (size_t)(end - at));
        if (!lines_push(lines, (struct span){at, (size_t)((next ? next : end) - at)}))
            return false;
        if (!next)
            return lines_finish_stack(lines, count);
        at = next + 1;
    }
}

/* Prose has a space after each semicolon. */
static bool looks_like_stack(struct span line)
{
    return span_contains(line, ";") && !span_contains(line, "; ");
}

static bool read_line(struct lines *lines, struct span line)
{
    struct span stack, count;
    bool has_count = span_split(line, &stack, &count) && syntax_is_count(count);
    if (has_count && memchr(stack.bytes, ';', stack.size))
        return read_stack(lines, stack, count);
    if (syntax_is_banner(line))
        return true;
    if (has_count)
        return read_stack(lines, stack, count);
    if (lines->stacks == 0 && !looks_like_stack(line))
        return lines_skip(lines);
    if (stack.size && strchr("-0123456789", count.bytes[0]))
        return lines_malformed(lines, 1, "the count is not a number such as 12 or 12.5", count);
    return lines_malformed(lines, 1, "expected 'frame;frame COUNT' but the line has no count",
                           line);
}

bool read_folded(struct lines *lines)
{
    struct span line;
    while (input_line(lines->input, &line))
        if (line.size && !read_line(lines, line))
            return false;
    return !lines->input->failed;
}
