/* The boxes of a flame graph: stacks merged from the root, with callees in alphabetical order. */
#pragma once

#include "collapse/model/order.h"

struct box {
    uint32_t frame; /* none at level 0 */
    uint32_t level; /* 0 is the one box that stands for everything */
    uint64_t start; /* the weight to its left */
    uint64_t weight, old_weight;
    uint64_t left_out; /* the weight of its callees that are too light for a box of their own */
    uint32_t merged;   /* if it stands for such callees, their number; it then has no frame */
};

/* The boxes that weigh at least `lightest`, each before those on top of it. The rows may be in any
 * order, and are shuffled. Lighter callees share a box after the others, so that they do not pass
 * for their caller's own weight. The caller frees the boxes. */
struct box *boxes_of_rows(const struct profile *profile, struct order_row *rows, size_t row_count,
                          uint64_t lightest, size_t *box_count);
