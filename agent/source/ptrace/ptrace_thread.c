#include "agent/source/ptrace/ptrace_thread.h"

#include "agent/os/proc.h"
#include "agent/os/trace.h"
#include "agent/session/samples.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    GIVING_WAY_TOLERATED = 50 /* one in so many stops */
};

static uint64_t within_period(struct sampler *sampler)
{
    return (uint64_t)(erand48(sampler->random) * (double)sampler->period_ns);
}

void sampler_start(struct sampler *sampler, struct session *session)
{
    uint32_t frequency = session->options.settings.frequency;
    *sampler = (struct sampler){
        .session = session,
        .period_ns = SECOND / (frequency ? frequency : 1),
        .slot_ns = clock_now(),
    };
    memcpy(sampler->random, &sampler->slot_ns, sizeof sampler->random);
}

uint64_t sampler_next_tick(struct sampler *sampler)
{
    uint64_t now = clock_now();
    sampler->slot_ns += sampler->period_ns;
    if (sampler->slot_ns + sampler->period_ns < now)
        sampler->slot_ns = now;
    return sampler->slot_ns + within_period(sampler);
}

void sampler_meet(struct sampler *sampler, struct thread *thread, bool is_new)
{
    struct account *account = thread->data;
    struct thread_times times = {0};
    if (account->is_met)
        return;
    if (!is_new)
        thread_times(thread, &times);
    *account = (struct account){.is_met = true,
                                .running_ns = times.running_ns,
                                .owed_ns = -(int64_t)within_period(sampler) - 1};
}

static uint64_t samples_owed(const struct sampler *sampler, const struct account *account)
{
    return account->owed_ns < 0 ? 0 : 1 + (uint64_t)account->owed_ns / sampler->period_ns;
}

/* A thread that has been woken counts as running while it waits for a CPU, but the call it wakes
 * from is not where its CPU time goes. One that has not slept was only preempted there. */
static bool was_waking(struct thread *thread, const struct stop_report *report)
{
    struct account *account = thread->data;
    struct proc_status status;
    if (report->call < 0 || !report->was_queued || !proc_status(thread->tid, &status))
        return false;
    bool has_slept = status.sleeps > account->sleeps;
    account->sleeps = status.sleeps;
    return has_slept;
}

/* Reading its own CPU time is where a thread on a busy CPU learns that its turn is over. So it
 * waits there for the next, far more often than it runs there. */
static bool has_given_way(const struct stop_report *report)
{
    return report->was_queued && (report->call == SYS_clock_gettime ||
                                  report->call == SYS_getrusage || report->call == SYS_times);
}

static void take_sample(struct sampler *sampler, struct process *process, struct thread *thread,
                        const struct thread_state *state)
{
    static union sample_buffer buffer;
    struct sample *sample = &buffer.sample;
    struct account *account = thread->data;
    struct stop_report report;
    struct error error;
    enum stop_outcome outcome = stop_and_walk(process, thread, state->cpu, sample, &report, &error);
    if (outcome == STOP_REFUSED)
        session_warn(sampler->session, "%s", error.text);
    if (outcome != STOP_DONE)
        return;
    sampler->stops++;
    sampler->paused_ns += report.pause_ns;
    account->sleeps++;
    /* A first long pause counts already. */
    if (!account->back_off.last_cost_ns)
        account->back_off.last_cost_ns = report.pause_ns;
    back_off_note(&account->back_off, report.pause_ns, clock_now(), sampler->period_ns);
    if (was_waking(thread, &report))
        return;
    sampler->given_way += has_given_way(&report);
    sample->time_ns = clock_now();
    sample->weight = samples_owed(sampler, account);
    sample->count = 1;
    sample->cpu = state->cpu;
    sample->flags |= report.call >= 0 ? SAMPLE_IN_SYSCALL : 0;
    const struct options *options = &sampler->session->options;
    if (options->settings.thread_names || thread->tid == thread->pid)
        memcpy(sample->thread, state->name, sizeof sample->thread);
    account->owed_ns -= (int64_t)(sample->weight * sampler->period_ns);
    samples_add(sampler->session, process->program, sample);
}

bool sampler_visit(struct sampler *sampler, struct process *process, struct thread *thread)
{
    struct account *account = thread->data;
    uint32_t wanted = sampler->session->options.tid;
    struct thread_times times;
    struct thread_state state;
    if ((wanted && wanted != (uint32_t)thread->tid) || !thread_times(thread, &times))
        return false;
    /* It goes back if another thread has called exec and taken this one's id. */
    uint64_t used_ns =
        times.running_ns > account->running_ns ? times.running_ns - account->running_ns : 0;
    account->running_ns = times.running_ns;
    account->owed_ns += (int64_t)used_ns;
    sampler->running_ns += used_ns;
    if (account->owed_ns < 0 || !thread_state(thread, &state) || state.state != 'R')
        return false;
    if (clock_now() >= account->back_off.quiet_until_ns)
        take_sample(sampler, process, thread, &state);
    return true;
}

void sampler_part(struct thread *thread, void *context)
{
    struct sampler *sampler = context;
    sampler->session->totals.lost += samples_owed(sampler, thread->data);
}

void sampler_remark(const struct sampler *sampler)
{
    if (!sampler->stops)
        return;
    if (trace_disturbance())
        session_remark(sampler->session, "%s", trace_disturbance());
    double paused = (double)sampler->paused_ns;
    session_remark(sampler->session,
                   "ptrace stopped running threads for %.2f%% of their time (%" PRIu64
                   " stops of %.0f us on average)",
                   100 * paused / (paused + (double)sampler->running_ns), sampler->stops,
                   paused / (double)sampler->stops / MICROSECOND);
    if (sampler->given_way * GIVING_WAY_TOLERATED > sampler->stops)
        session_remark(sampler->session,
                       "%.0f%% of the stops found a thread waiting for a busy CPU in a call that "
                       "reads the clock, whose share is therefore too high",
                       100 * (double)sampler->given_way / (double)sampler->stops);
}
