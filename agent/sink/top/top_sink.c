#include "agent/sink/top/top_sink.h"

#include "agent/sink/top/screen.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>

#define KEY_INTERVAL (40 * MILLISECOND)

enum {
    PLAIN_FUNCTIONS = 15,
    PLAIN_OWNERS = 8,
};

static struct {
    struct source source;
    const char *title;
    uint64_t period_ns, refresh_due_ns;
    struct top_table table;
    struct screen *screen;
    char *note;
    bool was_quit;
} live;

static void print_sheet(enum top_rows rows, size_t least, size_t most)
{
    struct sheet sheet =
        top_sheet(&live.table, &(struct top_view){.rows = rows, .periods = 1}, most);
    if (rows == TOP_FUNCTIONS)
        printf("%s\n", sheet.headline);
    if (sheet.count >= least) {
        printf("%s\n", sheet.heading);
        for (size_t i = 0; i < sheet.count; i++)
            printf("%s\n", sheet.rows[i].text);
    }
    sheet_free(&sheet);
}

static void print_period(struct session *session)
{
    uint64_t limit = session_options(session)->limit;
    print_sheet(TOP_FUNCTIONS, 1, limit ? limit : PLAIN_FUNCTIONS);
    print_sheet(TOP_THREADS, 2, PLAIN_OWNERS);
    print_sheet(TOP_SERVICES, 1, PLAIN_OWNERS);
    top_clear(&live.table);
    if (putchar('\n') == EOF || fflush(stdout) != 0)
        session_stop(session);
}

static void begin(struct session *session)
{
    const char *quitting = session_options(session)->command ? "end command" : "quit";
    live.refresh_due_ns = clock_now() + live.period_ns;
    live.screen = screen_open(&live.table, live.title, quitting);
    if (live.screen && live.note)
        screen_note(live.screen, live.note);
}

static void attend(struct source *source, struct session *session)
{
    if (!live.refresh_due_ns)
        begin(session);
    if (live.screen && !screen_read_keys(live.screen)) {
        live.was_quit = true;
        session_stop(session);
    }
    if (clock_now() >= live.refresh_due_ns) {
        top_add(&live.table, session_take_profile(session));
        live.refresh_due_ns = clock_now() + live.period_ns;
        if (live.screen)
            screen_update(live.screen);
        else
            print_period(session);
    }
    uint64_t keys_due_ns = clock_now() + KEY_INTERVAL;
    source->due_ns =
        live.screen && keys_due_ns < live.refresh_due_ns ? keys_due_ns : live.refresh_due_ns;
}

static void finish(struct source *source, struct session *session)
{
    (void)source;
    if (live.screen) {
        screen_close(live.screen);
    } else if (profile_total(session_profile(session))) {
        top_add(&live.table, session_take_profile(session));
        print_period(session);
    }
    live.screen = NULL;
    top_clear(&live.table);
}

void live_add(struct session *session, const char *title, uint64_t period_ns)
{
    live.source = (struct source){.due_ns = clock_now(), .fd = -1, .poll = attend, .close = finish};
    live.title = title;
    live.period_ns = period_ns;
    session_add_source(session, &live.source);
}

bool live_note(const char *text)
{
    free(live.note);
    live.note = alloc_string(text);
    if (live.screen)
        screen_note(live.screen, text);
    return live.screen != NULL;
}

bool live_was_quit(void)
{
    return live.was_quit;
}
