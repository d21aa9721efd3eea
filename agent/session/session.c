#include "agent/session/session.h"

#include "agent/session/naming.h"
#include "agent/session/samples.h"
#include "agent/session/script_labels.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/columns.h"
#include "preload/wire/clock.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define FLUSH_INTERVAL (10 * SECOND)
#define LONGEST_WAIT SECOND

static struct profile *new_profile(const struct options *options, const struct profile_mode *mode,
                                   uint64_t start_ns)
{
    struct profile *profile = profile_new();
    struct profile_header *header = profile_header(profile);
    *header = (struct profile_header){.mode = mode, .start_ns = start_ns};
    profile_events(profile)->most = EVENTS_MOST_RECORDED;
    if (mode->unit == UNIT_BYTES)
        columns_of_memory(mode, options->alloc_interval, &header->columns);
    else
        header->frequency = options->settings.frequency;
    return profile;
}

/* It begins where the last one ended. The wall clock is read anew, since it may have been set. */
static void begin_period(struct session *session)
{
    const struct options *options = &session->options;
    const struct profile *last = session->profiles[0];
    session->period_began_ns =
        last ? session->period_began_ns + profile_header(last)->duration_ns : clock_now();
    uint64_t start_ns = clock_read(CLOCK_REALTIME) - (clock_now() - session->period_began_ns);
    session->period_totals = (struct totals){0};
    script_labels_begin_period(session->script_labels);
    for (size_t i = 0; i == 0 || options->more_modes[i - 1]; i++) {
        profile_free(session->previous[i]);
        struct profile *previous = session->previous[i] = session->profiles[i];
        session->profiles[i] =
            new_profile(options, i ? options->more_modes[i - 1] : options->mode, start_ns);
        profile_header(session->profiles[i])->keep_order =
            previous && profile_header(previous)->keep_order;
        free(session->namings[i]);
        session->namings[i] = naming_new(session, session->profiles[i]);
    }
}

struct profile *session_renew(struct session *session, struct profile **profile)
{
    struct profile *old = *profile;
    *profile = profile_new();
    *profile_header(*profile) = *profile_header(old);
    profile_free(old);
    free(session->namings[profile - session->profiles]);
    session->namings[profile - session->profiles] = NULL;
    return *profile;
}

