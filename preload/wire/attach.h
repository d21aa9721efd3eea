/* How the agent starts a profile in a process that is running already.
 *
 * It loads the library there, reads the one object that the library exports for it, and has
 * borrowed threads call the entry. Such a thread has all but its fault signals blocked, and may be
 * in the middle of a sleep. */
#pragma once

#include "preload/wire/join.h"
#include "preload/wire/owner.h"

#define ATTACH_PORT "luasamp_attach"

struct attach_port {
    uint64_t version; /* WIRE_VERSION; first in every version */
    uint64_t entry;   /* enum attach_result entry(enum attach_step, struct attach_request *) */
    uint64_t region;  /* where the region's address is kept; that is 0 while nothing is sampled */
    uint64_t member;  /* the process's struct feed_member */
    uint64_t births;  /* its struct births */
    uint64_t stack;   /* the top of a stack for ATTACH_ADOPT, for one thread at a time */

    /* Where the list of threads starts, and the offsets of a pointer and two ints in its items. */
    uint64_t threads;
    uint32_t thread_next, thread_tid, thread_timer;

    int32_t signal;            /* the one that samples */
    struct attach_owner owner; /* the agent that injected; all zero if it was preloaded */
};

/* The first three in this order, on one thread at a safe point. */
enum attach_step {
    ATTACH_CONNECT, /* claims the process; connects to the agent, or else makes a pair of sockets */
    ATTACH_START,   /* takes the greeting that the agent has sent meanwhile, and starts sampling */
    ATTACH_FINISH,  /* undoes ATTACH_CONNECT, if that happened */
    ATTACH_ADOPT,   /* at any point: samples this thread too, and takes back the signals */
};

enum attach_result {
    ATTACH_DONE,
    ATTACH_TAKEN,
    ATTACH_NEEDS_SAFE_POINT,
    ATTACH_FAILED,
};

struct attach_request {
    struct attach_owner owner;
    struct attach_owner replaced; /* whose profile the agent has found to be abandoned */
    struct invitation invitation; /* only the socket's name is used */
    uint64_t began_ns;            /* the process's start and name, which a thread does not know */
    char name[16];
    uint8_t is_safe_point;

    /* Changed by the library. */
    uint64_t mask;              /* the signals that the thread blocks when it goes on */
    int32_t own_end, other_end; /* descriptors; -1 at first */
    uint8_t has_claim;
    char problem[128]; /* with ATTACH_FAILED */
};
