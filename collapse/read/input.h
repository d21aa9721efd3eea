/* The bytes of an input file, unpacked, by line or whole. */
#pragma once

#include "collapse/base/buffer.h"
#include "collapse/base/error.h"
#include "collapse/base/span.h"

#include <stdint.h>
#include <zlib.h>

struct input {
    const char *name;
    struct error *error;
    bool failed; /* and `error` says why */
    unsigned long line_number;

    gzFile file;
    struct buffer window;
    size_t position; /* in the window */
    uint64_t unpacked;
    bool ended;
    char line_end;
};

/* Close it whether or not this succeeds. */
bool input_open(struct input *input, const char *path, struct error *error);

/* The same for a gzip file of one member, of up to READ_MAX_WHOLE, that is in memory. */
bool input_open_packed(struct input *input, const char *name, const struct buffer *packed,
                       struct error *error);

void input_close(struct input *input);

/* The start of the file: its first megabyte, or all of it. Consumes nothing. */
struct span input_start(const struct input *input);

/* The whole file. */
bool input_whole(struct input *input, struct span *whole);

/* Prepares for input_line: converts UTF-16, and finds how lines end. */
bool input_begin_text(struct input *input);

/* The next line, without a byte order mark or space at either end; valid until the next call.
 * False at the end and on failure. */
bool input_line(struct input *input, struct span *line);

/* Fails with "NAME:LINE: ...", or "NAME: ..." before the first line. Returns false. */
bool input_fail(struct input *input, const char *format, ...) __attribute__((format(printf, 2, 3)));
