#include "preload/walk/nginx.h"

#include <stdatomic.h>
#include <string.h>

enum {
    FIRST_OFFSET = 256, /* between which struct fields may begin */
    LAST_OFFSET = 2048,
    LONGEST_METHOD = 32,
    LONGEST_LINE = 1 << 20,
    COMPARED = 32, /* bytes of the target */
    FRAMES_SEARCHED = 64,
    SEARCH_BUDGET = 48, /* addresses */
};

struct head {
    char signature[4];
    uint64_t connection; /* which begins with the request that it is serving */
};

struct string {
    uint64_t size, address;
};

struct fields {
    uint64_t method; /* one bit */
    uint64_t version;
    struct string line, uri, arguments, extension, target, method_name;
};

/* Where the fields were last found, perhaps in another process. Only a hint, so relaxed. */
static _Atomic uint32_t last_offset;

static bool read_head(struct memory *memory, uint64_t request, struct head *head)
{
    return memory_is_pointer(request) && memory_read(memory, request, head, sizeof *head) &&
           memcmp(head->signature, "HTTP", sizeof head->signature) == 0;
}

/* The connection's own may be a subrequest, or the parent of one. */
static bool is_live(struct memory *memory, uint64_t request)
{
    struct head head, served_head;
    uint64_t served;
    return read_head(memory, request, &head) && memory_is_pointer(head.connection) &&
           memory_u64(memory, head.connection, &served) &&
           (served == request ||
            (read_head(memory, served, &served_head) && served_head.connection == head.connection));
}

/* A request that has been freed, or that a timer has made up, has no line. */
static bool is_plausible(const struct fields *fields)
{
    uint64_t version = fields->version;
    return fields->method && !(fields->method & (fields->method - 1)) &&
           (version == 9 || (version >= 1000 && version < 4000)) &&
           fields->line.size < LONGEST_LINE && fields->target.size &&
           fields->target.size < fields->line.size && fields->uri.size &&
           fields->uri.size < LONGEST_LINE && fields->extension.size < LONGEST_LINE &&
           fields->arguments.size < LONGEST_LINE && fields->method_name.size &&
           fields->method_name.size < LONGEST_METHOD;
}

static bool starts_with_capital(struct memory *memory, struct string text)
{
    uint8_t first;
    return memory_u8(memory, text.address, &first) && first >= 'A' && first <= 'Z';
}

/* In HTTP/1 the target is a part of the line. Later versions make the line up from a copy. */
static bool is_proven(struct memory *memory, const struct fields *fields)
{
    char line[LONGEST_METHOD + COMPARED], target[COMPARED];
    size_t line_size = fields->line.size < sizeof line ? fields->line.size : sizeof line;
    size_t size = fields->target.size < sizeof target ? fields->target.size : sizeof target;
    if (!is_plausible(fields) || !starts_with_capital(memory, fields->method_name) ||
        !starts_with_capital(memory, fields->line))
        return false;
    if (fields->target.address - fields->line.address <= fields->line.size - fields->target.size)
        return true;
    if (!memory_read(memory, fields->line.address, line, line_size) ||
        !memory_read(memory, fields->target.address, target, size))
        return false;
    const char *space = memchr(line, ' ', line_size - size);
    return space && memcmp(space + 1, target, size) == 0;
}

static bool read_fields(struct memory *memory, uint64_t address, struct fields *fields)
{
    return memory_read(memory, address, fields, sizeof *fields) && is_proven(memory, fields);
}

static __attribute__((cold, noinline)) bool search_fields(struct memory *memory, uint64_t request,
                                                          struct fields *fields)
{
    uint8_t piece[FIRST_OFFSET + sizeof *fields];
    for (uint32_t offset = FIRST_OFFSET; offset < LAST_OFFSET; offset += sizeof request) {
        if (offset % FIRST_OFFSET == 0 &&
            !memory_read(memory, request + offset, piece, sizeof piece))
            return false;
        memcpy(fields, piece + offset % FIRST_OFFSET, sizeof *fields);
        if (is_proven(memory, fields)) {
            atomic_store_explicit(&last_offset, offset, memory_order_relaxed);
            return true;
        }
    }
    return false;
}

static bool read_path(struct memory *memory, uint64_t request, struct label_text *path)
{
    struct fields fields;
    uint32_t offset = atomic_load_explicit(&last_offset, memory_order_relaxed);
    if (!(offset && read_fields(memory, request + offset, &fields)) &&
        !search_fields(memory, request, &fields))
        return false;
    *path = (struct label_text){fields.uri.address, fields.uri.size};
    return true;
}

/* Most of nginx's functions take the request, and keep it in a register that calls preserve. */
static uint64_t search_frames(const struct walk *walk)
{
    unsigned budget = SEARCH_BUDGET;
    uint64_t callees[SAVED_COUNT] = {0};
    for (uint32_t at = 0; at < walk->native_count && at < FRAMES_SEARCHED; at++) {
        const struct native_frame *frame = &walk->native[at];
        for (unsigned i = 0; i < SAVED_COUNT && budget; i++) {
            if (frame->flags & NATIVE_LINKED && !(frame->link.pushed & 1 << i))
                continue;
            uint64_t word = native_saved(walk, frame, i), last = callees[i];
            callees[i] = word;
            if (!memory_is_pointer(word) || word == last)
                continue;
            if (is_live(walk->memory, word))
                return word;
            budget--;
        }
    }
    return 0;
}

bool nginx_find_path(struct walk *walk, uint64_t request, struct label_text *path)
{
    if (!is_live(walk->memory, request))
        request = search_frames(walk);
    return request && read_path(walk->memory, request, path);
}
