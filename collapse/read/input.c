#include "collapse/read/input.h"

#include "collapse/base/alloc.h"
#include "collapse/read/read.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK = 1 << 20,
    STEP = 1 << 16,
    GZIP_WINDOW = MAX_WBITS + 16,
    BEST_DEFLATE_RATIO = 1032,
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

bool input_fail(struct input *input, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    input->failed = true;
    if (input->line_number)
        return error_set(input->error, "%s:%lu: %s", input->name, input->line_number, cause);
    return error_set(input->error, "%s: %s", input->name, cause);
}

static bool fail_unpacked_size(struct input *input)
{
    input->line_number = 0;
    return input_fail(input, "unpacks to more than the limit of %d MiB; unpack it with zcat",
                      READ_MAX_UNPACKED >> 20);
}

/* Moves the unread bytes to the front of the window and reads more behind them. */
static bool fill(struct input *input)
{
    struct buffer *window = &input->window;
    window->size -= input->position;
    if (input->position)
        memmove(window->bytes, window->bytes + input->position, window->size);
    input->position = 0;
    window->bytes = alloc_grow(window->bytes, &window->capacity, window->size + CHUNK, 1);
    int size = gzread(input->file, window->bytes + window->size, CHUNK);
    int cause = errno, status;
    gzerror(input->file, &status);
    if (size < 0 || (size < CHUNK && status != Z_OK)) {
        input->line_number = 0;
        return input_fail(input, "%s",
                          status == Z_ERRNO       ? strerror(cause)
                          : status == Z_BUF_ERROR ? "the gzip data is cut short"
                                                  : "the gzip data is damaged");
    }
    window->size += (size_t)size;
    input->ended = size < CHUNK;
    input->unpacked += (uint64_t)size;
    if (input->unpacked > READ_MAX_UNPACKED && !gzdirect(input->file))
        return fail_unpacked_size(input);
    return true;
}

/* A gzip file ends with its unpacked size, which saves unpacking it to find that it is too large.
 * A file that was cut short ends with any four bytes, so the message allows for that. */
static bool check_stated_size(struct input *input, int descriptor)
{
    struct stat status;
    uint32_t stated;
    if (input->ended || gzdirect(input->file) || fstat(descriptor, &status) != 0 ||
        pread(descriptor, &stated, sizeof stated, status.st_size - 4) != sizeof stated)
        return true;
    stated = le32toh(stated);
    if (stated <= READ_MAX_UNPACKED || stated / BEST_DEFLATE_RATIO > status.st_size)
        return true;
    return input_fail(input, "unpacks to more than the limit of %d MiB, or is cut short",
                      READ_MAX_UNPACKED >> 20);
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    *input = (struct input){.name = read_name(path), .error = error, .line_end = '\n'};
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_set(error, "cannot read %s: %s", input->name, strerror(errno));
    input->file = gzdopen(descriptor, "rb");
    if (!input->file) {
        close(descriptor);
        return input_fail(input, "out of memory");
    }
    return fill(input) && check_stated_size(input, descriptor);
}

bool input_open_packed(struct input *input, const char *name, const struct buffer *packed,
                       struct error *error)
{
    *input = (struct input){.name = name, .error = error, .line_end = '\n', .ended = true};
    struct buffer *window = &input->window;
    z_stream stream = {.next_in = (unsigned char *)packed->bytes,
                       .avail_in = (unsigned)packed->size};
    int status = inflateInit2(&stream, GZIP_WINDOW);
    while (status == Z_OK && window->size <= READ_MAX_WHOLE) {
        window->bytes = alloc_grow(window->bytes, &window->capacity, window->size + STEP, 1);
        stream.next_out = (unsigned char *)window->bytes + window->size;
        stream.avail_out = STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        window->size = stream.total_out;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END || input_fail(input, "is too large, or damaged");
}

void input_close(struct input *input)
{
    if (input->file)
        gzclose(input->file);
    free(input->window.bytes);
}

struct span input_start(const struct input *input)
{
    return (struct span){input->window.bytes, input->window.size};
}

bool input_whole(struct input *input, struct span *whole)
{
    while (!input->ended) {
        if (!fill(input))
            return false;
        if (input->window.size > READ_MAX_WHOLE)
            return input_fail(input, "is larger than the limit of %d MiB for pprof and UTF-16",
                              READ_MAX_WHOLE >> 20);
    }
    *whole = input_start(input);
    return true;
}

/* PowerShell writes UTF-16 when output is redirected. */
static bool convert_utf16(struct input *input)
{
    struct span whole = {0};
    if (!input_whole(input, &whole))
        return false;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return input_fail(input, "cannot convert UTF-16 here; save the file as UTF-8");
    size_t capacity = whole.size * 2, room = capacity;
    char *converted = alloc_zeroed(capacity, 1), *to = converted, *from = input->window.bytes;
    size_t result = iconv(converter, &from, &whole.size, &to, &room);
    iconv_close(converter);
    free(input->window.bytes);
    input->window = (struct buffer){converted, capacity - room, capacity};
    return result != (size_t)-1 || input_fail(input, "starts as UTF-16 text but is not");
}

bool input_begin_text(struct input *input)
{
    struct span start = input_start(input);
    if ((span_starts_with(start, "\xff\xfe") || span_starts_with(start, "\xfe\xff")) &&
        !convert_utf16(input))
        return false;
    start = input_start(input);
    if (!span_contains(start, "\n") && span_contains(start, "\r"))
        input->line_end = '\r';
    return true;
}

bool input_line(struct input *input, struct span *line)
{
    for (;;) {
        const char *start = input->window.bytes + input->position;
        size_t unread = input->window.size - input->position;
        const char *end = memchr(start, input->line_end, unread);
        *line = (struct span){start, end ? (size_t)(end - start) : unread};
        if (line->size > READ_MAX_LINE) {
            input->line_number++;
            return input_fail(input, "the line is longer than the limit of %d MiB",
                              READ_MAX_LINE >> 20);
        }
        if (end || (input->ended && unread))
            break;
        if (input->ended || !fill(input))
            return false;
    }
    input->position += line->size + (input->position + line->size < input->window.size);
    input->line_number++;
    /* On any line, for files joined with cat. */
    if (span_starts_with(*line, byte_order_mark)) {
        line->bytes += strlen(byte_order_mark);
        line->size -= strlen(byte_order_mark);
    }
    *line = span_trimmed(*line);
    return true;
}
