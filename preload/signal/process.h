/* What the library knows about the process that it is in. */
#pragma once

#include "preload/wire/region.h"

#include <limits.h>
#include <sys/types.h>

struct walk;

struct process {
    /* NULL while not sampling. Stored with release after the fields below, loaded with acquire.
     * The memory stays mapped for good, so a handler that is still running may go on using it. */
    struct region *_Atomic region;
    uint64_t program;
    uint64_t parent; /* the program that it was forked from, or 0 */
    /* What has been told holds for this value, which changes with the program and whenever a
     * subscriber asks for all names anew. */
    _Atomic uint64_t audience;
    _Atomic bool announced;   /* the program's record was written */
    bool attached;            /* injected, not preloaded */
    _Atomic bool is_confined; /* under seccomp: sampling is over, and hooks add no system call */
    pid_t pid;
    struct settings settings;
    uint64_t period_ns, tick_ns; /* never 0 once there has been a region */
    uint64_t unit_ns;       /* the longer of those: what a signal of a timer usually stands for */
    _Atomic int32_t timers; /* how many it has; relaxed */

    /* The agent's heartbeat, and when it was last seen to change. */
    _Atomic uint32_t heartbeat;
    _Atomic uint64_t heartbeat_ns;

    void (*before_fatal_fault)(void);      /* optional: for one that the host does not handle */
    void (*after_walk)(struct walk *walk); /* in the handler, if heaps' sizes are wanted */

    uint64_t began_ns;
    char name[THREAD_NAME_SIZE];
    char directory[FILE_MAX_SIZE], executable[FILE_MAX_SIZE];
};

/* Its address also marks a timer's signal as ours. */
extern struct process process;

static inline struct region *process_region(void)
{
    return atomic_load_explicit(&process.region, memory_order_acquire);
}

static inline uint64_t process_audience(void)
{
    return atomic_load_explicit(&process.audience, memory_order_acquire);
}

/* False from the moment that the agent ends the profile, before the region is let go. */
static inline bool process_is_profiled(void)
{
    struct region *region = process_region();
    return region && !atomic_load_explicit(&region->stopped, memory_order_relaxed);
}

/* False in a child that no fork handler has seen: one of vfork, which shares this memory but not
 * the signal actions, or of a bare clone. It has no timer, and hooks leave it to itself. */
bool process_is_self(void);

/* Ends sampling and lets go of the shared memory. Each timer is deleted when it next fires. */
void process_leave(void);

/* Whether the agent has shown no sign of life for some seconds. */
bool process_is_orphaned(struct region *region, uint64_t now_ns);

void process_wake_agent(struct region *region);

/* Adds to one of the region's counters, and waits at most so long for the agent to bring the other
 * up to it. */
void process_ask_agent(struct region *region, _Atomic uint32_t *asked, _Atomic uint32_t *answered,
                       uint64_t patience_ns);
