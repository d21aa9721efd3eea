/* Puts a period's stalls into its profile, says at once what must not wait, and keeps the longest
 * for the summary. */
#include "agent/sink/sinks.h"

#include "agent/sink/summary.h"
#include "collapse/base/alloc.h"
#include "collapse/model/copy.h"
#include "collapse/write/stall_list.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>

#define NOTICE_PERIOD (60 * SECOND)

enum {
    MAX_IN_PROFILE = 1000,
    IN_SUMMARY = 3,
    MAX_NOTICES = 60, /* in a NOTICE_PERIOD */
};

/* Each profile here holds nothing but stalls. */
struct stall_sink {
    struct wakeup wakeup;
    struct profile *ended, *open; /* in this period; and going on at this flush */
    struct profile *longest;      /* of the whole recording */
    uint64_t count, left_out;     /* of those that have ended, in all and in this period */
    uint64_t notices, notices_began_ns;
};

static void notify(struct stall_sink *self, const struct stall *stall, const struct profile *frames)
{
    if (clock_now() - self->notices_began_ns > NOTICE_PERIOD) {
        self->notices_began_ns = clock_now();
        self->notices = 0;
    }
    if (self->notices++ == MAX_NOTICES)
        session_show(self->wakeup.session, "further stalls of this minute are not announced");
    if (self->notices > MAX_NOTICES)
        return;
    char *line = stall_list_line(stall, frames);
    session_show(self->wakeup.session, line);
    free(line);
}

static void take_stall(void *state, const struct stall *stall, const struct profile *frames,
                       bool is_news)
{
    struct stall_sink *self = state;
    struct session *session = self->wakeup.session;
    session->stall_changes++;
    if (is_news || (stall->end != STALL_GOES_ON && !session->saves_stalls))
        notify(self, stall, frames);
    if (stall->end == STALL_GOES_ON) {
        stalls_add(self->open, stall, frames);
        return;
    }
    self->count++;
    stalls_add(self->ended, stall, frames);
    stalls_add(self->longest, stall, frames);
    if (profile_comment_count(self->ended) > 2 * MAX_IN_PROFILE)
        self->left_out += stalls_keep_longest(self->ended, MAX_IN_PROFILE);
    if (profile_comment_count(self->longest) > 4 * IN_SUMMARY)
        stalls_keep_longest(self->longest, IN_SUMMARY);
}

static void prepare(void *state)
{
    profile_clear_comments(((struct stall_sink *)state)->open);
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct stall_sink *self = state;
    struct session *session = self->wakeup.session;
    struct profile *profile = session->profiles[0];
    if (session->saves_stalls) {
        profile_drop_comments(profile, stalls_is_comment);
        stalls_note_watch(profile, session->options.settings.stall_ms, self->left_out);
        copy_stacks(profile, self->ended, NULL, NULL);
        copy_stacks(profile, self->open, NULL, NULL);
    }
    if (moment == PROFILE_OF_PERIOD) {
        profile_clear_comments(self->ended);
        self->left_out = 0;
    }
    return true;
}

void summary_print_stalls(const struct session *session, FILE *out)
{
    const struct stall_sink *self = session->stalls;
    copy_stacks(self->longest, self->open, NULL, NULL);
    struct stalls *open = stalls_of(self->open), *longest = stalls_of(self->longest);
    uint64_t count = self->count + open->count;
    uint32_t limit_ms = session->options.settings.stall_ms;
    if (!count)
        fprintf(out, "No stall over %" PRIu32 " ms.\n", limit_ms);
    else
        fprintf(out, "%" PRIu64 " stall%s over %" PRIu32 " ms%s\n", count, count == 1 ? "" : "s",
                limit_ms, count > IN_SUMMARY ? "; the longest:" : ":");
    for (size_t i = 0; i < longest->count && i < IN_SUMMARY; i++)
        stall_list_one(&longest->items[i], longest->frames, out);
    if (count)
        fputs(session->saves_stalls ? "\n`luasamp report --stalls` lists those of a .pb.gz file.\n"
                                    : "\nOnly a .pb.gz or .html file keeps stalls.\n",
              out);
    stalls_free(open);
    stalls_free(longest);
}

static void release(void *state)
{
    struct stall_sink *self = state;
    profile_free(self->ended);
    profile_free(self->open);
    profile_free(self->longest);
}

bool stall_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {.take_stall = take_stall,
                                            .prepare = prepare,
                                            .take_profile = take_profile,
                                            .release = release};
    if (!session->options.settings.stall_ms)
        return true;
    struct stall_sink *self = session->stalls = session_add_sink(session, &calls, sizeof *self);
    self->ended = profile_new();
    self->open = profile_new();
    self->longest = profile_new();
    return true;
}
