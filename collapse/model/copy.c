#include "collapse/model/copy.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/model/comments.h"
#include "collapse/model/order.h"
#include "collapse/model/weight.h"

#include <stdlib.h>
#include <string.h>

#define NO_STACK UINT32_MAX

/* Returns where each stack went, with its weight. The caller frees that. */
static struct events_move *copy_totals(struct profile *into, const struct profile *from,
                                       copy_edit *edit, copy_rename *rename, void *context)
{
    struct events_move *moves = alloc_zeroed(profile_stack_count(from), sizeof *moves);
    uint32_t *plus_one = NULL; /* for each frame of `from`, 0 or its number in `into` plus one */
    size_t known = 0, capacity = 0;
    struct buffer frames = {0};
    for (uint32_t i = 0; i < profile_stack_count(from); i++) {
        struct profile_stack stack = profile_stack(from, i);
        moves[i].stack = NO_STACK;
        if (edit)
            edit(&stack, context);
        if (!stack.weight && !stack.values)
            continue;
        plus_one = alloc_grow(plus_one, &capacity, profile_frame_count(from), sizeof *plus_one);
        while (known < profile_frame_count(from))
            plus_one[known++] = 0;
        frames.size = 0;
        buffer_append(&frames, stack.frames, stack.depth * sizeof *stack.frames);
        uint32_t *numbers = (uint32_t *)frames.bytes;
        for (uint32_t *number = numbers; number < numbers + stack.depth; number++) {
            if (!plus_one[*number])
                plus_one[*number] =
                    1 + (rename ? rename(into, from, *number, context)
                                : profile_intern(into, profile_frame(from, *number)));
            *number = plus_one[*number] - 1;
        }
        stack.frames = numbers;
        uint64_t before = profile_total(into);
        moves[i].stack = profile_add_total(into, &stack);
        moves[i].weight = profile_total(into) - before;
    }
    for (uint32_t i = 0; i < profile_comment_count(from); i++)
        profile_comment(into, profile_comment_text(from, i));
    free(plus_one);
    free(frames.bytes);
    return moves;
}

/* The events keep their amounts, which no edit sees. */
static void copy_events(struct events *into, const struct events *events, struct events_move *moves,
                        uint32_t count)
{
    uint64_t *totals = events_totals(events, count);
    for (uint32_t i = 0; i < count; i++)
        moves[i].weight = moves[i].stack != NO_STACK ? totals[i] : 0;
    events_transfer(into, events, moves, count);
    free(totals);
}

static void copy_all(struct profile *into, const struct profile *from, copy_edit *edit,
                     copy_rename *rename, void *context)
{
    const struct profile_header *header = profile_header(into);
    struct events_move *moves = copy_totals(into, from, edit, rename, context);
    uint32_t count = profile_stack_count(from);
    if (header->keep_order)
        events_transfer(profile_events(into), profile_events(from), moves, count);
    for (size_t i = 0; header->columns.are_kept && i < header->columns.count; i++)
        if (events_count(profile_column_events(from, i)))
            copy_events(profile_column_events(into, i), profile_column_events(from, i), moves,
                        count);
    free(moves);
}

void copy_to_column(struct profile *into, size_t column, const struct profile *from,
                    copy_edit *edit, void *context)
{
    struct events_move *moves = copy_totals(into, from, edit, NULL, context);
    copy_events(profile_column_events(into, column), profile_events(from), moves,
                profile_stack_count(from));
    free(moves);
}

void copy_stacks(struct profile *into, const struct profile *from, copy_edit *edit, void *context)
{
    copy_all(into, from, edit, NULL, context);
}

void copy_renamed(struct profile *into, const struct profile *from, copy_rename *rename,
                  void *context)
{
    copy_all(into, from, NULL, rename, context);
}

struct profile *copy_profile(const struct profile *from, copy_edit *edit, void *context)
{
    struct profile *copy = profile_new();
    struct profile_header *header = profile_header(copy);
    *header = *profile_header(from);
    copy_stacks(copy, from, edit, context);
    uint64_t before = weight_sampled(from), after = weight_sampled(copy);
    if (header->observations && after < before) {
        header->observations = (uint64_t)((__uint128_t)header->observations * after / before);
        header->observations += after && !header->observations; /* 0 would mean unknown */
    }
    if (profile_stack_count(copy) < profile_stack_count(from))
        memset(header->columns.observations, 0, sizeof header->columns.observations);
    if (profile_unsampled(copy) < profile_unsampled(from))
        header->unsampled_hidden += profile_unsampled(from) - profile_unsampled(copy);
    return copy;
}

struct profile *copy_filtered(const struct profile *from, copy_edit *edit, void *context)
{
    struct profile *copy = copy_profile(from, edit, context);
    profile_header(copy)->unfiltered = weight_unfiltered(from);
    if (profile_total(copy) < profile_total(from))
        comments_outdate(copy);
    return copy;
}

struct selection {
    struct order_row *rows; /* in alphabetical order */
    size_t count;
    uint32_t *ranks;
};

static void keep_selected(struct profile_stack *stack, void *context)
{
    const struct selection *selection = context;
    struct order_row wanted = {.frames = stack->frames, .depth = stack->depth};
    for (size_t low = 0, high = selection->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = order_compare(&wanted, &selection->rows[middle], selection->ranks);
        if (order == 0)
            return;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *stack = COPY_DROPPED;
}

struct profile *copy_heaviest(const struct profile *from, size_t limit)
{
    size_t count;
    struct selection selection = {order_rows(from, &count), 0, order_frame_ranks(from)};
    selection.count = count < limit ? count : limit;
    order_by_weight(from, selection.rows, count);
    qsort_r(selection.rows, selection.count, sizeof *selection.rows, order_compare,
            selection.ranks);
    struct profile *copy = count > limit ? copy_filtered(from, keep_selected, &selection)
                                         : copy_profile(from, NULL, NULL);
    if (count > limit) {
        char *note =
            alloc_format(COMMENTS_LIMITED "%zu heaviest of %zu stacks: %.1f%% of the profile.",
                         limit, count, weight_filtered_percent(copy));
        profile_comment(copy, note);
        free(note);
    }
    free(selection.rows);
    free(selection.ranks);
    return copy;
}

struct rounding {
    uint64_t one, carried;
};

static void round_weight(struct profile_stack *stack, void *context)
{
    struct rounding *rounding = context;
    rounding->carried += stack->weight % rounding->one;
    stack->weight = stack->weight / rounding->one + rounding->carried / rounding->one;
    rounding->carried %= rounding->one;
}

struct profile *copy_rounded(const struct profile *from)
{
    uint64_t one = weight_one(profile_header(from)->decimals);
    struct profile *copy = copy_profile(from, round_weight, &(struct rounding){one, one / 2});
    profile_header(copy)->decimals = 0;
    profile_header(copy)->observations = profile_header(from)->observations;
    profile_header(copy)->unsampled_hidden = profile_header(from)->unsampled_hidden / one;
    profile_header(copy)->unfiltered = (profile_header(from)->unfiltered + one / 2) / one;
    return copy;
}
