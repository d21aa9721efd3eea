#include "collapse/model/tally.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

struct counter {
    struct tally_row row;
    size_t last_stack_plus_one;
    bool passed_over; /* its self weight goes to a caller */
};

bool tally_is_unnamed(const struct profile_frame *frame)
{
    const char *name = frame->name;
    return frame->kind == PROFILE_NATIVE && name[0] == '[' && text_ends_with(name, "]") &&
           (strstr(name, "+0x") || text_starts_with(name, "[0x"));
}

bool tally_is_kind_of_object(const struct profile_frame *frame)
{
    static const char *const kinds[] = {"[string]",   "[table]",  "[function]",
                                        "[userdata]", "[thread]", "[malloc]"};
    for (size_t i = 0; frame->kind == PROFILE_MARKER && i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(frame->name, kinds[i]) == 0)
            return true;
    return false;
}

static bool shows_label(const struct profile_frame *frame, const struct labels_by *by)
{
    for (size_t i = 0; by && frame->kind == PROFILE_ROOT && i < by->count; i++)
        if (labels_frame_shows(frame->name, by->keys[i]))
            return true;
    return false;
}

/* The counter of each frame. Frames that read the same share one. */
static struct counter **assign_counters(struct tally *tally, struct table *counters,
                                        const struct profile *profile,
                                        const struct tally_options *options)
{
    struct counter **of_frame = alloc_zeroed(profile_frame_count(profile), sizeof(void *));
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        struct profile_frame frame = *profile_frame(profile, i);
        frame.line = frame.start_line;
        const char *text =
            profile_frame_text(tally->functions, profile_intern(tally->functions, &frame));
        bool added;
        of_frame[i] = table_value(counters, table_add(counters, text, strlen(text), &added));
        if (added) {
            of_frame[i]->row = (struct tally_row){.text = text, .frame = i, .kind = frame.kind};
            of_frame[i]->row.is_label = shows_label(&frame, options->by);
            of_frame[i]->passed_over = tally_is_kind_of_object(&frame) ||
                                       (options->charge_unnamed && tally_is_unnamed(&frame));
        }
    }
    return of_frame;
}

static void count_stack(struct counter **of_frame, struct order_row stack, size_t number)
{
    size_t leaf = stack.depth - 1;
    while (leaf > 0 && of_frame[stack.frames[leaf]]->passed_over)
        leaf--;
    const struct counter *named = of_frame[stack.frames[leaf]];
    if (named->passed_over || named->row.kind == PROFILE_ROOT)
        leaf = stack.depth - 1;
    of_frame[stack.frames[leaf]]->row.self += stack.weight;
    of_frame[stack.frames[leaf]]->row.old_self += stack.old_weight;
    for (size_t i = 0; i <= leaf; i++) {
        struct counter *counter = of_frame[stack.frames[i]];
        if (counter->last_stack_plus_one == number + 1)
            continue;
        counter->row.total += stack.weight;
        counter->row.old_total += stack.old_weight;
        counter->last_stack_plus_one = number + 1;
    }
}

static int heavier_first(uint64_t left, uint64_t right)
{
    return (left < right) - (left > right);
}

static int by_weight(const void *left_row, const void *right_row, void *context)
{
    const struct tally_row *left = left_row, *right = right_row;
    const struct tally_options *options = context;
    if (left->is_label != right->is_label)
        return left->is_label ? -1 : 1;
    int self = heavier_first(left->self, right->self);
    int total = heavier_first(left->total, right->total);
    if (total && (!self || options->by_total || left->is_label))
        return total;
    return self ? self : strcmp(left->text, right->text);
}

struct tally *tally_of_rows(const struct profile *profile, const struct order_row *rows,
                            size_t count, const struct tally_options *options)
{
    struct tally_options chosen = options ? *options : (struct tally_options){0};
    struct tally *tally = alloc_zeroed(1, sizeof *tally);
    tally->functions = profile_new();
    struct table *counters = table_new(sizeof(struct counter));
    struct counter **of_frame = assign_counters(tally, counters, profile, &chosen);
    for (size_t i = 0; i < count; i++)
        count_stack(of_frame, rows[i], i);

    tally->rows = alloc_zeroed(table_count(counters), sizeof *tally->rows);
    for (uint32_t i = 0; i < table_count(counters); i++) {
        const struct counter *counter = table_value(counters, i);
        bool needs_self =
            counter->passed_over || (counter->row.kind == PROFILE_ROOT && !counter->row.is_label);
        if (needs_self ? counter->row.self || counter->row.old_self
                       : counter->row.total || counter->row.old_total)
            tally->rows[tally->count++] = counter->row;
    }
    qsort_r(tally->rows, tally->count, sizeof *tally->rows, by_weight, &chosen);
    while (tally->root_count < tally->count && tally->rows[tally->root_count].is_label)
        tally->root_count++;
    free(of_frame);
    table_free(counters);
    return tally;
}

struct tally *tally_new(const struct profile *profile, const struct tally_options *options)
{
    struct order_row *rows = order_unsorted_rows(profile);
    struct tally *tally = tally_of_rows(profile, rows, profile_stack_count(profile), options);
    free(rows);
    return tally;
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    profile_free(tally->functions);
    free(tally->rows);
    free(tally);
}
