/* Frames and stacks in alphabetical order, which makes output the same from run to run. */
#pragma once

#include "collapse/model/profile.h"

/* Stacks that read the same, whatever their labels. */
struct order_row {
    const uint32_t *frames; /* those of one of them */
    size_t depth;
    uint64_t weight;
    uint64_t old_weight; /* in a comparison of two profiles */
};

/* One row for each of the profile's stacks, in its order. The caller frees them. */
struct order_row *order_unsorted_rows(const struct profile *profile);

/* Sorts rows frame by frame and adds up those that read the same. Returns how many are left. */
size_t order_merge(const struct profile *profile, struct order_row *rows, size_t count);

/* One row for each line of a folded file, sorted frame by frame. The caller frees them. */
struct order_row *order_rows(const struct profile *profile, size_t *count);

/* Sorts rows by falling weight, and those of equal weight frame by frame. */
void order_by_weight(const struct profile *profile, struct order_row *rows, size_t count);

/* For each frame, its text's place among the distinct texts. The caller frees it. */
uint32_t *order_frame_ranks(const struct profile *profile);

/* Compares the frames of two rows, given those ranks. */
int order_compare(const void *left_row, const void *right_row, void *ranks);
