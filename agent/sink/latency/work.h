/* `latency --coroutines`: joins the timed resumes of each coroutine into pieces of work. */
#pragma once

#include "agent/sink/latency/rows.h"
#include "agent/sink/latency/unfinished.h"

struct work_calls {
    unfinished_inspect *inspect;
    /* Gets each piece once. It has no row if it is not selected. Its outcome is CALL_YIELDED if its
     * coroutine was never resumed again, and CALL_BEGAN if it has not ended. */
    void (*take)(const struct slow_call *piece, void *context);
    void *context;
};

struct work;

struct work *work_new(struct session *session, struct rows *rows, struct work_calls calls);
void work_free(struct work *work);

void work_take_call(struct work *work, struct program *program, const struct call *call);

/* For a SAMPLE_SUSPENDED, which comes before its resume. */
void work_take_wait(struct work *work, struct program *program, const struct sample *sample);

/* For a sample of CPU time, once `inspect` can find it. */
void work_take_sample(struct work *work, struct program *program, const struct sample *sample);

/* Often, between batches of records. */
void work_settle(struct work *work);

/* For CALL_MISSED and CALL_UNHEARD. */
void work_take_silence(struct work *work, const struct program *program, const struct call *call);

/* Hands over those that are open. Gives how many pieces were left out, since a record of theirs may
 * have been lost. */
uint64_t work_finish(struct work *work);
