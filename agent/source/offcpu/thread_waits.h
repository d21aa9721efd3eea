/* One thread's time off the CPU: how long each block lasts, and the stack of those a poll finds.
 *
 * The thread is never stopped or signalled. Lengths come from the kernel's context-switch records
 * (thread_waits_recorded.c) or, where those are refused, from its scheduling totals
 * (thread_waits_estimated.c).
 */
#pragma once

#include "agent/observe/process.h"
#include "agent/observe/stack.h"
#include "agent/os/perf.h"
#include "agent/os/threads.h"
#include "agent/session/samples.h"
#include "agent/source/offcpu/wait_shares.h"

/* What the threads of a session share. */
struct waits_shared {
    struct session *session;
    const struct options *options;
    uint64_t interval_ns; /* between polls, on average */
    uint64_t sightings;   /* since its owner last cleared it */

    uint64_t preempted_ns, too_short_ns, unsampled_ns, unrecorded_ns;
    uint64_t recorded_threads, estimated_threads;
    uint64_t polls, lateness_ns;
    bool saw_goroutines;
    unsigned open_rings;
    int refusal; /* why the last estimated thread has no records: an errno */
};

/* Adds time off the CPU to the profile, on behalf of so many polls. */
void waits_credit(struct session *session, struct program *program, const struct sample *stack,
                  enum sample_kind kind, struct wait_time time, uint64_t sightings);

/* What the closing summary says about that time. */
void wait_summary_remark(struct session *session, const struct waits_shared *shared);

enum thread_waits_state {
    THREAD_UNKNOWN,
    THREAD_RUNNING,
    THREAD_PREEMPTED,
    THREAD_BLOCKED,
};

struct thread_waits {
    struct waits_shared *shared; /* NULL until thread_waits_open */
    struct process *process;
    struct thread *thread;
    bool runs_go;  /* a stack has shown Go code */
    bool hides_go; /* set by the owner, who reports the goroutines instead */

    /* The rest is private. */
    struct thread_state identity;
    struct thread_times times; /* as last read */
    uint64_t times_ns, ready_paid_ns, flushed_ns;
    struct wait_shares shares;

    enum thread_waits_state state;
    uint64_t since_ns;
    bool saw_beginning;

    /* The current block; or, when estimating, the last that was seen. */
    struct sample *stack;
    uint64_t sightings, sightings_paid, paid_ns;

    struct {
        struct perf_ring ring;
        int64_t wakeup_ns; /* time on the run queue that blocks have yet to give up */
    } recorded;

    struct {
        struct thread_times times; /* at since_ns */
        uint64_t begun;            /* blocks begun by then */
        uint64_t seen_ns;          /* the last sighting */
    } estimated;
};

/* `waits` is zeroed. */
void thread_waits_open(struct thread_waits *waits, struct waits_shared *shared,
                       struct process *process, struct thread *thread);

/* `is_asleep` says that the process has not run lately. */
void thread_waits_poll(struct thread_waits *waits, bool is_asleep);

/* Adds to the profile the time whose stack is known by now. */
void thread_waits_flush(struct thread_waits *waits);

/* Adds the rest, and zeroes `waits`. The thread may have ended. */
void thread_waits_close(struct thread_waits *waits);

/* For the two ways of timing. */

struct thread_waits_clock {
    void (*poll)(struct thread_waits *waits, bool is_asleep);
    /* Brings the books up to date. Returns the length so far of a block in progress, or 0. */
    uint64_t (*catch_up)(struct thread_waits *waits, bool is_last);
};

extern const struct thread_waits_clock thread_waits_recorded, thread_waits_estimated;

bool thread_waits_start_recording(struct thread_waits *waits);
void thread_waits_stop_recording(struct thread_waits *waits);
void thread_waits_start_estimating(struct thread_waits *waits);

bool thread_waits_read_times(struct thread_waits *waits);

/* The thread's stack if it is blocked, or NULL. The caller checks that it has not run meanwhile,
 * and frees it. */
struct sample *thread_waits_look(struct thread_waits *waits);

/* Counts a poll that found the current block. */
void thread_waits_sight(struct thread_waits *waits);

struct thread_waits_ending {
    uint64_t length_ns;
    uint64_t surely_asleep_ns;     /* polls could see it for at least so long */
    uint64_t asleep_ns, wakeup_ns; /* still to be credited */
    unsigned pool;
    uint64_t share;
};

/* Ends the current block. Its time goes to its stack if it was long enough for polls not to miss,
 * else through wait_shares.h. */
void thread_waits_end(struct thread_waits *waits, struct thread_waits_ending ending);

/* Whether --min lets blocks of this length count. If not, `time_ns` is noted as left out. */
bool thread_waits_admit(struct thread_waits *waits, uint64_t length_ns, uint64_t time_ns);
