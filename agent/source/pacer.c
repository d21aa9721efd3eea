#include "agent/source/pacer.h"

#include "agent/source/event_pair.h"
#include "agent/source/perf.h"
#include "agent/target/proc.h"
#include "collapse/base/alloc.h"
#include "preload/wire/rate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread's events are drawn anew after each round: so many periods of its CPU time, and no less
 * than this. An unlucky draw can then spoil few samples. */
#define SHORTEST_ROUND (50 * MILLISECOND)
/* They end by themselves, so that a suspended agent does not go on interrupting the target. */
#define SHORTEST_LEASE (3 * SECOND)
#define SWEEP_PERIOD SECOND

enum {
    PERIODS_PER_ROUND = 64,
    ROUNDS_PER_LEASE = 4,
    DESCRIPTORS_PER_THREAD = 4, /* two, and as many left for all else */
};

struct paced {
    pid_t tid, pid;
    uint64_t image;   /* its serial: exec removes an event */
    uint64_t used_ns; /* in this round */
    struct event_pair pair;
    bool was_seen;
};

struct pacer {
    struct source source;
    uint64_t period_ns, round_ns, lease_ns;
    /* An idle event of our own. While it is open the kernel keeps its scheduler hooks on; turning
     * them on takes milliseconds. */
    int keeper;
    struct paced *threads; /* by tid */
    size_t count, capacity, most;
    unsigned short random[3];
};

int pacer_trial_event(uint64_t period_ns)
{
    return event_pair_open_one(0, period_ns);
}

/* A warning where the rate suffers too. Else step_watch.c warns if it matters. */
static void explain(struct session *session, const char *who, const char *cause)
{
    if (session_options(session)->settings.frequency > rate_of_tick())
        session_warn(session, "%s at the kernel's tick, about %u Hz, with right totals: %s", who,
                     rate_of_tick(), cause);
    else
        session_remark(session, "%s only at the kernel's tick: %s", who, cause);
}

static const char *cause_of(int refusal)
{
    return refusal == EMFILE   ? "luasamp is out of descriptors; raise `ulimit -n`"
           : refusal == EINVAL ? "this kernel lacks the perf events needed (Linux 5.13)"
                               : perf_refusal(refusal);
}

static void explain_for_some(struct session *session, int refusal)
{
    explain(session, "some threads are sampled",
            refusal == EACCES || refusal == EPERM
                ? "their process refuses perf events (it has changed its user, or is not dumpable)"
                : cause_of(refusal));
}

/* Ids come from the target, which must not have us signal a thread that it could not. */
static bool is_within_reach(const struct image_identity *identity, pid_t tid)
{
    struct proc_status status;
    return proc_status(tid, &status) && status.process == identity->pid &&
           (!identity->uid || identity->uid == status.uid || identity->uid == status.effective_uid);
}

/* False if the thread is gone. Each event that is replaced has run for half of its period in vain,
 * on average, so the next pair makes up for one sample. */
static bool renew(struct pacer *pacer, struct session *session, const struct image *image,
                  struct paced *thread)
{
    uint64_t round_ns = thread->used_ns > pacer->round_ns ? thread->used_ns : pacer->round_ns;
    double rate = (double)SECOND / (double)pacer->period_ns + (double)SECOND / (double)round_ns;
    thread->pid = image_identity(image)->pid;
    thread->image = image_serial(image);
    thread->used_ns = 0;
    if (!is_within_reach(image_identity(image), thread->tid))
        return false;
    if (pacer->keeper < 0)
        pacer->keeper = pacer_trial_event(SECOND);
    if (event_pair_renew(&thread->pair, thread->tid, rate, erand48(pacer->random), pacer->lease_ns))
        return true;
    if (errno == ESRCH)
        return false;
    explain_for_some(session, errno);
    return true;
}

