#include "agent/session/samples.h"

#include "agent/observe/stack.h"
#include "agent/session/naming.h"
#include "agent/session/pattern_limit.h"
#include "agent/session/sample_labels.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <math.h>
#include <stdlib.h>

/* Where weights are samples, --max counts as the output does: a timer that overran gives several.
 */
uint64_t samples_left(const struct session *session)
{
    const struct totals *totals = &session->totals;
    uint64_t most = session->options.max_samples;
    enum unit unit = session->options.mode->unit;
    uint64_t taken = unit == UNIT_BYTES     ? session->allocations.observations
                     : unit == UNIT_SAMPLES ? totals->weight + totals->unsampled_shown
                                            : totals->observations;
    return !most ? UINT64_MAX : taken < most ? most - taken : 0;
}

bool samples_are_selected(const struct options *options, const struct program *program,
                          const struct sample *sample)
{
    struct sample_labels room;
    return (!options->tid || options->tid == sample->tid) &&
           (options->cpu < 0 || (uint32_t)options->cpu == sample->cpu) &&
           (!options->where.count ||
            labels_satisfy(sample_labels_of(&room, program, sample), &options->where));
}

/* Leaves its weight in the profile's unit. */
static void filter_cpu_sample(struct session *session, struct program *program,
                              struct sample *sample)
{
    uint64_t left = samples_left(session);
    if (!left) {
        sample->weight = 0;
        return;
    }
    session->totals.observed += sample->weight;
    for (struct stage *stage = session->filters; stage; stage = stage->next)
        stage->filter(stage->self, program, sample);
    if (weight_is_time(session->profiles[0]))
        sample->weight =
            sample->weight * (SECOND / MICROSECOND) / session->options.settings.frequency;
    else if (sample->weight > left)
        sample->weight = left;
}

static void tell_sinks(struct session *session, struct program *program,
                       const struct sample *sample)
{
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_sample)
            stage->sink->take_sample(stage->self, program, sample);
}

/* The sample comes with its object's size, and stands for all that had its chance to be taken. */
static void add_allocation(struct session *session, struct program *program, struct sample *sample)
{
    double size = (double)sample->weight, interval = (double)sample->count;
    double objects = -1 / expm1(-size / interval);
    sample->count = 1;
    sample->weight = (uint64_t)(size * objects + 0.5);
    if (!samples_are_selected(&session->options, program, sample)) {
        session->allocations.filtered += sample->weight;
        return;
    }
    if (!samples_left(session))
        return;
    totals_add(&session->allocations, sample, 0);
    session->allocations.intervals += (double)sample->weight * interval;
    session->object_fraction = modf(session->object_fraction + objects, &objects);
    sample->count = (uint64_t)objects;
    for (size_t i = 0; session->profiles[i]; i++)
        if (profile_header(session->profiles[i])->mode->counts == MODE_COUNTS_ALLOCATIONS)
            naming_add(session->namings[i], program, sample);
    tell_sinks(session, program, sample);
}

void samples_add(struct session *session, struct program *program, struct sample *sample)
{
    static const char *const states[SAMPLE_KINDS] = {[SAMPLE_CPU] = "[running]",
                                                     [SAMPLE_BLOCKED] = "[blocked]",
                                                     [SAMPLE_READY] = "[waiting for a CPU]"};
    const struct options *options = &session->options;
    if (sample->kind == SAMPLE_CPU)
        filter_cpu_sample(session, program, sample);
    if (!sample->weight)
        return;
    pattern_limit_apply(session, program, sample);
    if (sample->kind == SAMPLE_ALLOCATED) {
        add_allocation(session, program, sample);
        return;
    }
    if (sample->kind == SAMPLE_SUSPENDED && options->settings.time_work) {
        tell_sinks(session, program, sample);
        return;
    }
    if (!samples_are_selected(options, program, sample)) {
        session->totals.filtered += sample->weight;
        return;
    }
    if (options->mode->shows_state)
        stack_add_root(sample, stack_marker(program, states[sample->kind]));
    naming_add(session->namings[0], program, sample);
    totals_add(&session->totals, sample, options->settings.frequency);
    totals_add(&session->period_totals, sample, options->settings.frequency);
    profile_header(session->profiles[0])->observations =
        weight_is_time(session->profiles[0]) && sample->kind != SAMPLE_SUSPENDED
            ? session->period_totals.observations
            : totals_effective_observations(&session->period_totals);
    tell_sinks(session, program, sample);
}

void samples_note_repeat(struct session *session, uint64_t weight, uint64_t earlier_weight)
{
    session->totals.squares += 2 * (double)weight * (double)earlier_weight;
    session->period_totals.squares += 2 * (double)weight * (double)earlier_weight;
}

/* A selection cannot tell whether the time is wanted, so then it only widens the margins. */
void samples_add_unsampled(struct session *session, pid_t pid, const char *name,
                           enum unsampled_cause cause, uint64_t weight, struct time_range when)
{
    const struct options *options = &session->options;
    uint64_t left = samples_left(session);
    weight = weight < left ? weight : left;
    session->totals.unsampled[cause] += weight;
    if (!weight || options->tid || options->cpu >= 0 || options->where.count || !options->user) {
        profile_header(session->profiles[0])->unsampled_hidden += weight;
        return;
    }
    static union sample_buffer buffer;
    struct program *program = program_new(
        session->resolver, &(struct program_identity){.pid = pid, .name = name, .directory = "/"});
    buffer.sample = (struct sample){
        .time_ns = when.to_ns, .span_ns = when.to_ns - when.from_ns, .weight = weight};
    stack_add_root(&buffer.sample, stack_marker(program, PROFILE_NOT_SAMPLED));
    if (cause == UNSAMPLED_CHILDREN)
        stack_add_root(&buffer.sample, stack_marker(program, "[child processes]"));
    if (cause == UNSAMPLED_IO_URING)
        stack_add_root(&buffer.sample, stack_marker(program, "[io_uring]"));
    naming_add(session->namings[0], program, &buffer.sample);
    session->totals.unsampled_shown += weight;
    program_free(program);
}

void samples_add_call(struct session *session, struct program *program, const struct call *call)
{
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_call)
            stage->sink->take_call(stage->self, program, call);
}

void samples_add_heap(struct session *session, struct program *program,
                      const struct heap_record *record, bool may_read)
{
    session->has_seen_vm |= record->global != 0;
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_heap)
            stage->sink->take_heap(stage->self, program, record, may_read);
}

void samples_add_jit(struct session *session, struct program *program,
                     const struct jit_record *record)
{
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_jit)
            stage->sink->take_jit(stage->self, program, record);
}

bool samples_add_stall(struct session *session, const struct stall *stall,
                       const struct profile *frames, bool is_news)
{
    const struct options *options = &session->options;
    if ((options->tid &&
         options->tid != strtoul(labels_value(stall->labels, LABEL_TID), NULL, 10)) ||
        !labels_satisfy(stall->labels, &options->where))
        return false;
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_stall)
            stage->sink->take_stall(stage->self, stall, frames, is_news);
    return true;
}
