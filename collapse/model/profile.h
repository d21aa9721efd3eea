/* A profile: weighted stacks of named frames, with labels. Knows nothing of processes or VMs.
 *
 * The profile copies and owns every string given to it, cleaned as text.h says. What it hands back
 * has no NULL name or file and no empty stack, and no zero weight unless columns are kept. */
#pragma once

#include "collapse/model/events.h"
#include "collapse/model/labels.h"
#include "collapse/model/mode.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum profile_kind {
    PROFILE_NATIVE,
    PROFILE_LUA,
    PROFILE_PERL,
    PROFILE_KERNEL,
    PROFILE_MARKER, /* [gc], [coroutine], [truncated], ... */
    PROFILE_ROOT,   /* the process name, [service NAME], [pid N], [thread ...], [handle ...] */
};

/* The PROFILE_MARKER leaf, under root frames, for CPU time that the kernel counted and no sample
 * saw. It rests on no observation. */
#define PROFILE_NOT_SAMPLED "[not sampled]"

/* Shown as `name (file:line)`, or as `name` without a file. A kernel frame's name has no _[k]
 * here; writers add it. */
struct profile_frame {
    enum profile_kind kind;
    const char *name;
    const char *file;    /* NULL or "" for none */
    uint32_t line;       /* the line shown: the current one under --lines, else start_line */
    uint32_t start_line; /* the line of definition */
};

struct profile_stack {
    const uint32_t *frames; /* root first */
    size_t depth;
    struct labels labels;
    uint64_t weight;
    uint64_t time_ns, span_ns; /* as an event's. Kept under profile_header.keep_order */
    const int64_t *values; /* one for each of profile_header.columns, if they are kept; or NULL */
};

enum {
    PROFILE_MAX_COLUMNS = 64,
    PROFILE_TYPE_SIZE = 128,
};

/* What a value is, in pprof's words: "alloc_space" and "bytes". */
struct profile_type {
    char name[PROFILE_TYPE_SIZE], unit[PROFILE_TYPE_SIZE];
};

/* The values that each sample has in the pprof file that was read. The weight is made of one. */
struct profile_columns {
    size_t count; /* 0 if it was no such file */
    struct profile_type types[PROFILE_MAX_COLUMNS], period_type;
    uint64_t period;
    uint64_t observations[PROFILE_MAX_COLUMNS]; /* as the header's, for those of other modes */
    char preferred[PROFILE_TYPE_SIZE];          /* the type that viewers show first; may be "" */
    bool are_kept; /* stacks hold these values as they came, to be written again */
};

struct profile_header {
    const struct profile_mode *mode; /* NULL if it is not known, or is none of luasamp's */
    struct profile_type type; /* of the weights, where there is no mode; "" if it is not known */
    struct profile_columns columns;
    uint32_t frequency;   /* in Hz; 0 if unknown */
    uint64_t start_ns;    /* since the epoch; 0 if unknown */
    uint64_t duration_ns; /* 0 if unknown; without the gaps between files that were added up */
    uint64_t end_ns;      /* set where there may be such gaps: see profile_end_ns */
    /* Sightings behind the weights, for the sampling error; 0 if unknown. Where their weights
     * differ, it is the number of equal ones that would tell as much. */
    uint64_t observations;
    bool observations_assumed; /* some come from a file that did not say */
    /* Some CPU samples were taken only at the kernel's tick, in a thread that keeps step with it.
     * Shares may be far off, so they get no margin. */
    bool keeps_step;
    /* Weight of PROFILE_NOT_SAMPLED that filters took out. It may belong to what they left. */
    uint64_t unsampled_hidden;
    uint64_t unfiltered; /* the total before any filter or limit; 0 if there was none */
    bool keep_order; /* remember each profile_add, for a timeline; see also profile_keep_order */
    /* Weights are in units of 10^-decimals. Not 0 only when read from a file with fractions. */
    unsigned decimals;
};

struct profile;

struct profile *profile_new(void);
void profile_free(struct profile *profile);
struct profile_header *profile_header(const struct profile *profile);

/* The frame's number; equal frames share one. */
uint32_t profile_intern(struct profile *profile, const struct profile_frame *frame);

/* Adds the weight to the stack with equal frames and labels, and returns its number. That means
 * nothing if there was nothing to add. */
uint32_t profile_add(struct profile *profile, const struct profile_stack *stack);

/* The same without an event, for a caller who adds those to profile_events. */
uint32_t profile_add_total(struct profile *profile, const struct profile_stack *stack);

/* A line of remarks, shown by the formats that have room for one. */
void profile_comment(struct profile *profile, const char *text);
void profile_clear_comments(struct profile *profile);
void profile_drop_comments(struct profile *profile, bool (*is_unwanted)(const char *text));

uint32_t profile_frame_count(const struct profile *profile);
const struct profile_frame *profile_frame(const struct profile *profile, uint32_t number);

/* The frame as a folded line shows it. */
const char *profile_frame_text(const struct profile *profile, uint32_t number);

uint32_t profile_stack_count(const struct profile *profile);
struct profile_stack profile_stack(const struct profile *profile, uint32_t number);
uint64_t profile_total(const struct profile *profile);

/* Whether the stack ends in PROFILE_NOT_SAMPLED. */
bool profile_is_unsampled(const struct profile *profile, const struct profile_stack *stack);

/* The part of the total that is PROFILE_NOT_SAMPLED. */
uint64_t profile_unsampled(const struct profile *profile);

/* Multiplies every weight by a fraction of at least 1, and stops keeping columns. The caller
 * sees to it that the total still fits. */
void profile_scale(struct profile *profile, uint64_t numerator, uint64_t denominator);

uint32_t profile_comment_count(const struct profile *profile);
const char *profile_comment_text(const struct profile *profile, uint32_t number);

/* Sets profile_header.keep_order. What was added before counts as one event for each stack. */
void profile_keep_order(struct profile *profile);
void profile_forget_order(struct profile *profile);

/* If the order is kept, these add up to each stack's weight. Otherwise there are none. */
struct events *profile_events(const struct profile *profile);

/* Those of a kept column that gives no weights, in its unit. See columns_lead. */
struct events *profile_column_events(const struct profile *profile, size_t column);

/* When the recording ended. It means nothing without a start. */
uint64_t profile_end_ns(const struct profile *profile);

/* Each event with its stack, but without values, if the order is kept; and otherwise each stack.
 * Events of one stack have the same `frames` pointer. */
size_t profile_event_count(const struct profile *profile);
struct profile_stack profile_event(const struct profile *profile, size_t number);

/* Whether a frame of this profile has a name like SystemTap's `@a.lua:3`, and is shown by that
 * alone. */
bool profile_named_by_place(const struct profile_frame *frame);

/* The name of the process with the most weight; "" if no stack starts with one. */
const char *profile_program(const struct profile *profile);

/* Whether any frame is at another line than its function's first, as with --lines. */
bool profile_has_lines(const struct profile *profile);

/* Whether any frame is of this kind. */
bool profile_has_kind(const struct profile *profile, enum profile_kind kind);