struct session *session_new(const struct options *options, pid_t pid,
                            void (*warn)(const char *text))
{
    struct session *session = alloc_zeroed(1, sizeof *session);
    *session = (struct session){.options = *options,
                                .pid = pid,
                                .resolver = resolver_new(),
                                .remarks = table_new(0),
                                .warnings = table_new(0),
                                .warn = warn,
                                .stop_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    labels_by_add(&session->options.by, LABEL_SERVICE, &(struct error){""}); /* it always shows */
    session->script_labels = script_labels_new(session);
    begin_period(session);
    return session;
}

static void *insert(struct stage **link, struct stage stage)
{
    stage.next = *link;
    *link = memcpy(alloc_zeroed(1, sizeof stage), &stage, sizeof stage);
    return stage.self;
}

static struct stage **end_of(struct stage **link)
{
    while (*link)
        link = &(*link)->next;
    return link;
}

static struct wakeup *new_state(struct session *session, size_t size)
{
    struct wakeup *self = alloc_zeroed(1, size);
    *self = (struct wakeup){.session = session, .fd = -1};
    return self;
}

/* The latest source comes first. */
void *session_add_source(struct session *session, const struct source_calls *calls, size_t size)
{
    return insert(&session->sources,
                  (struct stage){.source = calls, .self = new_state(session, size)});
}

void *session_add_sink(struct session *session, const struct sink_calls *calls, size_t size)
{
    return insert(end_of(&session->sinks),
                  (struct stage){.sink = calls, .self = new_state(session, size)});
}

void session_add_filter(struct session *session, sample_filter *filter, void *self)
{
    insert(end_of(&session->filters), (struct stage){.filter = filter, .self = self});
}

static void prepare_stages(struct session *session)
{
    for (struct stage *stage = session->sources; stage && !session->is_closing; stage = stage->next)
        if (stage->source->prepare)
            stage->source->prepare(stage->self);
    for (struct stage *stage = session->sinks; stage && !session->is_closing; stage = stage->next)
        if (stage->sink->prepare)
            stage->sink->prepare(stage->self);
}

static void close_sources(struct session *session)
{
    prepare_stages(session);
    session->is_closing = true;
    for (struct stage *stage; (stage = session->sources); free(stage)) {
        session->sources = stage->next;
        if (stage->source->close)
            stage->source->close(stage->self);
        free(stage->self);
    }
}

void session_free(struct session *session)
{
    close_sources(session);
    for (struct stage *stage; (stage = session->filters); free(stage))
        session->filters = stage->next;
    for (struct stage *stage; (stage = session->sinks); free(stage)) {
        session->sinks = stage->next;
        if (stage->sink->release)
            stage->sink->release(stage->self);
        free(stage->self);
    }
    for (size_t i = 0; i < MODES_AT_ONCE; i++) {
        free(session->namings[i]);
        profile_free(session->profiles[i]);
        profile_free(session->previous[i]);
    }
    script_labels_free(session->script_labels);
    resolver_free(session->resolver);
    table_free(session->warnings);
    table_free(session->remarks);
    close(session->stop_bell);
    free(session);
}

void session_stop(struct session *session)
{
    session->is_stopping = true;
    eventfd_write(session->stop_bell, 1);
}

void session_follow(struct session *session, pid_t pid)
{
    session->totals.processes += pid != session->last_followed;
    session->last_followed = pid;
    for (struct stage *stage = session->sources; stage; stage = stage->next)
        if (stage->source->follow)
            stage->source->follow(stage->self, pid);
}

/* `error` is for PROFILE_LAST. */
static void hand_over(struct session *session, enum profile_moment moment, bool is_interim,
                      struct error *error)
{
    session->is_interim = is_interim;
    prepare_stages(session);
    for (struct stage *stage = session->sources; stage; stage = stage->next)
        if (stage->source->flush)
            stage->source->flush(stage->self);
    session->is_interim = false;
    if (moment == PROFILE_LAST || (moment == PROFILE_OF_PERIOD && session->totals.weight))
        script_labels_warn_of_missing(session->script_labels);
    uint64_t began_ns = session->period_began_ns, end_ns = moment == PROFILE_LAST
                                                               ? session->totals.ended_ns
                                                           : session->cut_ns ? session->cut_ns
                                                                             : clock_now();
    session->cut_ns = 0;
    for (struct profile **profile = session->profiles; *profile; profile++)
        profile_header(*profile)->duration_ns = end_ns > began_ns ? end_ns - began_ns : 0;
    session->flush_due_ns = clock_now() + FLUSH_INTERVAL;
    for (struct stage *stage = session->sinks; stage; stage = stage->next) {
        struct error failure;
        if (!stage->sink->take_profile || stage->sink->take_profile(stage->self, moment, &failure))
            continue;
        if (error && !session->has_failed)
            *error = failure;
        else
            session_warn(session, "%s", failure.text);
        session->has_failed = error != NULL;
    }
}

void session_flush(struct session *session)
{
    hand_over(session, PROFILE_SO_FAR, false, NULL);
}

static bool is_live(struct session *session)
{
    for (struct stage *stage = session->sources; stage; stage = stage->next)
        if (stage->source->is_live && stage->source->is_live(stage->self))
            return !session->is_stopping && samples_left(session);
    return false;
}

static uint64_t earlier(uint64_t time, uint64_t other_or_zero)
{
    return other_or_zero && other_or_zero < time ? other_or_zero : time;
}

/* Sinks come first, then the sources in the order of adding. One may add another meanwhile. */
static void poll_stages(struct session *session, uint64_t until_ns)
{
    struct stage *const lists[] = {session->sources, session->sinks};
    size_t count = 0;
    for (size_t i = 0; i < 2; i++)
        for (struct stage *stage = lists[i]; stage; stage = stage->next)
            count++;
    struct stage *stages[count + 1];
    struct pollfd watched[count + 1];
    watched[count] = (struct pollfd){.fd = session->stop_bell, .events = POLLIN};
    for (size_t i = 0, place = count; i < 2; i++) {
        for (struct stage *stage = lists[i]; stage; stage = stage->next) {
            stages[--place] = stage;
            watched[place] = (struct pollfd){.fd = stage->self->fd, .events = POLLIN};
            until_ns = earlier(until_ns, stage->self->due_ns);
        }
    }
    uint64_t now = clock_now();
    struct timespec wait = clock_timespec(until_ns > now ? until_ns - now : 0);
    ppoll(watched, count + 1, &wait, NULL);
    now = clock_now();
    for (size_t i = 0; i < count; i++) {
        const struct stage *stage = stages[i];
        if (watched[i].revents || (stage->self->due_ns && stage->self->due_ns <= now))
            (stage->source ? stage->source->poll : stage->sink->poll)(stage->self);
    }
}

bool session_run(struct session *session, struct error *error)
{
    const struct options *options = &session->options;
    uint64_t now = session->period_began_ns = session->totals.began_ns = clock_now();
    uint64_t end_ns = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
    uint64_t period_end_ns = options->every_ns ? now + options->every_ns : UINT64_MAX;
    for (struct profile **profile = session->profiles; *profile; profile++)
        profile_header(*profile)->start_ns = clock_read(CLOCK_REALTIME);
    session->flush_due_ns = now + FLUSH_INTERVAL;
    for (; now < end_ns && is_live(session); now = clock_now()) {
        if (now >= period_end_ns) {
            hand_over(session, PROFILE_OF_PERIOD, true, NULL);
            begin_period(session);
            period_end_ns += ((now - period_end_ns) / options->every_ns + 1) * options->every_ns;
        } else if (now >= session->flush_due_ns) {
            hand_over(session, PROFILE_SO_FAR, true, NULL);
        }
        poll_stages(session, earlier(earlier(now + LONGEST_WAIT, end_ns), period_end_ns));
    }
    session->totals.ended_ns = now;
    close_sources(session);
    hand_over(session, PROFILE_LAST, false, error);
    session->is_over = true;
    return !session->has_failed;
}
