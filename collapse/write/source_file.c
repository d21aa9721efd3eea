#include "collapse/write/source_file.h"

#include "collapse/base/alloc.h"
#include "collapse/base/span.h"
#include "collapse/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    MAX_FILE_SIZE = 64 << 20,
    MAX_SHOWN = 200, /* bytes of a line */
    TAB_WIDTH = 4,
};

/* The name comes from the profile: looking first keeps a pipe or a device from being opened. */
static bool read_regular(struct source_file *source, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
    FILE *file =
        S_ISREG(status.st_mode) && status.st_size <= MAX_FILE_SIZE ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    size_t capacity = 1, size = (size_t)status.st_size;
    *source = (struct source_file){alloc_zeroed(size + 1, 1), alloc_zeroed(1, sizeof *source->ends),
                                   0, status.st_mtime};
    size = fread(source->text, 1, size, file);
    fclose(file);
    for (size_t at = 1; at <= size; at++) {
        if (source->text[at - 1] != '\n' && at < size)
            continue;
        source->ends = alloc_grow(source->ends, &capacity, source->count + 2, sizeof *source->ends);
        source->ends[++source->count] = at;
    }
    return true;
}

/* Under `root`, /srv/app/lib/a.lua may be srv/app/lib/a.lua, app/lib/a.lua, lib/a.lua or a.lua. */
static bool find(struct source_file *source, const char *path, const char *root)
{
    *source = (struct source_file){0};
    for (const char *tail = path; root && *tail && !source->text; tail = strchrnul(tail + 1, '/')) {
        char *under_root = alloc_format("%s/%s", root, tail);
        read_regular(source, under_root);
        free(under_root);
    }
    return source->text || read_regular(source, path);
}

void source_file_free(struct source_file *source)
{
    free(source->text);
    free(source->ends);
}

static struct span lines_of(const struct source_file *source, size_t first, size_t last)
{
    size_t start = source->ends[first - 1];
    return (struct span){source->text + start, source->ends[last] - start};
}

char *source_file_shown(const struct source_file *source, size_t number)
{
    struct span line = lines_of(source, number, number);
    char text[MAX_SHOWN + TAB_WIDTH];
    size_t size = 0;
    for (const char *at = line.bytes; at < line.bytes + line.size && size < MAX_SHOWN; at++) {
        if (*at == '\r' || *at == '\n')
            continue;
        do
            text[size++] = (char)(*at == '\t' ? ' ' : *at);
        while (*at == '\t' && size % TAB_WIDTH);
    }
    return text_printable(text, size);
}

/* `run` of "M.run" or "Job::run". NULL for a name that no definition spells. */
static const char *spelled_name(const struct profile_frame *frame)
{
    const char *name = strchr(frame->name, 0);
    while (name > frame->name && strchr(WORD_LETTERS, name[-1]))
        name--;
    bool is_whole = name == frame->name || name[-1] == '.' || name[-1] == ':';
    bool is_sub = frame->kind == PROFILE_PERL && name != frame->name && !strstr(name, "__ANON__") &&
                  strcmp(name, "BEGIN") != 0;
    return *name && is_whole && !strstr(frame->name, "...#") && !profile_named_by_place(frame) &&
                   (frame->kind == PROFILE_LUA || is_sub)
               ? name
               : NULL;
}

static bool has_word(struct span lines, const char *word)
{
    const char *start = lines.bytes, *end = start + lines.size;
    size_t size = strlen(word);
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), word, size)); at++)
        if ((at == start || !strspn(at - 1, WORD_LETTERS)) && !strspn(at + size, WORD_LETTERS))
            return true;
    return false;
}

/* Perl makes up the names of some subs as it runs, so there most must be missing. */
static char *check_frames(const struct profile *profile, const char *file,
                          const struct source_file *source)
{
    bool knows_starts = profile_has_lines(profile); /* or start_line may be any line */
    const struct profile_frame *missing = NULL;
    long balance = 0;
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        if (!frame->start_line || strcmp(frame->file, file) != 0)
            continue;
        if (frame->line > source->count || frame->start_line > source->count)
            return alloc_format("it ends at line %zu", source->count);
        const char *name = spelled_name(frame);
        bool is_lua = frame->kind == PROFILE_LUA;
        size_t first = is_lua && knows_starts ? frame->start_line : 1;
        if (!name || has_word(lines_of(source, first, frame->start_line), name)) {
            balance -= name && !is_lua;
            continue;
        }
        missing = missing ? missing : frame;
        balance++;
    }
    return missing && balance > 0 ? alloc_format("it does not define %s for line %u", missing->name,
                                                 missing->start_line)
                                  : NULL;
}

static char *doubt_of(const struct source_file *source, const struct profile *profile,
                      const char *file)
{
    char *reason = check_frames(profile, file, source);
    uint64_t start_ns = profile_header(profile)->start_ns;
    if (!reason && start_ns && (uint64_t)source->written > start_ns / 1000000000)
        return alloc_string("it was written after the recording began");
    return reason;
}

char *source_file_open(struct source_file *source, const struct profile *profile, const char *file,
                       const char *root)
{
    static const char remedy[] = "--source-root DIR says where to look";
    if (!find(source, file, root))
        return alloc_format("%s; %s", errno == EINVAL ? "not a regular file" : strerror(errno),
                            remedy);
    char *doubt = doubt_of(source, profile, file);
    char *problem =
        doubt ? alloc_format("this may not be the file that ran: %s; %s", doubt, remedy) : NULL;
    free(doubt);
    return problem;
}
