#include "agent/sink/sinks.h"

#include "agent/os/proc.h"
#include "agent/sink/top/mailboxes.h"
#include "agent/sink/top/screen.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY_INTERVAL (40 * MILLISECOND)

enum {
    PLAIN_FUNCTIONS = 15,
    PLAIN_OWNERS = 8,
};

struct top_sink {
    struct wakeup wakeup;
    struct top_table table;
    struct screen *screen; /* NULL until the session runs, and without a terminal */
    char *title, *last_warning;
    struct buffer held; /* warnings that came while the screen hid stderr, each with its NUL */
};

static void print_sheet(const struct top_table *table, const char *rows, size_t least, size_t most)
{
    struct sheet sheet = top_sheet(table, &(struct top_view){.rows = rows, .periods = 1}, most);
    if (!rows)
        printf("%s\n", sheet.headline);
    if (sheet.count >= least) {
        printf("%s\n", sheet.heading);
        for (size_t i = 0; i < sheet.count; i++)
            printf("%s\n", sheet.rows[i].text);
    }
    sheet_free(&sheet);
}

static void print_period(struct session *session, struct table *mailboxes)
{
    const struct top_table table = {.periods = {session->profiles[0]}, .mailboxes = mailboxes};
    uint64_t limit = session->options.limit;
    print_sheet(&table, NULL, 1, limit ? limit : PLAIN_FUNCTIONS);
    print_sheet(&table, LABEL_TID, 2, PLAIN_OWNERS);
    print_sheet(&table, LABEL_SERVICE, 1, PLAIN_OWNERS);
    print_sheet(&table, TOP_HEAPS, 1, PLAIN_OWNERS);
    if (putchar('\n') == EOF || fflush(stdout) != 0)
        session_stop(session);
}

static void attend(void *state)
{
    struct top_sink *self = state;
    struct session *session = self->wakeup.session;
    if (!self->screen) {
        self->screen = screen_open(&self->table, self->title,
                                   session->options.command ? "end command" : "quit");
        if (self->screen && self->last_warning)
            screen_note(self->screen, self->last_warning);
    }
    if (self->screen && !screen_read_keys(self->screen)) {
        session->ends_command = true;
        session_stop(session);
    }
    self->wakeup.due_ns = self->screen ? clock_now() + KEY_INTERVAL : 0;
}

static void leave_screen(struct top_sink *self)
{
    screen_close(self->screen);
    self->screen = NULL;
    for (size_t at = 0; at < self->held.size; at += strlen(self->held.bytes + at) + 1)
        self->wakeup.session->warn(self->held.bytes + at);
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct top_sink *self = state;
    struct session *session = self->wakeup.session;
    if (moment == PROFILE_SO_FAR)
        return true;
    if (!self->screen) {
        if (moment == PROFILE_OF_PERIOD || profile_total(session->profiles[0]) ||
            (!session->previous[0] && session->has_seen_vm))
            print_period(session, self->table.mailboxes);
    } else if (moment == PROFILE_LAST) {
        leave_screen(self);
    } else {
        top_add(&self->table, session->profiles[0]);
        screen_update(self->screen);
    }
    return true;
}

static bool take_warning(void *state, const char *text)
{
    struct top_sink *self = state;
    free(self->last_warning);
    self->last_warning = alloc_string(text);
    if (self->screen) {
        screen_note(self->screen, text);
        buffer_append(&self->held, text, strlen(text) + 1);
    }
    return self->screen != NULL;
}

static void release(void *state)
{
    struct top_sink *self = state;
    top_clear(&self->table);
    if (self->table.mailboxes)
        table_free(self->table.mailboxes);
    free(self->title);
    free(self->last_warning);
    free(self->held.bytes);
}

static char *title_of(const struct options *options)
{
    struct buffer title = {0};
    char *words = options->pid ? proc_command_line(options->pid) : NULL;
    char *start = words ? alloc_format("luasamp top, process %d: %s", options->pid, words)
                        : alloc_string("luasamp top:");
    buffer_append_text(&title, start);
    for (char **word = options->command; word && *word; word++) {
        buffer_append_text(&title, " ");
        buffer_append_text(&title, *word);
    }
    char *printable = text_printable(title.bytes, title.size);
    free(title.bytes);
    free(start);
    free(words);
    return printable;
}

bool top_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {.poll = attend,
                                            .take_profile = take_profile,
                                            .take_warning = take_warning,
                                            .release = release};
    struct top_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now();
    self->title = title_of(&session->options);
    session->keeps_labels = true;
    mailboxes_add(session, &self->table.mailboxes);
    if (!session->options.every_ns)
        session->options.every_ns = SECOND;
    return true;
}
