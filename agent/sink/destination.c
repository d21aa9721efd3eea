#include "agent/sink/destination.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_NAMES_TAKEN = 1000
};

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 || text_starts_with(path, "/dev/std") ||
           text_starts_with(path, "/dev/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

/* With --every, each period needs a name of its own. */
static char *pattern_for(const struct options *options)
{
    const char *given = options->output, *time = options->every_ns ? "-%t" : "";
    if (!given)
        return alloc_format("luasamp-%%p%s%s", time,
                            options->format ? options->format->extensions[0]
                            : *options->more_modes || options->settings.stall_ms ? ".pb.gz"
                                                                                 : ".folded");
    if (strstr(given, "%t") || is_stream(given))
        return alloc_string(given);
    const char *name = basename(given), *extension = *name ? strchrnul(name + 1, '.') : name;
    return alloc_format("%.*s%s%s", (int)(extension - given), given, time, extension);
}

static void append_time(struct buffer *path, uint64_t start_ns, bool shows_milliseconds)
{
    char text[64];
    struct tm parts;
    time_t seconds = (time_t)(start_ns / SECOND);
    size_t size = strftime(text, sizeof text, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    snprintf(text + size, sizeof text - size, shows_milliseconds ? ".%03uZ" : "Z",
             (unsigned)(start_ns % SECOND / MILLISECOND));
    buffer_append_text(path, text);
}

/* Passes the letter of %p, %t or %%, and returns it; or 0. */
static int take_escape(const char **at)
{
    return **at == '%' && (*at)[1] && strchr("pt%", (*at)[1]) ? (unsigned char)*++*at : 0;
}

static void name_next(struct destination *destination, uint64_t start_ns)
{
    uint64_t unit = destination->shows_milliseconds ? MILLISECOND : SECOND;
    uint64_t next_ns = (destination->named_ns / unit + 1) * unit;
    destination->named_ns = start_ns > next_ns ? start_ns : next_ns;
    struct buffer path = {0};
    char pid[16];
    buffer_append_text(&path, "");
    snprintf(pid, sizeof pid, "%d", destination->pid);
    for (const char *at = destination->pattern; *at; at++) {
        int escape = take_escape(&at);
        if (escape == 'p')
            buffer_append_text(&path, pid);
        else if (escape == 't')
            append_time(&path, destination->named_ns, destination->shows_milliseconds);
        else
            buffer_append(&path, at, 1);
    }
    free(destination->path);
    destination->request.path = destination->path = path.bytes;
}

/* A program that restarts within a second, or after the clock was set back, meets its old names. */
void destination_begin(struct destination *destination, uint64_t start_ns)
{
    struct stat taken;
    int attempts = destination->has_periods && !destination->is_stream ? MOST_NAMES_TAKEN : 1;
    do
        name_next(destination, start_ns);
    while (--attempts && lstat(destination->path, &taken) == 0);
}

char *destination_glob(const struct destination *destination)
{
    struct buffer glob = {0};
    for (const char *at = basename(destination->pattern); *at; at++) {
        int escape = take_escape(&at);
        if (escape == 'p' || escape == 't')
            buffer_append_text(&glob, "[0-9]*");
        else
            buffer_append(&glob, (char[]){'\\', *at}, 2);
    }
    return glob.bytes;
}

static bool prepare_keeping(struct destination *destination, struct error *error)
{
    const char *name = basename(destination->pattern);
    if (destination->is_stream)
        return error_set(error, "--keep removes old files, and %s is not a file",
                         destination->pattern);
    for (const char *at = destination->pattern; at < name; at++) {
        int escape = take_escape(&at);
        if (escape == 'p' || escape == 't')
            return error_set(
                error,
                "--keep looks after one folder; put %%%c in the file's name, not in the folder's",
                escape);
    }
    destination->request.owner = name;
    return write_check_owned(destination->path, name, error);
}

bool destination_open(struct destination *destination, const struct options *options, pid_t pid,
                      uint64_t start_ns, struct error *error)
{
    *destination = (struct destination){.pid = pid,
                                        .has_periods = options->every_ns,
                                        .shows_milliseconds = options->every_ns % SECOND != 0,
                                        .request.limit = options->limit};
    destination->pattern = pattern_for(options);
    destination->request.format =
        options->format ? options->format : format_for_path(destination->pattern);
    destination->is_stream = is_stream(destination->pattern);
    destination_begin(destination, start_ns);
    return options->keep.age_ns || options->keep.bytes ? prepare_keeping(destination, error)
                                                       : write_check(destination->path, error);
}

void destination_release(struct destination *destination)
{
    free(destination->pattern);
    free(destination->path);
}
