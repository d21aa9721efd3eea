/* What a list of the calls that ended would miss: those that began and did not end, and scripts
 * that ran outside any timed call. */
#pragma once

#include "agent/sink/latency/slow.h"
#include "preload/wire/clock.h"

struct unfinished_report {
    uint64_t count;        /* of the calls that had not ended after UNFINISHED_SHORTEST */
    struct slow_list open; /* the longest of those */
    /* Threads whose scripts ran mostly outside any timed call. Each duration is that CPU time, and
     * there is no row. */
    struct slow_list outside;
};

/* Any shorter call is more likely to be merely in progress. */
#define UNFINISHED_SHORTEST (10 * MILLISECOND)

/* Counts a call that has not ended, if it has a row and is long enough. */
void unfinished_list(struct unfinished_report *report, const struct slow_call *slow);

/* Fills in the call's finding and stack. */
typedef void unfinished_inspect(struct slow_call *slow, const struct call *span,
                                struct program *program, void *context);

struct unfinished;

struct unfinished *unfinished_new(struct unfinished_report *report, unfinished_inspect *inspect,
                                  void *context);

/* Completes the report, and frees the rest. */
void unfinished_close(struct unfinished *unfinished);

/* For every record of a call. `row` is NULL unless the call begins, and is to be reported. */
void unfinished_take_call(struct unfinished *unfinished, struct program *program,
                          const struct call *call, struct timings_row *row);

/* For CALL_MISSED and CALL_UNHEARD. */
void unfinished_take_silence(struct unfinished *unfinished, const struct program *program,
                             const struct call *call);

/* For a sample in a VM, which stands for so much CPU time. */
void unfinished_take_sample(struct unfinished *unfinished, struct program *program,
                            const struct sample *sample, uint64_t cpu_ns);

/* Notes that the open calls of living threads have lasted until now. Not once the target has been
 * told to stop reporting, since their ends would no longer be heard of. */
void unfinished_look(struct unfinished *unfinished);
