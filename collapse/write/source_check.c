#include "collapse/write/source_check.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct lines {
    char *text;
    size_t *ends; /* ends[n] is where line n ends, and ends[0] is 0 */
    size_t count;
};

static struct lines read_lines(FILE *source, size_t size)
{
    size_t capacity = 1;
    struct lines lines = {alloc_zeroed(size + 1, 1), alloc_zeroed(1, sizeof *lines.ends), 0};
    size = fread(lines.text, 1, size, source);
    for (size_t at = 1; at <= size; at++) {
        if (lines.text[at - 1] != '\n' && at < size)
            continue;
        lines.ends = alloc_grow(lines.ends, &capacity, lines.count + 2, sizeof *lines.ends);
        lines.ends[++lines.count] = at;
    }
    return lines;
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

static bool has_word(const struct lines *lines, size_t first, size_t last, const char *word)
{
    const char *start = lines->text + lines->ends[first - 1],
               *end = lines->text + lines->ends[last];
    size_t size = strlen(word);
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), word, size)); at++)
        if ((at == start || !strspn(at - 1, WORD_LETTERS)) && !strspn(at + size, WORD_LETTERS))
            return true;
    return false;
}

/* Perl makes up the names of some subs as it runs, so there most must be missing. */
static char *check_frames(const struct profile *profile, const char *file,
                          const struct lines *lines, bool knows_starts)
{
    const struct profile_frame *missing = NULL;
    long balance = 0;
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        if (!frame->start_line || strcmp(frame->file, file) != 0)
            continue;
        if (frame->line > lines->count || frame->start_line > lines->count)
            return alloc_format("it ends at line %zu", lines->count);
        const char *name = spelled_name(frame);
        bool is_lua = frame->kind == PROFILE_LUA;
        size_t first = is_lua && knows_starts ? frame->start_line : 1;
        if (!name || has_word(lines, first, frame->start_line, name)) {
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

char *source_check(const struct profile *profile, const char *file, FILE *source, bool knows_starts)
{
    struct stat status;
    if (fstat(fileno(source), &status) != 0)
        return NULL;
    struct lines lines = read_lines(source, (size_t)status.st_size);
    rewind(source);
    char *reason = check_frames(profile, file, &lines, knows_starts);
    free(lines.text);
    free(lines.ends);
    uint64_t start_ns = profile_header(profile)->start_ns;
    if (!reason && start_ns && (uint64_t)status.st_mtim.tv_sec > start_ns / 1000000000)
        return alloc_string("it was written after the recording began");
    return reason;
}
