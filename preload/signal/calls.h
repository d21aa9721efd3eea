/* Timing a thread's calls into Lua, for `luasamp latency`. Called from the hooks, on that thread.
 *
 * A call lives in its hook's frame. One that Lua may leave by a jump is also kept with the thread,
 * by value, so nothing ever points into a frame that has gone. */
#pragma once

#include "preload/signal/work.h"

enum {
    CALLS_MAX_OPEN = 200 /* Lua's own limit on nested C calls */
};

struct open_call {
    struct call call;  /* time_ns and usage are those of its start */
    uint64_t provider; /* as in its site */
    bool is_kept;
    bool is_announced; /* the agent was told that it began */
    bool is_fed;       /* subscribers were */
};

struct calls {
    uint64_t ended_ns;     /* of the last call */
    uint64_t check_due_ns; /* for `can_guard` */
    bool can_guard;
    bool has_usage;
    uint64_t usage_due_ns;
    struct call_usage usage; /* as last read */
    uint32_t full_rings;     /* after this CPU's own, as last seen */
    struct work_budget work;
    uint32_t open_count;
    struct open_call open[CALLS_MAX_OPEN]; /* outermost first */
};

struct call_site {
    enum call_kind kind;
    bool may_jump;
    int arguments;
    uint64_t state;
    uint64_t sp;       /* the hook's */
    uint64_t provider; /* the start of the module that is called */
};

/* Names the call and starts its clock. False if it is not to be timed. */
bool calls_begin(struct thread *thread, const struct call_site *site, struct open_call *open);

/* On its return; `thread` may be another by then, or NULL. */
void calls_end(struct thread *thread, struct open_call *open, enum call_outcome outcome);

/* Ends the calls that a jump from one stack pointer to another leaves. */
void calls_jump(struct thread *thread, uint64_t from, uint64_t to);

/* Of the calling thread, by two system calls. False, and no change, if they are refused. */
bool calls_read_usage(struct call_usage *usage);

/* Tells the agent and subscribers that some calls go through the hooks. */
void calls_announce(void);
