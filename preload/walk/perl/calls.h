/* The calls that an interpreter has open, innermost first.
 *
 * Perl pushes a context for each block, loop, sub and eval. Code that interrupts other code (tie,
 * overloading, DESTROY, a comparison, a signal handler) gets a new stack of contexts, and those
 * stacks form a list. */
#pragma once

#include "preload/walk/perl/view.h"

enum perl_call_kind {
    PERL_CALL_SUB, /* or a format */
    PERL_CALL_EVAL,
    PERL_CALL_EVAL_STRING,
    PERL_CALL_REQUIRE,
    PERL_CALL_DO_FILE,
    PERL_CALL_GUARD, /* the eval that C code puts around BEGIN, DESTROY and other callbacks */
    PERL_CALL_SORT_BLOCK,
    PERL_CALL_INLINE, /* part of the sub around it: a defer block, or code in a pattern */
};

struct perl_call {
    enum perl_call_kind kind;
    uint64_t token;  /* stands for its place among the contexts */
    uint64_t cop;    /* the caller's statement */
    uint64_t next;   /* the op that it returns to, or 0 */
    uint64_t cv;     /* of a sub */
    uint64_t file;   /* of require and do: a string value */
    bool is_entry;   /* C code made this call, and starts a run loop for it */
    bool is_sorting; /* it is what `sort` compares with */
    bool is_top;     /* of its stack, so perhaps half pushed or half popped */
    bool is_bottom;  /* there is no context under it */
};

struct perl_calls {
    const struct perl_view *view;
    uint64_t next_stack, contexts;
    int32_t left, top, top_call;
    uint32_t budget;
    bool is_sort, failed;
    struct perl_block context; /* of the last call */
};

void perl_calls_begin(const struct perl_view *view, struct perl_calls *calls);

/* False at the end, or with `failed` set. Notes all that it passes on the way. */
bool perl_calls_next(struct perl_calls *calls, struct perl_call *call);

/* Notes what the call that it has just given depends on. */
void perl_calls_depend(const struct perl_calls *calls, const struct perl_call *call);
