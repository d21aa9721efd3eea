/* What counts as an entry into script code, for --stall: the outermost hooked call into Lua, or
 * else the time between the waits of an event loop. Called from the hooks. */
#pragma once

#include "preload/signal/process.h"
#include "preload/signal/thread.h"

/* Whether a call with this stack pointer might be one. Quick. */
static inline bool entering_may_count(uint64_t sp)
{
    const struct thread *thread = current_thread;
    return process.settings.stall_ms && (!thread || (sp >= thread->entries.habits.call_sp &&
                                                     !thread->entries.habits.is_in_script_loop));
}

/* Around such a call, which no jump may leave. The second only if the first gave true. */
bool entering_call(enum entry_kind kind, uint64_t sp);
void entering_return(uint64_t sp, uint64_t state);

/* The higher, the likelier to be an event loop's. */
enum wait_rank {
    WAIT_SLEEP,
    WAIT_EMPTY_SELECT,
    WAIT_FOR_ONE,  /* a poll of one descriptor, as client libraries make */
    WAIT_FOR_MANY, /* any other poll or select, and accept */
    WAIT_EPOLL,
};

struct noted_wait {
    enum entry_kind kind;
    enum wait_rank rank;
    uint64_t site; /* of a poll, whose rank changes with the loop's load; else 0 */
};

/* Before a wait. True if it is the loop's own: then entering_turn follows it. Both keep errno. */
bool entering_wait(struct noted_wait wait);
void entering_turn(enum entry_kind kind);
