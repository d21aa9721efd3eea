#include "agent/source/signal/event_source.h"

#include "agent/os/perf.h"
#include "agent/os/proc.h"
#include "agent/source/signal/event_pair.h"
#include "collapse/base/alloc.h"
#include "preload/wire/schedule.h"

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
    uint64_t program; /* its serial: exec removes an event */
    uint64_t used_ns; /* in this round */
    struct event_pair pair;
    bool was_seen;
};

struct event_source {
    struct source source;
    uint64_t period_ns, round_ns, lease_ns;
    /* An idle event of our own. While it is open the kernel keeps its scheduler hooks on; turning
     * them on takes milliseconds. */
    int keeper;
    struct paced *threads; /* by tid */
    size_t count, capacity, most;
    unsigned short random[3];
};

int event_source_trial_event(uint64_t period_ns)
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
static bool is_within_reach(const struct program_identity *identity, pid_t tid)
{
    struct proc_status status;
    return proc_status(tid, &status) && status.process == identity->pid &&
           (!identity->uid || identity->uid == status.uid || identity->uid == status.effective_uid);
}

/* False if the thread is gone. Each event that is replaced has run for half of its period in vain,
 * on average, so the next pair makes up for one sample. */
static bool renew(struct event_source *self, struct session *session, const struct program *program,
                  struct paced *thread)
{
    uint64_t round_ns = thread->used_ns > self->round_ns ? thread->used_ns : self->round_ns;
    double rate = (double)SECOND / (double)self->period_ns + (double)SECOND / (double)round_ns;
    thread->pid = program->identity.pid;
    thread->program = program->serial;
    thread->used_ns = 0;
    if (!is_within_reach(&program->identity, thread->tid))
        return false;
    if (self->keeper < 0)
        self->keeper = event_source_trial_event(SECOND);
    if (event_pair_renew(&thread->pair, thread->tid, rate, erand48(self->random), self->lease_ns))
        return true;
    if (errno == ESRCH)
        return false;
    explain_for_some(session, errno);
    return true;
}

/* NULL if there is no room for another. */
static struct paced *find_or_add(struct event_source *self, pid_t tid)
{
    size_t low = 0;
    for (size_t high = self->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (self->threads[middle].tid == tid)
            return &self->threads[middle];
        if (self->threads[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    if (self->count >= self->most)
        return NULL;
    self->threads =
        alloc_grow(self->threads, &self->capacity, self->count + 1, sizeof *self->threads);
    struct paced *thread = &self->threads[low];
    memmove(thread + 1, thread, (self->count++ - low) * sizeof *thread);
    *thread = (struct paced){.tid = tid, .pair = EVENT_PAIR_NONE};
    return thread;
}

static void forget(struct event_source *self, struct paced *thread)
{
    event_pair_close(&thread->pair);
    size_t later = --self->count - (size_t)(thread - self->threads);
    memmove(thread, thread + 1, later * sizeof *thread);
}

/* A sample of weight 0 announces a thread, perhaps one with an old one's id. */
static void pace(struct source *source, struct session *session, struct program *program,
                 const struct sample *sample)
{
    struct event_source *self = (struct event_source *)source;
    const struct options *options = session_options(session);
    bool wants_event = sample->flags & SAMPLE_WANTS_EVENT;
    if ((!wants_event && sample->weight) || (options->tid && options->tid != sample->tid))
        return;
    struct paced *thread = find_or_add(self, (pid_t)sample->tid);
    if (!thread) {
        explain_for_some(session, EMFILE);
        return;
    }
    if (!wants_event) {
        forget(self, thread);
        return;
    }
    thread->was_seen = true;
    thread->used_ns += sample->weight * (options->mode == MODE_CPU ? self->period_ns : MICROSECOND);
    if ((!sample->weight || thread->program != program->serial ||
         thread->used_ns >= self->round_ns) &&
        !renew(self, session, program, thread))
        forget(self, thread);
}

static void sweep(struct source *source, struct session *session)
{
    (void)session;
    struct event_source *self = (struct event_source *)source;
    for (size_t i = self->count; i-- > 0;) {
        struct paced *thread = &self->threads[i];
        if (!thread->was_seen && syscall(SYS_tgkill, thread->pid, thread->tid, 0) != 0)
            forget(self, thread);
        else
            thread->was_seen = false;
    }
    source->due_ns = clock_now() + SWEEP_PERIOD;
}

static void close_source(struct source *source, struct session *session)
{
    (void)session;
    struct event_source *self = (struct event_source *)source;
    for (size_t i = 0; i < self->count; i++)
        event_pair_close(&self->threads[i].pair);
    event_pair_finish();
    if (self->keeper >= 0)
        close(self->keeper);
    free(self->threads);
    free(self);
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

static void excuse_once(struct source *source, struct session *session, struct program *program,
                        const struct sample *sample)
{
    (void)program;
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

void event_source_add(struct session *session, struct settings *settings)
{
    if (!settings->frequency)
        return;
    if (settings->signal == SIGPROF) {
        add_excuse(session, "perf events need --signal URG");
        return;
    }
    if (settings->frequency > rate_of_tick())
        settings->signal = EVENT_SIGNAL;
    rlim_t descriptors = raise_descriptor_limit();
    int refusal = event_pair_prepare();
    if (refusal) {
        add_excuse(session, cause_of(refusal));
        return;
    }
    settings->signal = EVENT_SIGNAL;
    settings->has_events = true;
    struct event_source *self = alloc_zeroed(1, sizeof *self);
    self->source = (struct source){.due_ns = clock_now() + SWEEP_PERIOD,
                                   .fd = -1,
                                   .poll = sweep,
                                   .observe = pace,
                                   .close = close_source};
    self->period_ns = SECOND / settings->frequency;
    self->round_ns = larger(SHORTEST_ROUND, PERIODS_PER_ROUND * self->period_ns);
    self->lease_ns = larger(SHORTEST_LEASE, ROUNDS_PER_LEASE * self->round_ns);
    self->keeper = -1;
    self->most = descriptors / DESCRIPTORS_PER_THREAD;
    memcpy(self->random, &self->source.due_ns, sizeof self->random);
    session_add_source(session, &self->source);
}
