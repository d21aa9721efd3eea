#include "agent/sink/progress.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PERIOD (250 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

struct progress {
    struct source source;
    uint64_t began_ns;
};

static bool is_showing;

void progress_clear(void)
{
    if (is_showing)
        fputs(ERASE_LINE, stderr);
    is_showing = false;
}

/* A line that wraps could not be erased. */
static int usable_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

static void show(struct source *source, struct session *session)
{
    uint64_t now = clock_now(), duration = session_options(session)->duration_ns;
    source->due_ns = now + PERIOD;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    const struct totals *totals = session_totals(session);
    bool counts_weight = session_options(session)->mode == MODE_CPU;
    char end[32] = "", line[128];
    if (duration)
        snprintf(end, sizeof end, " of %g", (double)duration / SECOND);
    snprintf(line, sizeof line, "luasamp: %.1f%s s, %" PRIu64 " samples; Ctrl-C ends the recording",
             (double)(now - ((struct progress *)source)->began_ns) / SECOND, end,
             counts_weight ? totals->weight : totals->observations);
    fprintf(stderr, ERASE_LINE "%.*s", usable_width(), line);
    is_showing = true;
}

static void finish(struct source *source, struct session *session)
{
    (void)session;
    progress_clear();
    free(source);
}

void progress_add(struct session *session)
{
    const char *terminal = getenv("TERM");
    if (session_options(session)->quiet || !isatty(STDERR_FILENO) ||
        (terminal && strcmp(terminal, "dumb") == 0))
        return;
    struct progress *progress = alloc_zeroed(1, sizeof *progress);
    progress->began_ns = clock_now();
    progress->source =
        (struct source){.due_ns = progress->began_ns, .fd = -1, .poll = show, .close = finish};
    session_add_source(session, &progress->source);
}
