/* The pieces of work that are open, by program and coroutine. */
#pragma once

#include "agent/sink/latency/work.h"

struct piece {
    struct slow_call slow;         /* its time_ns is when it was last heard of */
    uint64_t program;              /* its serial */
    uint64_t began_ns, resumed_ns; /* the second is 0 while it is suspended */
    uint64_t longest_run_ns;       /* that has been inspected */
    uint64_t lost;                 /* settled_lost when it began */
    uint64_t check_due_ns;
    bool is_open;

    /* Seen from outside, since it was last heard of. */
    bool seems_over;
    struct slow_wait sighting;
};

struct pieces {
    struct session *session;
    struct rows *rows;
    struct work_calls calls;
    struct table *table;
    uint32_t open_count;
    uint64_t broken;
    uint64_t settled_lost; /* the session's count, from before the records that are being read */
};

/* NULL unless it is open. */
struct piece *pieces_find(const struct pieces *pieces, const struct program *program,
                          uint64_t state);

/* Ends the one that the coroutine had. Other pieces may move. */
struct piece *pieces_begin(struct pieces *pieces, const struct program *program,
                           const struct call *call);

/* Hands it over, as it was when last heard of. */
void pieces_end(struct pieces *pieces, struct piece *piece, enum call_outcome outcome);

/* Forgets it. */
void pieces_drop(struct pieces *pieces, struct piece *piece);

/* Names the stack at which the piece has been suspended until then. Leaves a longer wait alone. */
void pieces_describe_wait(struct pieces *pieces, const struct piece *piece, struct program *program,
                          const struct sample *sample, uint64_t until_ns, struct slow_wait *wait);
