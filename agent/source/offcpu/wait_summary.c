#include "agent/source/offcpu/thread_waits.h"

#include "agent/session/polling.h"
#include "collapse/model/weight.h"
#include "preload/wire/clock.h"

#include <inttypes.h>

static struct weight_text time_text(struct session *session, uint64_t microseconds)
{
    return weight_rounded(session->profiles[0], microseconds);
}

static void remark_states(struct session *session)
{
    uint64_t total = session->totals.weight;
    uint64_t blocked = session->totals.of_kind[SAMPLE_BLOCKED];
    uint64_t ready = session->totals.of_kind[SAMPLE_READY], running = total - blocked - ready;
    if (!total)
        return;
    double percent = 100 / (double)total;
    session_remark(session,
                   "running %s (%.1f%%), blocked %s (%.1f%%), waiting for a CPU %s (%.1f%%)",
                   time_text(session, running).text, percent * (double)running,
                   time_text(session, blocked).text, percent * (double)blocked,
                   time_text(session, ready).text, percent * (double)ready);
}

static void remark_method(struct session *session, const struct waits_shared *shared)
{
    if (shared->saw_goroutines)
        session_remark(session, "goroutine times are estimates from polls; --min and --distr do "
                                "not apply to them");
    else if (!shared->estimated_threads && shared->recorded_threads)
        session_remark(session,
                       "%" PRIu64 " blocks timed by the kernel; their stacks come from polls",
                       shared->session->totals.block_lengths.count);
    if (shared->estimated_threads && shared->recorded_threads)
        session_remark(
            session, "the figures for %" PRIu64 " of %" PRIu64 " threads are estimates: %s",
            shared->estimated_threads, shared->estimated_threads + shared->recorded_threads,
            perf_refusal(shared->refusal));
    else if (shared->estimated_threads)
        session_remark(session, "these figures are estimates: %s", perf_refusal(shared->refusal));
    if (shared->estimated_threads &&
        (shared->options->distribution || shared->too_short_ns >= shared->interval_ns))
        session_remark(session, "estimated block lengths are good to about %s; a higher -F helps",
                       time_text(session, shared->interval_ns / MICROSECOND).text);
}

/* Says nothing of less than a hundredth of the profile. */
static void remark_time(struct session *session, uint64_t time_ns, const char *what)
{
    uint64_t microseconds = time_ns / MICROSECOND;
    if (microseconds > session->totals.weight / 100)
        session_remark(session, "%s %s", time_text(session, microseconds).text, what);
}

void wait_summary_remark(struct session *session, const struct waits_shared *shared)
{
    if (shared->options->mode->shows_state)
        remark_states(session);
    remark_method(session, shared);
    polling_remark_lateness(session, shared->polls, shared->lateness_ns, "blocks");
    if (!(shared->options->mode->counts & MODE_COUNTS_CPU))
        remark_time(session, shared->preempted_ns,
                    "that threads spent preempted is left out: --mode wall shows it");
    remark_time(session, shared->too_short_ns, "in blocks shorter than --min is left out");
    remark_time(session, shared->unsampled_ns,
                "is [not sampled]: no poll found those threads asleep; a higher -F helps");
    remark_time(session, shared->unrecorded_ns,
                "of switches overflowed their buffer and is estimated; a higher -F helps");
}
