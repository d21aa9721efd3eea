#include "collapse/model/diff.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/copy.h"
#include "collapse/model/margin.h"
#include "collapse/model/weight.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum side {
    OLD,
    NEW,
};

/* Where the functions of one name and file are defined, on each side. */
struct definitions {
    uint32_t line[2];
    enum {
        NONE,
        ONE,
        SEVERAL
    } count[2];
};

static struct definitions *definitions_of(struct table *table, const struct profile_frame *frame)
{
    char *key = alloc_format("%s;%s", frame->name, frame->file);
    uint32_t number = table_add(table, key, strlen(key), NULL);
    free(key);
    return table_value(table, number);
}

static void note_definitions(struct table *table, const struct profile *profile, enum side side)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        struct definitions *seen = definitions_of(table, frame);
        bool is_other = seen->count[side] != NONE && seen->line[side] != frame->start_line;
        seen->count[side] = is_other || seen->count[side] == SEVERAL ? SEVERAL : ONE;
        seen->line[side] = frame->start_line;
    }
}

static bool is_anonymous(const char *name)
{
    return !strcmp(name, "<anonymous>") || !strcmp(name, "(eval)") ||
           text_ends_with(name, "::__ANON__");
}

/* `[pid 123]` becomes `[pid]`, and `[thread 124 worker]` becomes `[thread worker]`. */
static char *without_id(const char *name)
{
    if (!text_starts_with(name, "[pid ") && !text_starts_with(name, "[thread ") &&
        !text_starts_with(name, "[handle "))
        return alloc_string(name);
    const char *space = strchr(name, ' '), *end = space + 1 + strcspn(space + 1, " ]");
    return alloc_format("%.*s%s", (int)(space - name), name, end);
}

/* An edit above a function moves it. It is known again if its name is its own on both sides. */
static uint32_t align_frame(struct profile *into, const struct profile *from, uint32_t number,
                            void *definitions)
{
    struct profile_frame frame = *profile_frame(from, number);
    const struct definitions *seen = definitions_of(definitions, &frame);
    if (seen->count[OLD] == ONE && seen->count[NEW] == ONE && !is_anonymous(frame.name))
        frame.start_line = seen->line[NEW];
    frame.line = frame.start_line;
    char *name = without_id(frame.name);
    frame.name = name;
    number = profile_intern(into, &frame);
    free(name);
    return number;
}

/* Within `both`, a stack's pid says which side it is from. */
static void mark_side(struct profile_stack *stack, void *side)
{
    stack->labels = (struct profile_labels){.pid = *(enum side *)side};
}

struct diff *diff_new(const struct profile *old, const struct profile *new)
{
    struct table *definitions = table_new(sizeof(struct definitions));
    note_definitions(definitions, old, OLD);
    note_definitions(definitions, new, NEW);
    struct diff *diff = alloc_zeroed(1, sizeof *diff);
    diff->old = copy_renamed(old, align_frame, definitions);
    diff->new = copy_renamed(new, align_frame, definitions);
    table_free(definitions);

    diff->both = profile_new();
    copy_stacks(diff->both, diff->old, mark_side, &(enum side){OLD});
    copy_stacks(diff->both, diff->new, mark_side, &(enum side){NEW});
    diff->rows = order_unsorted_rows(diff->both);
    for (uint32_t i = 0; i < profile_stack_count(diff->both); i++) {
        if (profile_stack(diff->both, i).labels.pid == OLD) {
            diff->rows[i].old_weight = diff->rows[i].weight;
            diff->rows[i].weight = 0;
        }
    }
    diff->count = order_merge(diff->both, diff->rows, profile_stack_count(diff->both));
    return diff;
}

void diff_free(struct diff *diff)
{
    profile_free(diff->old);
    profile_free(diff->new);
    profile_free(diff->both);
    free(diff->rows);
    free(diff);
}

struct diff_change diff_change(const struct diff *diff, uint64_t old_weight, uint64_t new_weight)
{
    double before = weight_percent(diff->old, old_weight);
    double after = weight_percent(diff->new, new_weight), points = after - before;
    double error = margin_of_change(margin_of(diff->old), before, margin_of(diff->new), after);
    return (struct diff_change){points, error, fabs(points) <= error};
}

static void add_side(struct table *functions, const struct profile *profile, enum side side,
                     const struct tally_options *options)
{
    struct tally *tally = tally_new(profile, options);
    for (const struct tally_row *row = tally->rows; row < tally->rows + tally->count; row++) {
        struct diff_function *function =
            table_value(functions, table_add(functions, row->text, strlen(row->text), NULL));
        function->kind = row->kind;
        *(side == OLD ? &function->old_self : &function->self) = row->self;
        *(side == OLD ? &function->old_total : &function->total) = row->total;
    }
    tally_free(tally);
}

static int by_change(const void *left_function, const void *right_function)
{
    const struct diff_function *left = left_function, *right = right_function;
    if (left->change.is_chance != right->change.is_chance)
        return left->change.is_chance ? 1 : -1;
    double larger = fabs(right->change.points) - fabs(left->change.points);
    return larger != 0 ? (larger > 0) - (larger < 0) : strcmp(left->text, right->text);
}

struct diff_function *diff_functions(const struct diff *diff, const struct tally_options *options,
                                     size_t *count)
{
    struct table *table = table_new(sizeof(struct diff_function));
    add_side(table, diff->old, OLD, options);
    add_side(table, diff->new, NEW, options);
    *count = table_count(table);
    struct diff_function *functions = alloc_zeroed(*count, sizeof *functions);
    for (uint32_t i = 0; i < *count; i++) {
        struct diff_function *function = &functions[i];
        *function = *(struct diff_function *)table_value(table, i);
        function->text = alloc_string(table_key(table, i, NULL));
        function->change = options->by_total
                               ? diff_change(diff, function->old_total, function->total)
                               : diff_change(diff, function->old_self, function->self);
    }
    table_free(table);
    qsort(functions, *count, sizeof *functions, by_change);
    return functions;
}

void diff_functions_free(struct diff_function *functions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(functions[i].text);
    free(functions);
}
