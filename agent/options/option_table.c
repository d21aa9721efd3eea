#include "agent/options/option_table.h"

#include "preload/wire/clock.h"
#include "preload/wire/record.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SECONDS 1e9
#define MAX_FREQUENCY 10000

static bool read_number(const char *text, uint64_t low, uint64_t high, uint64_t *out,
                        struct error *error)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && !errno && *out >= low && *out <= high)
        return true;
    if (high >= INT32_MAX)
        return error_set(error, "needs a whole number of %" PRIu64 " or more, not '%s'", low, text);
    return error_set(error, "needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", low,
                     high, text);
}

static bool read_seconds(const char *text, double least, uint64_t *out, struct error *error)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= least && seconds <= MAX_SECONDS))
        return error_set(error, "needs a number of seconds, %g or more, not '%s'", least, text);
    *out = (uint64_t)(seconds * 1e6 + 0.5) * MICROSECOND;
    return true;
}

/* The word's place in a list such as "one, two, three". */
static bool read_word(const char *text, size_t size, const char *words, uint64_t *out,
                      struct error *error)
{
    *out = 0;
    for (const char *at = words; *at; ++*out) {
        size_t length = strcspn(at, ",");
        if (length == size && memcmp(at, text, size) == 0)
            return true;
        at += length + strspn(at + length, ", ");
    }
    return error_set(error, "needs one of %s; not '%.*s'", words, (int)size, text);
}

#define SETTER(name)                                                                               \
    static bool name(struct options *options __attribute__((unused)),                              \
                     const char *value __attribute__((unused)),                                    \
                     struct error *error __attribute__((unused)))

#define FIXED(name, field, constant)                                                               \
    SETTER(name)                                                                                   \
    {                                                                                              \
        options->field = constant;                                                                 \
        return true;                                                                               \
    }

#define READ(name, field, reader, ...)                                                             \
    SETTER(name)                                                                                   \
    {                                                                                              \
        uint64_t number = 0;                                                                       \
        bool is_good = reader(value, __VA_ARGS__, &number, error);                                 \
        options->field = (__typeof__(options->field))number;                                       \
        return is_good;                                                                            \
    }

#define TEXT(name, field)                                                                          \
    SETTER(name)                                                                                   \
    {                                                                                              \
        options->field = value;                                                                    \
        return *value || error_set(error, "needs a value that is not empty");                      \
    }

TEXT(set_output, output)
TEXT(set_service, service)
TEXT(set_push, push)
READ(set_pid, pid, read_number, 1, INT32_MAX)
READ(set_tid, tid, read_number, 1, INT32_MAX)
READ(set_cpu, cpu, read_number, 0, INT32_MAX)
READ(set_frequency, settings.frequency, read_number, 1, MAX_FREQUENCY)
READ(set_depth, settings.max_depth, read_number, 3, SAMPLE_MAX_DEPTH)
READ(set_max, max_samples, read_number, 0, INT64_MAX)
READ(set_limit, limit, read_number, 1, INT64_MAX)
READ(set_min, min_us, read_number, 0, INT64_MAX / MICROSECOND)
READ(set_every, every_ns, read_seconds, 0.1)
READ(set_mode, mode, read_word, strlen(value), "cpu, offcpu, wall")
READ(set_engine, engine, read_word, strlen(value), "auto, signal, ptrace")
READ(set_frames, settings.frames, read_word, strlen(value), "mixed, all, script, native")
FIXED(set_wall, mode, MODE_WALL)
FIXED(set_script_frames, settings.frames, FRAMES_SCRIPT)
FIXED(set_native_frames, settings.frames, FRAMES_NATIVE)
FIXED(set_lines, settings.lines, true)
FIXED(set_jit_exact, settings.jit_exact, true)
FIXED(set_libunwind, settings.frame_pointer, false)
FIXED(set_frame_pointer, settings.frame_pointer, true)
FIXED(set_no_children, settings.children, false)
FIXED(set_children, settings.children = options->all_children, true)
FIXED(set_kernel, kernel, true)
FIXED(set_user, user, true)
FIXED(set_delimited, delimited, true)
FIXED(set_distribution, distribution, true)
FIXED(set_quiet, quiet, true)
FIXED(set_verbose, verbose, true)

bool option_set_duration(struct options *options, const char *value, struct error *error)
{
    return read_seconds(value, 0.001, &options->duration_ns, error);
}

SETTER(set_format)
{
    struct error cause;
    options->format = format_named(value, &cause);
    return options->format || error_set(error, "has an %s", cause.text);
}

SETTER(set_folded)
{
    options->output = options->output ? options->output : "-";
    return set_format(options, "folded", error);
}

SETTER(set_by)
{
    for (const char *at = value, *end;; at = end + 1) {
        uint64_t place;
        end = strchrnul(at, ',');
        if (!read_word(at, (size_t)(end - at), "pid, thread, handle", &place, error))
            return false;
        options->by |= 1u << place;
        if (!*end)
            return true;
    }
}

