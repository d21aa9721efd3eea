#include "agent/session/session.h"

#include "agent/session/destination.h"
#include "agent/session/stack.h"
#include "agent/session/stacks.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define WRITE_INTERVAL (10 * SECOND)
#define LONGEST_WAIT SECOND

enum {
    MAX_WARNINGS = 100
};

struct session {
    struct options options;
    struct destination destination;
    struct resolver *resolver;
    struct stacks *stacks;
    struct profile *profile, *previous; /* of this period, and of the last */
    struct totals totals, period_totals;

    struct source **sources;
    size_t source_count, source_capacity;
    volatile sig_atomic_t is_stopping;
    bool is_closing, is_interim;
    int stop_bell;

    uint64_t period_began_ns, write_due_ns;
    uint64_t written; /* the total weight at the last write plus one; 0 if there is no file yet */
    pid_t last_followed;

    void (*warn)(const char *text);
    struct table *warnings, *remarks;
};

static void begin_profile(struct session *session)
{
    static const enum profile_unit units[] = {[MODE_CPU] = PROFILE_CPU_SAMPLES,
                                              [MODE_OFFCPU] = PROFILE_OFFCPU_MICROSECONDS,
                                              [MODE_WALL] = PROFILE_WALL_MICROSECONDS};
    const struct format *format = session->destination.request.format;
    session->profile = profile_new();
    session->period_began_ns = clock_now();
    session->written = 0;
    session->period_totals = (struct totals){0};
    *profile_header(session->profile) = (struct profile_header){
        .unit = units[session->options.mode],
        .frequency = session->options.settings.frequency,
        .start_ns = clock_read(CLOCK_REALTIME),
        .keep_order = format && format_shows_order(format),
    };
}

struct session *session_new(const struct options *options, pid_t pid, bool writes,
                            void (*warn)(const char *text), struct error *error)
{
    struct destination destination = {0};
    if (writes &&
        !destination_open(&destination, options, pid, clock_read(CLOCK_REALTIME), error)) {
        destination_release(&destination);
        return NULL;
    }
    struct session *session = alloc_zeroed(1, sizeof *session);
    bool labelled = !writes || destination_shows_labels(&destination);
    session->options = *options;
    session->options.settings.thread_names = labelled || options->by & BY_THREAD;
    session->destination = destination;
    session->resolver = resolver_new();
    session->stacks = stacks_new(&session->options, labelled);
    session->stop_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    session->warn = warn;
    session->warnings = table_new(0);
    session->remarks = table_new(0);
    begin_profile(session);
    return session;
}

static void prepare_sources(struct session *session)
{
    for (size_t i = 0; i < session->source_count && !session->is_closing; i++)
        if (session->sources[i]->prepare)
            session->sources[i]->prepare(session->sources[i], session);
}

static void close_sources(struct session *session)
{
    prepare_sources(session);
    session->is_closing = true;
    while (session->source_count) {
        struct source *source = session->sources[--session->source_count];
        source->close(source, session);
    }
}

void session_free(struct session *session)
{
    session->destination.is_stream = true; /* a session that never ran writes nothing */
    close_sources(session);
    destination_release(&session->destination);
    stacks_free(session->stacks);
    resolver_free(session->resolver);
    profile_free(session->profile);
    profile_free(session->previous);
    table_free(session->warnings);
    table_free(session->remarks);
    close(session->stop_bell);
    free(session->sources);
    free(session);
}

void session_add_source(struct session *session, struct source *source)
{
    session->sources = alloc_grow(session->sources, &session->source_capacity,
                                  session->source_count + 1, sizeof(void *));
    session->sources[session->source_count++] = source;
}

void session_stop(struct session *session)
{
    session->is_stopping = true;
    eventfd_write(session->stop_bell, 1);
}

/* In cpu mode --max counts as the output does: a timer that overran gives several samples. */
static uint64_t samples_left(const struct session *session)
{
    uint64_t most = session->options.max_samples;
    uint64_t taken = session->options.mode == MODE_CPU
                         ? session->totals.weight + session->totals.unsampled_shown
                         : session->totals.observations;
    return !most ? UINT64_MAX : taken < most ? most - taken : 0;
}

