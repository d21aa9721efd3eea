#include "collapse/model/order.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>

static int by_text(const void *left, const void *right, void *profile)
{
    return strcmp(profile_frame_text(profile, *(const uint32_t *)left),
                  profile_frame_text(profile, *(const uint32_t *)right));
}

uint32_t *order_frame_ranks(const struct profile *profile)
{
    uint32_t count = profile_frame_count(profile);
    uint32_t *sorted = alloc_zeroed(count, sizeof *sorted);
    uint32_t *ranks = alloc_zeroed(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof *sorted, by_text, (void *)profile);
    for (uint32_t i = 1, rank = 0; i < count; i++) {
        rank += by_text(&sorted[i - 1], &sorted[i], (void *)profile) != 0;
        ranks[sorted[i]] = rank;
    }
    free(sorted);
    return ranks;
}

int order_compare(const void *left_row, const void *right_row, void *ranks)
{
    const struct order_row *left = left_row, *right = right_row;
    const uint32_t *rank = ranks;
    for (size_t i = 0; i < left->depth && i < right->depth; i++)
        if (left->frames[i] != right->frames[i] && rank[left->frames[i]] != rank[right->frames[i]])
            return rank[left->frames[i]] < rank[right->frames[i]] ? -1 : 1;
    return (left->depth > right->depth) - (left->depth < right->depth);
}

struct order_row *order_unsorted_rows(const struct profile *profile)
{
    struct order_row *rows = alloc_zeroed(profile_stack_count(profile), sizeof *rows);
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        rows[i] = (struct order_row){stack.frames, stack.depth, stack.weight, 0};
    }
    return rows;
}

size_t order_merge(const struct profile *profile, struct order_row *rows, size_t count)
{
    uint32_t *ranks = order_frame_ranks(profile);
    qsort_r(rows, count, sizeof *rows, order_compare, ranks);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && order_compare(&rows[kept - 1], &rows[i], ranks) == 0) {
            rows[kept - 1].weight += rows[i].weight;
            rows[kept - 1].old_weight += rows[i].old_weight;
        } else {
            rows[kept++] = rows[i];
        }
    }
    free(ranks);
    return kept;
}

struct order_row *order_rows(const struct profile *profile, size_t *count)
{
    struct order_row *rows = order_unsorted_rows(profile);
    *count = order_merge(profile, rows, profile_stack_count(profile));
    return rows;
}

static int heavier_first(const void *left_row, const void *right_row, void *ranks)
{
    const struct order_row *left = left_row, *right = right_row;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return order_compare(left, right, ranks);
}

void order_by_weight(const struct profile *profile, struct order_row *rows, size_t count)
{
    uint32_t *ranks = order_frame_ranks(profile);
    qsort_r(rows, count, sizeof *rows, heavier_first, ranks);
    free(ranks);
}
