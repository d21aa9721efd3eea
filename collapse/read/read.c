#include "collapse/read/read.h"

#include "collapse/read/lines.h"
#include "collapse/read/pprof.h"

#include <string.h>

const char *read_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* A count on a line of its own means bt, and one after a semicolon means folded. */
static bool is_bt(struct span start, char line_end)
{
    bool seen_count = false;
    for (const char *at = start.bytes, *end = at + start.size; at < end;) {
        const char *next = memchr(at, line_end, (size_t)(end - at));
        struct span line = span_trimmed((struct span){at, (size_t)((next ? next : end) - at)});
        struct span rest, last;
        if (lines_is_count(line) && at > start.bytes)
            return line.bytes > at || !seen_count;
        if (lines_split(line, &rest, &last) && lines_is_count(last)) {
            if (span_contains(rest, ";"))
                return false;
            seen_count |= !lines_is_banner(line);
        }
        at = next ? next + 1 : end;
    }
    return false;
}

/* What else people are likely to try; NULL if it is none of these. */
static const char *other_format(struct span start)
{
    static const struct {
        const char *start, *what;
    } others[] = {
        {"<?xml", "an SVG or XML file"},
        {"<!DOCTYPE", "a web page"},
        {"{\"", "a JSON file"},
        {"PERFILE2", "a perf.data file"},
        {"PK\003\004", "a zip archive"},
        {"\xfd\x37zXZ", "packed with xz"},
        {"\x28\xb5\x2f\xfd", "packed with zstd"},
        {"BZh9", "packed with bzip2"},
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (span_starts_with(start, others[i].start))
            return others[i].what;
    return NULL;
}

static void warn_of_guesses(const struct lines *lines, read_warning *warn)
{
    struct error note;
    if (lines->skipped) {
        error_set(&note, "%s:%lu: skipped %lu line%s of text above the data", lines->input->name,
                  lines->first_skipped, lines->skipped, lines->skipped == 1 ? "" : "s");
        warn(note.text);
    }
    if (lines->stacks > 1 && lines->two_columns == lines->stacks) {
        error_set(&note, "%s: every line ends in two numbers, as in a diff; the last was taken",
                  lines->input->name);
        warn(note.text);
    }
}

static bool read_text(struct input *input, struct profile *profile, read_warning *warn)
{
    if (!input_begin_text(input))
        return false;
    struct span start = input_start(input);
    if (memchr(start.bytes, '\0', start.size < 64 ? start.size : 64))
        return input_fail(input, "this is not a folded, bt or pprof file");
    struct lines lines;
    lines_begin(&lines, input, profile);
    bool done = is_bt(start, input->line_end) ? read_bt(&lines) : read_folded(&lines);
    if (done && lines.skipped && !lines.stacks) {
        input->line_number = lines.first_skipped;
        done = input_fail(input, "no stack with a count: this is not a folded, bt or pprof file");
    }
    if (done && warn)
        warn_of_guesses(&lines, warn);
    lines_end(&lines);
    return done;
}

/* A frame's name can start like any format, so that counts only once reading has failed. */
static bool read_any(struct input *input, struct profile *profile, read_warning *warn)
{
    const char *other = other_format(input_start(input));
    if (read_is_pprof(input_start(input)) ? read_pprof(input, profile)
                                          : read_text(input, profile, warn))
        return true;
    input->line_number = 0;
    return other &&
           input_fail(input, "this is %s; luasamp reads folded, bt and pprof files", other);
}

static struct profile *finish(struct input *input, struct profile *profile, bool done)
{
    input_close(input);
    if (done)
        return profile;
    profile_free(profile);
    return NULL;
}

struct profile *read_profile(const char *path, read_warning *warn, struct error *error)
{
    struct input input;
    struct profile *profile = profile_new();
    return finish(&input, profile,
                  input_open(&input, path, error) && read_any(&input, profile, warn));
}

struct profile *read_packed_pprof(const char *name, const struct buffer *packed,
                                  struct error *error)
{
    struct input input;
    struct profile *profile = profile_new();
    return finish(&input, profile,
                  input_open_packed(&input, name, packed, error) && read_pprof(&input, profile));
}