/* NULL if there is no room for another. */
static struct paced *find_or_add(struct pacer *pacer, pid_t tid)
{
    size_t low = 0;
    for (size_t high = pacer->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pacer->threads[middle].tid == tid)
            return &pacer->threads[middle];
        if (pacer->threads[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    if (pacer->count >= pacer->most)
        return NULL;
    pacer->threads =
        alloc_grow(pacer->threads, &pacer->capacity, pacer->count + 1, sizeof *pacer->threads);
    struct paced *thread = &pacer->threads[low];
    memmove(thread + 1, thread, (pacer->count++ - low) * sizeof *thread);
    *thread = (struct paced){.tid = tid, .pair = EVENT_PAIR_NONE};
    return thread;
}

static void forget(struct pacer *pacer, struct paced *thread)
{
    event_pair_close(&thread->pair);
    size_t later = --pacer->count - (size_t)(thread - pacer->threads);
    memmove(thread, thread + 1, later * sizeof *thread);
}

/* A sample of weight 0 announces a thread, perhaps one with an old one's id. */
static void pace(struct source *source, struct session *session, struct image *image,
                 const struct sample *sample)
{
    struct pacer *pacer = (struct pacer *)source;
    const struct options *options = session_options(session);
    bool wants_event = sample->flags & SAMPLE_WANTS_EVENT;
    if ((!wants_event && sample->weight) || (options->tid && options->tid != sample->tid))
        return;
    struct paced *thread = find_or_add(pacer, (pid_t)sample->tid);
    if (!thread) {
        explain_for_some(session, EMFILE);
        return;
    }
    if (!wants_event) {
        forget(pacer, thread);
        return;
    }
    thread->was_seen = true;
    thread->used_ns +=
        sample->weight * (options->mode == MODE_CPU ? pacer->period_ns : MICROSECOND);
    if ((!sample->weight || thread->image != image_serial(image) ||
         thread->used_ns >= pacer->round_ns) &&
        !renew(pacer, session, image, thread))
        forget(pacer, thread);
}

static void sweep(struct source *source, struct session *session)
{
    (void)session;
    struct pacer *pacer = (struct pacer *)source;
    for (size_t i = pacer->count; i-- > 0;) {
        struct paced *thread = &pacer->threads[i];
        if (!thread->was_seen && syscall(SYS_tgkill, thread->pid, thread->tid, 0) != 0)
            forget(pacer, thread);
        else
            thread->was_seen = false;
    }
    source->due_ns = clock_now() + SWEEP_PERIOD;
}

static void close_pacer(struct source *source, struct session *session)
{
    (void)session;
    struct pacer *pacer = (struct pacer *)source;
    for (size_t i = 0; i < pacer->count; i++)
        event_pair_close(&pacer->threads[i].pair);
    event_pair_finish();
    if (pacer->keeper >= 0)
        close(pacer->keeper);
    free(pacer->threads);
    free(pacer);
}

static uint64_t larger(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static rlim_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

struct excuse {
    struct source source;
    const char *cause;
};

static void excuse_once(struct source *source, struct session *session, struct image *image,
                        const struct sample *sample)
{
    (void)image;
    if (!(sample->flags & SAMPLE_AT_TICK))
        return;
    explain(session, "sampling", ((struct excuse *)source)->cause);
    source->observe = NULL;
}

static void close_excuse(struct source *source, struct session *session)
{
    (void)session;
    free(source);
}

/* Not before there is a sample: a preloaded program's stderr is not the place. */
static void add_excuse(struct session *session, const char *cause)
{
    struct excuse *excuse = alloc_zeroed(1, sizeof *excuse);
    *excuse = (struct excuse){{.fd = -1, .observe = excuse_once, .close = close_excuse}, cause};
    session_add_source(session, &excuse->source);
}

void pacer_add(struct session *session, struct settings *settings)
{
    if (!settings->frequency)
        return;
    if (settings->signal == SIGPROF) {
        add_excuse(session, "perf events need --signal URG");
        return;
    }
    if (settings->frequency > rate_of_tick())
        settings->signal = RATE_SIGNAL;
    rlim_t descriptors = raise_descriptor_limit();
    int refusal = event_pair_prepare();
    if (refusal) {
        add_excuse(session, cause_of(refusal));
        return;
    }
    settings->signal = RATE_SIGNAL;
    settings->has_events = true;
    struct pacer *pacer = alloc_zeroed(1, sizeof *pacer);
    pacer->source = (struct source){.due_ns = clock_now() + SWEEP_PERIOD,
                                    .fd = -1,
                                    .poll = sweep,
                                    .observe = pace,
                                    .close = close_pacer};
    pacer->period_ns = SECOND / settings->frequency;
    pacer->round_ns = larger(SHORTEST_ROUND, PERIODS_PER_ROUND * pacer->period_ns);
    pacer->lease_ns = larger(SHORTEST_LEASE, ROUNDS_PER_LEASE * pacer->round_ns);
    pacer->keeper = -1;
    pacer->most = descriptors / DESCRIPTORS_PER_THREAD;
    memcpy(pacer->random, &pacer->source.due_ns, sizeof pacer->random);
    session_add_source(session, &pacer->source);
}
