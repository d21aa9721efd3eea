/* What the SVG and the HTML flame graph share: their data, headings and colours. */
#pragma once

#include "collapse/model/diff.h"

enum {
    GRAPH_MAX_LEGEND = 6,
    GRAPH_CHANGE_KEYS = 4,
};

struct graph_key {
    const char *label;
    uint32_t colour; /* 0xRRGGBB */
};

struct graph {
    const struct profile *profile; /* the new one, of a diff */
    const struct diff *diff;       /* or NULL */
    const struct profile *frames;  /* owns the frames of the rows */
    struct order_row *rows;        /* in no order; a writer may shuffle them */
    size_t count;
    char *title;
    char *notes; /* under the title; each ends in a newline */
    struct graph_key legend[GRAPH_MAX_LEGEND];
    size_t legend_count;
};

/* `shows_margins` says that the notes are to tell what those rest on. */
struct graph graph_of_profile(const struct profile *profile, bool shows_margins);
struct graph graph_of_diff(const struct diff *diff);
void graph_free(struct graph *graph);

/* The kind's colour, in a shade that depends on the text, so that neighbours differ. */
uint32_t graph_colour(enum profile_kind kind, const char *text);

/* What grew, shrank, stayed and is gone, in that order. `has_verdicts` says that chance can be told
 * from change. */
void graph_change_keys(bool in_bytes, bool has_verdicts, struct graph_key keys[GRAPH_CHANGE_KEYS]);

/* Red for growth and blue for shrinkage, at their deepest for a change of `largest` points. */
uint32_t graph_change_colour(struct diff_change change, double largest);