SETTER(set_signal)
{
    uint64_t place = 0;
    const char *name = strncmp(value, "SIG", 3) == 0 ? value + 3 : value;
    bool is_good = read_word(name, strlen(name), "PROF, URG", &place, error);
    options->settings.signal = place ? SIGURG : SIGPROF;
    return is_good;
}

SETTER(set_label)
{
    if (options->label_count == OPTIONS_MAX_LABELS)
        return error_set(error, "can be given %d times at most", OPTIONS_MAX_LABELS);
    options->labels[options->label_count++] = value;
    return true;
}

SETTER(set_kernel_only)
{
    options->kernel = true;
    options->user = false;
    return true;
}

SETTER(set_user_only)
{
    options->kernel = false;
    options->user = true;
    return true;
}

SETTER(refuse_count)
{
    return error_set(error, "is not supported: luasamp samples by time, not every so many events; "
                            "set the rate with -F");
}

const struct option_row option_rows[] = {
    {"pid", 'p', "PID", set_pid, "attach to a running process"},
    {"output", 'o', "FILE", set_output,
     "- is stdout; %p is the pid, %t the time [luasamp-%p.folded]"},
    {"format", 0, "F", set_format, "folded, svg, html, pprof, speedscope, bt, text [by extension]"},
    {"folded", 'f', NULL, set_folded, "folded stacks, to stdout"},
    {"frequency", 'F', "HZ", set_frequency, "samples per second of each thread [99]"},
    {"duration", 't', "SECONDS", option_set_duration, "stop after this long [at exit or Ctrl-C]"},
    {"max", 0, "N", set_max, "stop after N samples; 0 is no limit"},
    {"limit", 'l', "N", set_limit, "keep the N heaviest stacks"},
    {"max-depth", 'D', "N", set_depth, "deeper stacks keep their root and leaf [256]"},
    {"tid", 'L', "TID", set_tid, "only this thread"},
    {"cpu", 'C', "N", set_cpu, "only this CPU"},
    {"service", 0, "NAME", set_service, "only this skynet service"},
    {"mode", 0, "M", set_mode, "cpu, offcpu (time blocked) or wall (both) [cpu]"},
    {"frames", 0, "K", set_frames, "mixed, all (the VM's dispatch too), script, native [mixed]"},
    {"lines", 0, NULL, set_lines, "the current line, not the line of definition"},
    {"by", 0, "LIST", set_by, "extra root frames: pid, thread, handle"},
    {"children", 0, NULL, set_children,
     "follow all child processes [with -p, those of the same program]"},
    {"no-children", 0, NULL, set_no_children, "follow none"},
    {"engine", 0, "E", set_engine, "signal, or ptrace to sample from outside [auto]"},
    {"signal", 0, "S", set_signal, "sample on PROF or URG [URG with perf events or -p, else PROF]"},
    {"libunwind", 0, NULL, set_libunwind, "walk native stacks by unwind tables [default]"},
    {"framepointer", 0, NULL, set_frame_pointer, "walk them by frame pointers"},
    {"jit-exact", 0, NULL, set_jit_exact,
     "have LuaJIT mark the functions that it inlines in traces"},
    {"kernel", 'k', NULL, set_kernel, "add kernel frames"},
    {"kernel-stacks-only", 'K', NULL, set_kernel_only, "kernel frames only"},
    {"user-stacks-only", 'U', NULL, set_user_only, "user frames only [default]"},
    {"delimited", 'd', NULL, set_delimited, "a - frame between user and kernel frames"},
    {"min", 0, "US", set_min, "off-CPU: ignore blocks shorter than this many microseconds [4]"},
    {"distr", 0, NULL, set_distribution, "off-CPU: print a histogram of block lengths"},
    {"every", 0, "SECONDS", set_every, "one profile per period"},
    {"push", 0, "URL", set_push, "send each period to a Pyroscope server"},
    {"label", 0, "K=V", set_label, "a label for --push; may be repeated"},
    {"quiet", 'q', NULL, set_quiet, "no summary"},
    {"verbose", 'v', NULL, set_verbose, "more detail in the summary"},

    /* Other profilers' spellings. */
    {"freq", 0, "HZ", set_frequency, NULL},
    {"include-idle", 'I', NULL, set_wall, NULL},
    {"lua-user-stacks-only", 0, NULL, set_script_frames, NULL},
    {"disable-lua-user-trace", 0, NULL, set_native_frames, NULL},
    {"max-frame-depth", 0, "N", set_depth, NULL},
    {"perf-max-stack-depth", 0, "N", set_depth, NULL},
    {"stack-storage-size", 0, "N", NULL, NULL},
    {NULL, 'u', NULL, set_user, NULL},
    {NULL, 'a', "ARGS", NULL, NULL},
    {NULL, 'c', "COUNT", refuse_count, NULL},
};

const size_t option_row_count = sizeof option_rows / sizeof *option_rows;
