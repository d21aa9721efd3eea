#include "agent/sink/destination.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

void destination_begin(struct destination *destination, uint64_t start_ns)
{
    uint64_t unit = destination->shows_milliseconds ? MILLISECOND : SECOND;
    uint64_t next_ns = (destination->named_ns / unit + 1) * unit;
    destination->named_ns = start_ns > next_ns ? start_ns : next_ns;
    struct buffer path = {0};
    char pid[16];
    snprintf(pid, sizeof pid, "%d", destination->pid);
    for (const char *at = destination->pattern; *at; at++) {
        int escape = at[0] == '%' && at[1] && strchr("pt%", at[1]) ? (unsigned char)*++at : 0;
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

bool destination_open(struct destination *destination, const struct options *options, pid_t pid,
                      uint64_t start_ns, struct error *error)
{
    *destination = (struct destination){.pid = pid,
                                        .shows_milliseconds = options->every_ns % SECOND != 0,
                                        .request.limit = options->limit};
    destination->pattern = pattern_for(options);
    destination->request.format =
        options->format ? options->format : format_for_path(destination->pattern);
    destination->is_stream = is_stream(destination->pattern);
    destination_begin(destination, start_ns);
    return write_check(destination->path, error);
}

void destination_release(struct destination *destination)
{
    free(destination->pattern);
    free(destination->path);
}
