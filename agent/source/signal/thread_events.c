#include "agent/source/signal/thread_events.h"

#include "agent/os/perf.h"
#include "agent/os/proc.h"
#include "agent/session/id_map.h"
#include "agent/source/signal/event_pair.h"
#include "collapse/base/alloc.h"
#include "preload/wire/schedule.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread's events are drawn anew after each round: so many periods of its CPU time, and no less
 * than this. An unlucky draw can then spoil few samples. */
#define SHORTEST_ROUND (50 * MILLISECOND)
/* They end by themselves, so that a suspended agent does not go on interrupting the target. */
#define SHORTEST_LEASE (3 * SECOND)

enum {
    PERIODS_PER_ROUND = 64,
    ROUNDS_PER_LEASE = 4,
    DESCRIPTORS_PER_THREAD = 4, /* two, and as many left for all else */
};

struct thread_pair {
    pid_t tid, pid;
    uint64_t program; /* its serial: exec removes an event */
    uint64_t used_ns; /* in this round */
    struct event_pair pair;
    bool was_seen;
};

struct thread_events {
    struct session *session;
    bool is_on;
    const char *excuse; /* why not, until that is said */
    uint64_t period_ns, round_ns, lease_ns;
    /* An idle event of our own. While it is open the kernel keeps its scheduler hooks on; turning
     * them on takes milliseconds. */
    int keeper;
    struct id_map threads; /* of struct thread_pair */
    size_t most;
    unsigned short random[3];
};

/* A warning where the rate suffers too. Else lockstep_check.c warns if it matters. */
static void explain(struct session *session, const char *who, const char *cause)
{
    if (session->options.settings.frequency > rate_of_tick())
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
static bool renew(struct thread_events *self, const struct program *program,
                  struct thread_pair *thread)
{
    uint64_t round_ns = MAX(thread->used_ns, self->round_ns);
    double rate = (double)SECOND / (double)self->period_ns + (double)SECOND / (double)round_ns;
    thread->pid = program->identity.pid;
    thread->program = program->serial;
    thread->used_ns = 0;
    if (!is_within_reach(&program->identity, thread->tid))
        return false;
    if (self->keeper < 0)
        self->keeper = event_pair_open_one(0, SECOND);
    /* At the higher rate the lease's number of signals comes sooner. */
    uint64_t lease_ns =
        (uint64_t)((double)self->lease_ns * SECOND / (double)self->period_ns / rate);
    if (event_pair_renew(&thread->pair, thread->tid, rate, self->random, lease_ns))
        return true;
    if (errno == ESRCH)
        return false;
    explain_for_some(self->session, errno);
    return true;
}

static void release(void *thread)
{
    event_pair_close(&((struct thread_pair *)thread)->pair);
}

/* A sample of weight 0 announces a thread, perhaps one with an old one's id. */
void thread_events_see(struct thread_events *self, const struct program *program,
                       const struct sample *sample)
{
    struct session *session = self->session;
    uint32_t wanted = session->options.tid;
    bool wants_event = sample->flags & SAMPLE_WANTS_EVENT;
    /* Not before there is a sample: a preloaded program's stderr is not the place. */
    if (self->excuse && sample->flags & SAMPLE_AT_TICK) {
        explain(session, "sampling", self->excuse);
        self->excuse = NULL;
    }
    if (!self->is_on || (!wants_event && sample->weight) || (wanted && wanted != sample->tid))
        return;
    struct thread_pair *thread = id_map_find(&self->threads, sample->tid);
    if (!thread && self->threads.count >= self->most) {
        explain_for_some(session, EMFILE);
        return;
    }
    if (!thread) {
        thread = id_map_add(&self->threads, sample->tid, sizeof *thread);
        *thread = (struct thread_pair){.tid = (pid_t)sample->tid, .pair = EVENT_PAIR_NONE};
    }
    thread->was_seen = true;
    thread->used_ns += sample->weight * self->period_ns;
    bool is_due =
        !sample->weight || thread->program != program->serial || thread->used_ns >= self->round_ns;
    if (!wants_event || (is_due && !renew(self, program, thread)))
        id_map_remove_at(&self->threads, id_map_place(&self->threads, sample->tid));
}

void thread_events_sweep(struct thread_events *self)
{
    for (size_t i = self->threads.count; i-- > 0;) {
        struct thread_pair *thread = self->threads.items[i].value;
        if (!thread->was_seen && syscall(SYS_tgkill, thread->pid, thread->tid, 0) != 0)
            id_map_remove_at(&self->threads, i);
        else
            thread->was_seen = false;
    }
}

void thread_events_free(struct thread_events *self)
{
    id_map_clear(&self->threads);
    if (self->is_on)
        event_pair_finish();
    if (self->keeper >= 0)
        close(self->keeper);
    free(self);
}

static rlim_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

struct thread_events *thread_events_new(struct session *session, struct settings *settings)
{
    struct thread_events *self = alloc_zeroed(1, sizeof *self);
    *self = (struct thread_events){.session = session, .keeper = -1, .threads.release = release};
    if (settings->only_looks)
        return self;
    if (settings->signal == SIGPROF) {
        self->excuse = "perf events need --signal URG";
        return self;
    }
    if (settings->frequency > rate_of_tick())
        settings->signal = EVENT_SIGNAL;
    rlim_t descriptors = raise_descriptor_limit();
    int refusal = event_pair_prepare();
    if (refusal) {
        self->excuse = cause_of(refusal);
        return self;
    }
    settings->signal = EVENT_SIGNAL;
    settings->has_events = self->is_on = true;
    self->period_ns = SECOND / settings->frequency;
    self->round_ns = MAX(SHORTEST_ROUND, PERIODS_PER_ROUND * self->period_ns);
    self->lease_ns = MAX(SHORTEST_LEASE, ROUNDS_PER_LEASE * self->round_ns);
    self->most = descriptors / DESCRIPTORS_PER_THREAD;
    uint64_t seed = clock_now();
    memcpy(self->random, &seed, sizeof self->random);
    return self;
}
