/* Keeping down what sampling costs a thread, from inside its process or from outside.
 * Async-signal-safe. */
#pragma once

#include <stdint.h>

/* However deep the stack, sampling takes at most one part in so many of a thread's time. */
enum {
    BACK_OFF_PARTS = 10
};

struct back_off {
    uint64_t last_cost_ns;
    uint64_t quiet_until_ns; /* take no sample before */
};

/* After a sample. One that is slow may only have been preempted, or have had names to learn. */
static inline void back_off_note(struct back_off *back_off, uint64_t cost_ns, uint64_t now_ns,
                                 uint64_t period_ns)
{
    uint64_t steady = cost_ns < back_off->last_cost_ns ? cost_ns : back_off->last_cost_ns;
    back_off->last_cost_ns = cost_ns;
    back_off->quiet_until_ns =
        BACK_OFF_PARTS * steady > period_ns ? now_ns + (BACK_OFF_PARTS - 1) * steady : 0;
}
