#include "agent/sink/sinks.h"

#include "agent/os/terminal.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PERIOD (250 * MILLISECOND)

struct progress {
    struct wakeup wakeup;
    bool is_showing;
};

static void erase(struct progress *self)
{
    if (self->is_showing)
        fputs(TERMINAL_ERASE_LINE, stderr);
    self->is_showing = false;
}

/* A line that wraps could not be erased. */
static int usable_width(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

static void show(void *state)
{
    struct progress *self = state;
    struct session *session = self->wakeup.session;
    uint64_t now = clock_now(), duration = session->options.duration_ns;
    self->wakeup.due_ns = now + PERIOD;
    if (terminal_is_taken())
        return;
    enum unit unit = session->options.mode->unit;
    const struct totals *totals = unit == UNIT_BYTES ? &session->allocations : &session->totals;
    char end[32] = "", line[128];
    if (duration)
        snprintf(end, sizeof end, " of %g", (double)duration / SECOND);
    snprintf(line, sizeof line, "luasamp: %.1f%s s, %" PRIu64 " samples; Ctrl-C ends the recording",
             (double)(now - session->totals.began_ns) / SECOND, end,
             unit == UNIT_SAMPLES ? totals->weight : totals->observations);
    fprintf(stderr, TERMINAL_ERASE_LINE "%.*s", usable_width(), line);
    self->is_showing = true;
}

static bool take_profile(void *self, enum profile_moment moment, struct error *error)
{
    (void)error;
    if (moment == PROFILE_LAST)
        erase(self);
    return true;
}

static bool make_way(void *self, const char *warning)
{
    (void)warning;
    erase(self);
    return false;
}

bool progress_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {
        .poll = show, .take_profile = take_profile, .take_warning = make_way};
    if (!session->options.pid || session->options.quiet || !terminal_can_redraw())
        return true;
    struct progress *self = session_add_sink(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now();
    return true;
}
