/* The rows of `luasamp latency`: one for each function, kind of call, and value that --by shows. */
#pragma once

#include "agent/session/session.h"
#include "agent/sink/latency/durations.h"
#include "collapse/base/table.h"

struct timings_row {
    const char *call; /* "pcall" or "resume" */
    const char *text; /* the function, after its service and what --by adds; printable */
    struct durations durations;
    uint64_t running_ns, blocked_ns, ready_ns; /* of pieces of work; the rest is suspended */
};

struct rows {
    struct table *rows; /* of struct timings_row */

    /* Private. */
    const struct options *options;
    struct table *shortcuts; /* to rows */
    struct profile *names;   /* holds the text of frames */
};

struct rows rows_new(const struct options *options);
void rows_free(struct rows *rows);

struct timings_row *rows_find(struct rows *rows, struct program *program, const struct call *call);

/* Whether -L, --service and --where let the call through. */
bool rows_select(const struct rows *rows, struct program *program, const struct call *call);

/* Printable, and kept as long as the rows. */
const char *rows_frame_text(struct rows *rows, struct program *program, const struct frame *frame,
                            bool lines);
