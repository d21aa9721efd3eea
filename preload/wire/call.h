/* What the library tells `luasamp latency`: a RECORD_CALL when a call begins, and one when it
 * ends. */
#pragma once

#include "preload/wire/record.h"

#include <stddef.h>

enum call_outcome {
    CALL_RETURNED,
    CALL_YIELDED,
    CALL_FAILED,
    CALL_JUMPED,  /* an error or a yield left it by longjmp */
    CALL_UNTIMED, /* it was left unseen, as by a C++ exception; there is no duration */
    CALL_HOOKED,  /* no call: says that some module's calls now go through the hooks */
    CALL_BEGAN,   /* it has no outcome yet; time_ns is its start */
    /* The rest are no calls, and come from a subscription. They are about a whole program. */
    CALL_MISSED,   /* calls that began since time_ns may have ended unheard */
    CALL_UNHEARD,  /* nothing more will come */
    CALL_UNHOOKED, /* the recording has left some module's calls unhooked */
};

/* For `latency --coroutines`. A piece of work is all of a coroutine's life, or in a pool the part
 * between two rests. */
enum call_work {
    WORK_TOLD = 1,   /* the other flags and `handler` hold */
    WORK_BEGINS = 2, /* with this resume */
    WORK_ENDS = 4,
    WORK_HANDED_OVER = 8, /* the resume only gave a pool's coroutine its next function */
};

/* What the kernel counts for a thread. */
struct call_usage {
    uint64_t cpu_ns;
    uint32_t blocks, preemptions;
};

struct call {
    struct record record;
    uint64_t time_ns; /* of its end; CLOCK_MONOTONIC */
    uint64_t duration_ns;
    uint64_t sp;             /* the hook's; lower in a call inside this one */
    struct call_usage usage; /* during the call, if it was long enough to be measured */
    struct frame function;   /* all 0 if it is unknown */
    struct frame handler;    /* with WORK_BEGINS */
    uint64_t state;          /* that is entered */
    struct wire_labels labels;
    uint32_t tid;
    uint8_t work; /* enum call_work */
    uint8_t kind; /* an enum call_kind */
    uint8_t outcome;
    uint8_t has_usage;
};

_Static_assert(offsetof(struct call, time_ns) == offsetof(struct sample, time_ns),
               "calls are sorted among samples");
