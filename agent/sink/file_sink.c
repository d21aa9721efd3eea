/* The profile in a file, or in a file for each period. */
#include "agent/sink/sinks.h"

#include "agent/sink/destination.h"
#include "agent/sink/keeper.h"
#include "agent/sink/shown.h"
#include "collapse/model/comments.h"
#include "preload/wire/clock.h"

struct file_sink {
    struct wakeup wakeup;
    struct destination destination;
    struct keeper *keeper; /* with --keep */
    uint64_t written; /* the total weight at the last write plus one; 0 if there is no file yet */
};

/* A file that is up to date is left alone: its reader may have moved it by now. A stream cannot be
 * written again, so it waits for the period's end. A whole period tells its length. */
static bool write_file(struct file_sink *self, enum profile_moment moment, struct error *error)
{
    struct session *session = self->wakeup.session;
    uint64_t state = profile_header(session->profiles[0])->keeps_step + 1u;
    for (struct profile **profile = session->profiles; *profile; profile++)
        state += profile_total(*profile);
    state += session->stall_changes;
    if (self->destination.is_stream ? moment == PROFILE_SO_FAR
                                    : state == self->written && moment != PROFILE_OF_PERIOD)
        return true;
    for (struct profile **profile = session->profiles; *profile; profile++) {
        bool is_memory = profile_header(*profile)->mode->unit == UNIT_BYTES;
        const char *advice =
            totals_coarse_advice(is_memory ? &session->allocations : &session->period_totals);
        profile_drop_comments(*profile, totals_is_advice);
        if (advice)
            profile_comment(*profile, advice);
        comments_tell_step(*profile, "record with --every 60 or less");
        if (profile_events(*profile)->doublings && !session->options.quiet)
            session_warn(session,
                         "there are too many samples for one file to keep their times to 10 ms, so "
                         "those are rounded further; record with --every 60 or less");
    }
    struct shown shown = shown_open(session);
    bool is_written = write_profiles(shown.profiles, &self->destination.request, error);
    shown_close(&shown);
    self->written = is_written ? state : 0;
    return is_written;
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    struct file_sink *self = state;
    bool is_written = write_file(self, moment, error);
    struct error trouble;
    if (self->keeper && !keeper_apply(self->keeper, moment == PROFILE_OF_PERIOD, &trouble))
        session_warn(self->wakeup.session, "%s", trouble.text);
    if (moment == PROFILE_OF_PERIOD) {
        self->written = 0;
        destination_begin(&self->destination, clock_read(CLOCK_REALTIME));
        self->wakeup.session->path = self->destination.path;
    }
    return is_written;
}

static void release(void *state)
{
    struct file_sink *self = state;
    keeper_free(self->keeper);
    destination_release(&self->destination);
}

bool file_sink_add(struct session *session, struct error *error)
{
    static const struct sink_calls calls = {.take_profile = take_profile, .release = release};
    struct profile_header *header = profile_header(session->profiles[0]);
    if (session->options.push && !session->options.output)
        return true;
    struct file_sink *self = session_add_sink(session, &calls, sizeof *self);
    struct destination *destination = &self->destination;
    if (!destination_open(destination, &session->options, session->pid, header->start_ns, error))
        return false;
    if (session->profiles[1] && !destination->request.format->write_modes &&
        !destination->request.format->write_page)
        return error_set(error, "the format %s holds one mode; for several, write .pb.gz or .html",
                         destination->request.format->name);
    if (destination->request.owner)
        self->keeper = keeper_new(destination, &session->options);
    session->path = destination->path;
    session->owner = destination->request.owner;
    session->keeps_labels |= destination->request.format->shows_labels;
    session->saves_stalls = destination->request.format->holds_stalls;
    for (struct profile **profile = session->profiles; *profile; profile++)
        profile_header(*profile)->keep_order =
            destination->request.format->shows_order &&
            !(profile_header(*profile)->mode->counts & MODE_COUNTS_RELEASES);
    return true;
}
