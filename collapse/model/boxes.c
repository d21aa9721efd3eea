/* Rows are dealt out to boxes level by level. Nothing is sorted but each box's callees, and rows
 * are dropped where their box gets too light to see, so the time is linear in the input. */
#include "collapse/model/boxes.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>

/* A box and the rows that pass through it. */
struct pile {
    struct box box;
    size_t first, count;
};

struct dealer {
    struct order_row *rows, *spare;
    uint64_t lightest;
    uint32_t *ranks;      /* of each frame */
    uint32_t *callee_of;  /* for each row, a rank; UINT32_MAX if it ends in this box */
    struct pile *callees; /* by rank; zeroed between boxes */
    uint32_t *seen;       /* the ranks in use there */
    struct pile *waiting; /* the next box is last */
    size_t waiting_count, waiting_capacity;
};

static int by_rank(const void *left, const void *right)
{
    uint32_t left_rank = *(const uint32_t *)left, right_rank = *(const uint32_t *)right;
    return (left_rank > right_rank) - (left_rank < right_rank);
}

/* Returns the number of callees. */
static size_t weigh_callees(struct dealer *dealer, const struct pile *pile)
{
    size_t count = 0;
    for (size_t i = pile->first; i < pile->first + pile->count; i++) {
        const struct order_row *row = &dealer->rows[i];
        dealer->callee_of[i] = UINT32_MAX;
        if (row->depth == pile->box.level)
            continue;
        uint32_t frame = row->frames[pile->box.level];
        uint32_t rank = dealer->callee_of[i] = dealer->ranks[frame];
        struct pile *callee = &dealer->callees[rank];
        if (callee->count++ == 0) {
            dealer->seen[count++] = rank;
            callee->box = (struct box){.frame = frame, .level = pile->box.level + 1};
        }
        callee->box.weight += row->weight;
        callee->box.old_weight += row->old_weight;
    }
    qsort(dealer->seen, count, sizeof *dealer->seen, by_rank);
    return count;
}

static void deal_rows(struct dealer *dealer, const struct pile *pile, size_t callee_count)
{
    size_t next = pile->first;
    for (size_t i = 0; i < callee_count; i++) {
        struct pile *callee = &dealer->callees[dealer->seen[i]];
        callee->first = next;
        next += callee->count;
    }
    if (callee_count == 1 && next == pile->first + pile->count)
        return;
    for (size_t i = 0; i < callee_count; i++)
        dealer->callees[dealer->seen[i]].count = 0;
    memcpy(dealer->spare, dealer->rows + pile->first, pile->count * sizeof *dealer->rows);
    for (size_t i = 0; i < pile->count; i++) {
        uint32_t rank = dealer->callee_of[pile->first + i];
        if (rank != UINT32_MAX) {
            struct pile *callee = &dealer->callees[rank];
            dealer->rows[callee->first + callee->count++] = dealer->spare[i];
        }
    }
}

static void put_off(struct dealer *dealer, struct pile pile)
{
    dealer->waiting = alloc_grow(dealer->waiting, &dealer->waiting_capacity,
                                 dealer->waiting_count + 1, sizeof pile);
    dealer->waiting[dealer->waiting_count++] = pile;
}

/* Places the callees that are heavy enough. Returns one box for the rest. */
static struct box place_callees(struct dealer *dealer, const struct box *caller, size_t count)
{
    struct box rest = {.level = caller->level + 1, .start = caller->start};
    for (size_t i = 0; i < count; i++) {
        struct box *callee = &dealer->callees[dealer->seen[i]].box;
        if (callee->weight >= dealer->lightest) {
            callee->start = rest.start;
            rest.start += callee->weight;
        } else {
            rest.merged += callee->weight > 0;
            rest.weight += callee->weight;
            rest.old_weight += callee->old_weight;
        }
    }
    return rest;
}

static void split(struct dealer *dealer, struct pile *pile)
{
    size_t count = weigh_callees(dealer, pile);
    deal_rows(dealer, pile, count);
    struct box rest = place_callees(dealer, &pile->box, count);
    pile->box.left_out = rest.weight;
    if (rest.merged && rest.weight >= dealer->lightest)
        put_off(dealer, (struct pile){.box = rest});
    while (count-- > 0) {
        struct pile *callee = &dealer->callees[dealer->seen[count]];
        if (callee->box.weight >= dealer->lightest)
            put_off(dealer, *callee);
        *callee = (struct pile){0};
    }
}

struct box *boxes_of_rows(const struct profile *profile, struct order_row *rows, size_t row_count,
                          uint64_t lightest, size_t *box_count)
{
    struct dealer dealer = {
        .rows = rows,
        .spare = alloc_zeroed(row_count, sizeof *rows),
        .lightest = lightest,
        .ranks = order_frame_ranks(profile),
        .callee_of = alloc_zeroed(row_count, sizeof(uint32_t)),
        .callees = alloc_zeroed(profile_frame_count(profile), sizeof(struct pile)),
        .seen = alloc_zeroed(profile_frame_count(profile), sizeof(uint32_t)),
    };
    struct pile all = {.count = row_count};
    for (size_t i = 0; i < row_count; i++) {
        all.box.weight += rows[i].weight;
        all.box.old_weight += rows[i].old_weight;
    }
    struct box *boxes = NULL;
    size_t capacity = 0;
    *box_count = 0;
    for (put_off(&dealer, all); dealer.waiting_count;) {
        struct pile pile = dealer.waiting[--dealer.waiting_count];
        boxes = alloc_grow(boxes, &capacity, *box_count + 1, sizeof *boxes);
        split(&dealer, &pile);
        boxes[(*box_count)++] = pile.box;
    }
    free(dealer.spare);
    free(dealer.ranks);
    free(dealer.callee_of);
    free(dealer.callees);
    free(dealer.seen);
    free(dealer.waiting);
    return boxes;
}