void session_add_sum(struct session *session, struct program *program, const struct sample *given,
                     uint64_t observations)
{
    static union sample_buffer buffer;
    struct sample *sample = &buffer.sample;
    uint64_t left = samples_left(session);
    memcpy(sample, given, sizeof *given + given->depth * sizeof *given->frames);
    for (size_t i = 0; i < session->source_count && sample->weight; i++)
        if (session->sources[i]->amend)
            session->sources[i]->amend(session->sources[i], session, program, sample);
    if (!sample->weight)
        return;
    if (!stacks_wanted(session->stacks, program, sample)) {
        session->totals.filtered += sample->weight;
        return;
    }
    if (session->options.mode == MODE_CPU && sample->weight > left)
        sample->weight = left;
    stacks_add(session->stacks, session->profile, program, sample);
    totals_add(&session->totals, sample, observations, session->options.settings.frequency);
    totals_add(&session->period_totals, sample, observations, session->options.settings.frequency);
    profile_header(session->profile)->observations =
        session->options.mode == MODE_CPU ? totals_effective_observations(&session->period_totals)
                                          : session->period_totals.observations;
}

void session_add(struct session *session, struct program *program, const struct sample *sample)
{
    if (!samples_left(session))
        return;
    session->totals.observed += sample->weight;
    for (size_t i = 0; i < session->source_count; i++)
        if (session->sources[i]->observe)
            session->sources[i]->observe(session->sources[i], session, program, sample);
    session_add_sum(session, program, sample, 1);
}

void session_note_repeat(struct session *session, uint64_t weight, uint64_t earlier_weight)
{
    session->totals.squares += 2 * (double)weight * (double)earlier_weight;
    session->period_totals.squares += 2 * (double)weight * (double)earlier_weight;
}

/* A filter cannot tell whether the time is wanted, so then it only widens the margins. */
void session_add_unsampled(struct session *session, pid_t pid, const char *name,
                           enum unsampled_cause cause, uint64_t weight)
{
    const struct options *options = &session->options;
    uint64_t left = samples_left(session);
    weight = weight < left ? weight : left;
    session->totals.unsampled[cause] += weight;
    if (!weight || options->tid || options->cpu >= 0 || options->service || !options->user) {
        profile_header(session->profile)->unsampled_hidden += weight;
        return;
    }
    static union sample_buffer buffer;
    struct program *program = program_new(
        session->resolver, &(struct program_identity){.pid = pid, .name = name, .directory = "/"});
    buffer.sample = (struct sample){.time_ns = clock_now(), .weight = weight};
    stack_add_root(&buffer.sample, stack_marker(program, PROFILE_NOT_SAMPLED));
    if (cause == UNSAMPLED_CHILDREN)
        stack_add_root(&buffer.sample, stack_marker(program, "[child processes]"));
    stacks_add(session->stacks, session->profile, program, &buffer.sample);
    session->totals.unsampled_shown += weight;
    program_free(program);
}

void session_follow(struct session *session, pid_t pid)
{
    session->totals.processes += pid != session->last_followed;
    session->last_followed = pid;
    for (size_t i = 0; i < session->source_count; i++)
        if (session->sources[i]->follow)
            session->sources[i]->follow(session->sources[i], session, pid);
}

void session_add_call(struct session *session, struct program *program, const struct call *call)
{
    for (size_t i = 0; i < session->source_count; i++)
        if (session->sources[i]->take_call)
            session->sources[i]->take_call(session->sources[i], session, program, call);
}

static void gather(struct session *session, bool is_interim)
{
    session->is_interim = is_interim;
    prepare_sources(session);
    for (size_t i = session->source_count; i-- > 0;)
        if (session->sources[i]->flush)
            session->sources[i]->flush(session->sources[i], session);
    session->is_interim = false;
    profile_header(session->profile)->duration_ns = clock_now() - session->period_began_ns;
}

/* A file that is up to date is left alone: its reader may have moved it by now. */
static bool write_out(struct session *session, bool is_final, struct error *error)
{
    uint64_t state = session->totals.weight + session->totals.unsampled_shown +
                     profile_header(session->profile)->keeps_step + 1;
    session->write_due_ns = clock_now() + WRITE_INTERVAL;
    if (state == session->written && !session->destination.is_stream)
        return true;
    const char *advice = totals_coarse_advice(&session->period_totals);
    if (advice)
        profile_comment(session->profile, advice);
    bool is_written = destination_write(&session->destination, session->profile, is_final, error);
    profile_clear_comments(session->profile);
    session->written = is_written ? state : 0;
    return is_written;
}

static void flush(struct session *session, bool is_interim)
{
    struct error error;
    gather(session, is_interim);
    if (!write_out(session, false, &error))
        session_warn(session, "%s", error.text);
}

void session_flush(struct session *session)
{
    flush(session, false);
}

bool session_is_interim(const struct session *session)
{
    return session->is_interim;
}

static struct profile *replace_profile(struct session *session)
{
    struct profile *profile = session->profile;
    stacks_forget(session->stacks);
    begin_profile(session);
    return profile;
}

