/* The SystemTap tools' format: a frame on each line, leaf first, then a line with the count.
 * The eBPF `profile` prints the same shape without -f. */
#include "collapse/read/lines.h"

#include "collapse/base/alloc.h"
#include "collapse/read/read.h"

#include <stdlib.h>
#include <string.h>

/* The frames seen since the last count, one after another. */
struct pending {
    struct buffer text;
    size_t *ends, count, capacity;
    unsigned long first_line;
};

/* Undoes the writer's escapes of what stackcollapse-stap.pl would misread. */
static void append_unescaped(struct buffer *text, struct span frame, const char *escaped)
{
    for (const char *escape; (escape = memmem(frame.bytes, frame.size, "\\x", 2));) {
        size_t before = (size_t)(escape - frame.bytes);
        if (frame.size - before < 4)
            break;
        char byte = (char)strtol((char[]){escape[2], escape[3], '\0'}, NULL, 16);
        bool ours = byte && strchr(escaped, byte);
        size_t used = before + (ours ? 4 : 2);
        buffer_append(text, frame.bytes, ours ? before : used);
        buffer_append(text, &byte, ours);
        frame = (struct span){frame.bytes + used, frame.size - used};
    }
    buffer_append(text, frame.bytes, frame.size);
}

/* `0xADDRESS : symbol+0x12/0x30 [module]` is the symbol; without one it stays as it is. */
static void append_systemtap(struct buffer *text, struct span frame)
{
    const char *end = frame.bytes + frame.size;
    const char *symbol = (const char *)memmem(frame.bytes, frame.size, " : ", 3) + 3;
    const char *stop = memmem(symbol, (size_t)(end - symbol), "+0x", 3);
    if (!stop)
        stop = memmem(symbol, (size_t)(end - symbol), " [", 2);
    buffer_append(text, symbol, (size_t)((stop ? stop : end) - symbol));
    if (span_starts_with(frame, "0xffff") && symbol - frame.bytes > 18)
        buffer_append_text(text, "_[k]");
}

static void append_frame(struct buffer *text, struct span frame)
{
    struct span name, pid;
    if (span_starts_with(frame, "0x") && span_contains(frame, " : ")) {
        append_systemtap(text, frame);
    } else if (span_starts_with(frame, "-  ") && span_split(frame, &name, &pid) &&
               pid.bytes[0] == '(') {
        buffer_append(text, name.bytes + 1, name.size - 1); /* `-   nginx (1234)` */
    } else if (span_starts_with(frame, SYNTAX_PATTERN)) {
        append_unescaped(text, frame, "%+:"); /* other escapes are the pattern's own */
    } else {
        size_t start = text->size;
        append_unescaped(text, frame, "%+:#^ 0123456789.");
        char *sign = strstr(text->bytes + start, "@0x");
        if (sign && frame.bytes[0] == '[' && frame.bytes[frame.size - 1] == ']')
            *sign = '+';
    }
}

static bool hold_frame(struct lines *lines, struct pending *pending, struct span frame)
{
    if (!lines_check_depth(lines, pending->count + 1))
        return false;
    if (pending->text.size > READ_MAX_LINE)
        return input_fail(lines->input, "the stack is longer than the limit of %d MiB",
                          READ_MAX_LINE >> 20);
    if (pending->count == 0)
        pending->first_line = lines->input->line_number;
    append_frame(&pending->text, frame);
    pending->ends =
        alloc_grow(pending->ends, &pending->capacity, pending->count + 1, sizeof *pending->ends);
    pending->ends[pending->count++] = pending->text.size;
    return true;
}

/* A count alone is a sample whose stack SystemTap could not walk. */
static bool finish_stack(struct lines *lines, struct pending *pending, struct span count)
{
    for (; pending->count > 0; pending->count--) {
        size_t start = pending->count > 1 ? pending->ends[pending->count - 2] : 0;
        struct span frame = {pending->text.bytes + start, pending->text.size - start};
        if (!lines_push(lines, frame))
            return false;
        pending->text.size = start;
    }
    return lines_finish_stack(lines, count);
}

/* Its frames, and so many lines after them, are malformed. */
static bool drop_stack(struct lines *lines, struct pending *pending, unsigned long more,
                       const char *cause, struct span text)
{
    bool is_skipped = lines_malformed(lines, pending->count + more, cause, text);
    pending->count = pending->text.size = 0;
    return is_skipped;
}

static bool read_line(struct lines *lines, struct pending *pending, struct span line)
{
    if (syntax_is_count(line))
        return finish_stack(lines, pending, line);
    if (syntax_is_banner(line))
        return true;
    if (lines->stacks == 0 && pending->count == 0 && syntax_is_prose(line))
        return lines_skip(lines);
    /* As a frame, a damaged count would join two stacks. */
    if (line.bytes > lines->input->window.bytes && line.bytes[-1] == '\t' &&
        strchr("-0123456789", line.bytes[0]) && line.size > 1 && !span_starts_with(line, "0x") &&
        !span_starts_with(line, "- ") && !span_starts_with(line, "--"))
        return drop_stack(lines, pending, 1, "the count is not a number such as 12 or 12.5", line);
    return hold_frame(lines, pending, line);
}

bool read_bt(struct lines *lines)
{
    struct pending pending = {0};
    struct span line;
    while (input_line(lines->input, &line))
        if (line.size && !read_line(lines, &pending, line))
            break;
    if (!lines->input->failed && pending.count) {
        lines->input->line_number = pending.first_line;
        drop_stack(lines, &pending, 0,
                   "the stack that starts here has no count, as if the file were cut short",
                   (struct span){pending.text.bytes, pending.ends[0]});
    }
    free(pending.text.bytes);
    free(pending.ends);
    return !lines->input->failed;
}
