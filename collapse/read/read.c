#include "collapse/read/read.h"

#include "collapse/model/pprof.h"
#include "collapse/model/weight.h"
#include "collapse/read/lines.h"
#include "collapse/read/pprof.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const struct read_options defaults;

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
        if (syntax_is_count(line) && at > start.bytes)
            return line.bytes > at || !seen_count;
        if (span_split(line, &rest, &last) && syntax_is_count(last)) {
            if (span_contains(rest, ";"))
                return false;
            seen_count |= !syntax_is_banner(line);
        }
        at = next ? next + 1 : end;
    }
    return false;
}

/* What else people are likely to try; NULL if it is none of these. */
static const char *other_format(struct span start)
{
#define BYTES(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
#define UNREAD(what) what "; luasamp reads folded, bt and pprof files"
    static const char gperftools[] =
        "a CPU profile of gperftools, which has addresses and no names; convert it with `go tool "
        "pprof -proto -output NEW.pb.gz PROGRAM FILE`";
    static const struct {
        struct span start;
        const char *what;
    } others[] = {
        {BYTES("<?xml"), UNREAD("an SVG or XML file")},
        {BYTES("<!DOCTYPE"), UNREAD("a web page")},
        {BYTES("{\""), UNREAD("a JSON file")},
        {BYTES("PERFILE2"), UNREAD("a perf.data file")},
        {BYTES("NYTProf "), UNREAD("a file of Devel::NYTProf")},
        {BYTES("heap profile: "), UNREAD("a heap profile of gperftools")},
        {BYTES("PK\003\004"), UNREAD("a zip archive")},
        {BYTES("\xfd\x37zXZ"), UNREAD("packed with xz")},
        {BYTES("\x28\xb5\x2f\xfd"), UNREAD("packed with zstd")},
        {BYTES("BZh9"), UNREAD("packed with bzip2")},
        /* The words 0 and 3, of 64 or 32 bits, in either byte order. */
        {BYTES("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), gperftools},
        {BYTES("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3"), gperftools},
        {BYTES("\0\0\0\0\3\0\0\0\0\0\0\0"), gperftools},
        {BYTES("\0\0\0\0\0\0\0\3\0\0\0\0"), gperftools},
    };
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (start.size >= others[i].start.size &&
            memcmp(start.bytes, others[i].start.bytes, others[i].start.size) == 0)
            return others[i].what;
    return NULL;
}

static void warn_of_guesses(const struct lines *lines, void (*warn)(const char *text))
{
    struct error note;
    if (lines->skipped) {
        error_set(&note, "%s:%lu: skipped %lu line%s of text above the data", lines->input->name,
                  lines->first_skipped, lines->skipped, lines->skipped == 1 ? "" : "s");
        warn(note.text);
    }
    if (lines->malformed) {
        error_set(&note, "%s: skipped %lu malformed line%s, the first at line %lu",
                  lines->input->name, lines->malformed, lines->malformed == 1 ? "" : "s",
                  lines->first_malformed);
        warn(note.text);
    }
    if (lines->stacks > 1 && lines->two_columns == lines->stacks) {
        error_set(&note, "%s: every line ends in two numbers, as in a diff; the last was taken",
                  lines->input->name);
        warn(note.text);
    }
}

static bool read_text(struct input *input, struct profile *profile,
                      const struct read_options *options)
{
    if (!input_begin_text(input))
        return false;
    struct span start = input_start(input);
    if (memchr(start.bytes, '\0', start.size < 64 ? start.size : 64))
        return input_fail(input, "this is not a folded, bt or pprof file");
    struct lines lines;
    lines_begin(&lines, input, profile);
    lines.skips_malformed = options->skips_malformed;
    bool done = is_bt(start, input->line_end) ? read_bt(&lines) : read_folded(&lines);
    if (done && (lines.skipped || lines.malformed) && !lines.stacks) {
        input->line_number = lines.skipped ? lines.first_skipped : lines.first_malformed;
        done = input_fail(input, "no stack with a count: this is not a folded, bt or pprof file");
    }
    if (done && options->warn)
        warn_of_guesses(&lines, options->warn);
    lines_end(&lines);
    return done;
}

/* A frame's name can start like any format, so that counts only once reading has failed. */
static bool read_any(struct input *input, struct profile *profile,
                     const struct read_options *options)
{
    const char *other = other_format(input_start(input));
    if (read_is_pprof(input_start(input)) ? read_pprof(input, profile, options)
                                          : read_text(input, profile, options))
        return true;
    input->line_number = 0;
    return other && input_fail(input, "this is %s", other);
}

static struct profile *finish(struct input *input, struct profile *profile, bool done)
{
    input_close(input);
    if (done)
        return profile;
    profile_free(profile);
    return NULL;
}

struct profile *read_profile(const char *path, const struct read_options *options,
                             struct error *error)
{
    options = options ? options : &defaults;
    struct input input;
    struct profile *profile = profile_new();
    return finish(&input, profile,
                  input_open(&input, path, error) && read_any(&input, profile, options));
}

struct profile *read_packed_pprof(const char *name, const struct buffer *packed,
                                  struct error *error)
{
    struct input input;
    struct profile *profile = profile_new();
    bool is_read = input_open_packed(&input, name, packed, error) &&
                   read_pprof(&input, profile, &(struct read_options){.keeps_columns = true});
    profile_header(profile)->columns.are_kept = weight_unit(profile) == UNIT_BYTES;
    return finish(&input, profile, is_read);
}

bool read_extent(const char *path, struct time_extent *extent)
{
    static const uint8_t with_extra[] = {0x1f, 0x8b, Z_DEFLATED, 4}, start[] = PPROF_EXTENT_START;
    struct {
        uint8_t gzip[12];
        struct pprof_extent extra;
    } head;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_there = pread(descriptor, &head, sizeof head, 0) == sizeof head &&
                    memcmp(head.gzip, with_extra, sizeof with_extra) == 0 &&
                    memcmp(head.extra.start, start, sizeof start) == 0;
    close(descriptor);
    if (is_there)
        *extent = (struct time_extent){{le64toh(head.extra.from_ns), le64toh(head.extra.to_ns)},
                                       le64toh(head.extra.reach_ns)};
    return is_there && extent->reach_ns <= extent->range.from_ns &&
           extent->range.from_ns < extent->range.to_ns && extent->range.to_ns <= EVENTS_LAST_NS;
}