struct profile *session_take_profile(struct session *session)
{
    gather(session, true);
    return replace_profile(session);
}

static bool end_period(struct session *session, struct error *error)
{
    gather(session, true);
    if (session->destination.push)
        push_profile(session->destination.push, session->profile);
    return write_out(session, true, error);
}

static void next_period(struct session *session)
{
    struct error error;
    if (!end_period(session, &error))
        session_warn(session, "%s", error.text);
    profile_free(session->previous);
    session->previous = replace_profile(session);
    destination_begin(&session->destination, profile_header(session->profile)->start_ns);
}

static bool is_live(struct session *session)
{
    for (size_t i = 0; i < session->source_count; i++)
        if (session->sources[i]->is_live && session->sources[i]->is_live(session->sources[i]))
            return !session->is_stopping && samples_left(session);
    return false;
}

static uint64_t earlier(uint64_t time, uint64_t other_or_zero)
{
    return other_or_zero && other_or_zero < time ? other_or_zero : time;
}

static void poll_sources(struct session *session, uint64_t until_ns)
{
    size_t count = session->source_count;
    struct pollfd *watched = alloc_zeroed(count + 1, sizeof *watched);
    for (size_t i = 0; i < count; i++) {
        watched[i] = (struct pollfd){.fd = session->sources[i]->fd, .events = POLLIN};
        until_ns = earlier(until_ns, session->sources[i]->due_ns);
    }
    watched[count] = (struct pollfd){.fd = session->stop_bell, .events = POLLIN};
    uint64_t now = clock_now();
    struct timespec wait = clock_timespec(until_ns > now ? until_ns - now : 0);
    ppoll(watched, count + 1, &wait, NULL);
    now = clock_now();
    for (size_t i = 0; i < count; i++) {
        struct source *source = session->sources[i];
        if (watched[i].revents || (source->due_ns && source->due_ns <= now))
            source->poll(source, session);
    }
    free(watched);
}

static void finish_pushing(struct session *session)
{
    struct error report;
    if (!session->destination.push)
        return;
    if (push_finish(session->destination.push, &report))
        session_remark(session, "%s", report.text);
    else
        session_warn(session, "%s", report.text);
    session->destination.push = NULL;
}

bool session_run(struct session *session, struct error *error)
{
    const struct options *options = &session->options;
    uint64_t now = session->period_began_ns = clock_now();
    session->totals.began_ns = now;
    uint64_t end_ns = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
    uint64_t period_end_ns = options->every_ns ? now + options->every_ns : UINT64_MAX;
    session->write_due_ns = now + WRITE_INTERVAL;
    for (; now < end_ns && is_live(session); now = clock_now()) {
        if (now >= period_end_ns) {
            next_period(session);
            period_end_ns += ((now - period_end_ns) / options->every_ns + 1) * options->every_ns;
        } else if (now >= session->write_due_ns) {
            flush(session, true);
        }
        while (session->destination.push && push_next_warning(session->destination.push, error))
            session_warn(session, "%s", error->text);
        poll_sources(session, earlier(earlier(now + LONGEST_WAIT, end_ns), period_end_ns));
    }
    session->totals.ended_ns = now;
    close_sources(session);
    bool is_written = end_period(session, error);
    finish_pushing(session);
    return is_written;
}

/* Returns the text if it is new. */
__attribute__((format(printf, 2, 0))) static const char *note(struct table *table,
                                                              const char *format, va_list arguments)
{
    char raw[2048];
    vsnprintf(raw, sizeof raw, format, arguments);
    char *text = text_printable(raw, strlen(raw));
    bool is_new = false;
    uint32_t number =
        table_count(table) < MAX_WARNINGS ? table_add(table, text, strlen(text), &is_new) : 0;
    free(text);
    return is_new ? table_key(table, number, NULL) : NULL;
}

void session_warn(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = note(session->warnings, format, arguments);
    va_end(arguments);
    if (text)
        session->warn(text);
}

void session_remark(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(session->remarks, format, arguments);
    va_end(arguments);
}

const char *session_remark_at(const struct session *session, uint32_t index)
{
    return index < table_count(session->remarks) ? table_key(session->remarks, index, NULL) : NULL;
}

const struct options *session_options(const struct session *session)
{
    return &session->options;
}

struct resolver *session_resolver(const struct session *session)
{
    return session->resolver;
}

struct totals *session_totals(struct session *session)
{
    return &session->totals;
}

struct profile *session_profile(const struct session *session)
{
    return session->profile;
}

const struct profile *session_previous_profile(const struct session *session)
{
    return session->previous;
}

const char *session_path(const struct session *session)
{
    return session->destination.path;
}
