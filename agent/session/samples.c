#include "agent/session/samples.h"

#include "agent/observe/stack.h"
#include "agent/session/naming.h"
#include "agent/session/sample_labels.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

/* Where weights are samples, --max counts as the output does: a timer that overran gives several.
 */
uint64_t samples_left(const struct session *session)
{
    const struct totals *totals = &session->totals;
    uint64_t most = session->options.max_samples;
    uint64_t taken = weight_is_time(session->profile) ? totals->observations
                                                      : totals->weight + totals->unsampled_shown;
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
    if (weight_is_time(session->profile))
        sample->weight =
            sample->weight * (SECOND / MICROSECOND) / session->options.settings.frequency;
    else if (sample->weight > left)
        sample->weight = left;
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
    if (!samples_are_selected(options, program, sample)) {
        session->totals.filtered += sample->weight;
        return;
    }
    if (options->mode->shows_state)
        stack_add_root(sample, stack_marker(program, states[sample->kind]));
    naming_add(session->naming, program, sample);
    totals_add(&session->totals, sample, options->settings.frequency);
    totals_add(&session->period_totals, sample, options->settings.frequency);
    profile_header(session->profile)->observations =
        weight_is_time(session->profile) ? session->period_totals.observations
                                         : totals_effective_observations(&session->period_totals);
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_sample)
            stage->sink->take_sample(stage->self, program, sample);
}

void samples_note_repeat(struct session *session, uint64_t weight, uint64_t earlier_weight)
{
    session->totals.squares += 2 * (double)weight * (double)earlier_weight;
    session->period_totals.squares += 2 * (double)weight * (double)earlier_weight;
}

/* A selection cannot tell whether the time is wanted, so then it only widens the margins. */
void samples_add_unsampled(struct session *session, pid_t pid, const char *name,
                           enum unsampled_cause cause, uint64_t weight)
{
    const struct options *options = &session->options;
    uint64_t left = samples_left(session);
    weight = weight < left ? weight : left;
    session->totals.unsampled[cause] += weight;
    if (!weight || options->tid || options->cpu >= 0 || options->where.count || !options->user) {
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
    naming_add(session->naming, program, &buffer.sample);
    session->totals.unsampled_shown += weight;
    program_free(program);
}

void samples_add_call(struct session *session, struct program *program, const struct call *call)
{
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_call)
            stage->sink->take_call(stage->self, program, call);
}
