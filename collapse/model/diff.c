#include "collapse/model/diff.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/copy.h"
#include "collapse/model/margin.h"
#include "collapse/model/weight.h"

#include <ctype.h>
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

struct alignment {
    struct table *definitions;
    const struct labels_by *by;
};

static bool shows_unwanted(const char *name, const char *key, const struct labels_by *by)
{
    for (size_t i = 0; i < by->count; i++)
        if (strcmp(by->keys[i], key) == 0)
            return false;
    return labels_frame_shows(name, key);
}

/* `[pid 123]` becomes `[pid]`, and `[thread 124 worker]` becomes `[thread worker]`. */
static char *without_id(const char *name, const struct labels_by *by)
{
    bool is_thread =
        text_starts_with(name, "[thread ") && isdigit((unsigned char)name[strlen("[thread ")]);
    if (!is_thread && !shows_unwanted(name, LABEL_PID, by) &&
        !shows_unwanted(name, LABEL_TID, by) && !shows_unwanted(name, LABEL_HANDLE, by))
        return alloc_string(name);
    const char *space = strchr(name, ' '), *end = space + 1 + strcspn(space + 1, " ]");
    return alloc_format("%.*s%s", (int)(space - name), name, end);
}

/* An edit above a function moves it. It is known again if its name is its own on both sides. */
static uint32_t align_frame(struct profile *into, const struct profile *from, uint32_t number,
                            void *context)
{
    const struct alignment *alignment = context;
    struct profile_frame frame = *profile_frame(from, number);
    const struct definitions *seen = definitions_of(alignment->definitions, &frame);
    if (seen->count[OLD] == ONE && seen->count[NEW] == ONE && !is_anonymous(frame.name))
        frame.start_line = seen->line[NEW];
    frame.line = frame.start_line;
    char *name = without_id(frame.name, alignment->by);
    frame.name = name;
    number = profile_intern(into, &frame);
    free(name);
    return number;
}

struct diff *diff_new(const struct profile *old, const struct profile *new,
                      const struct labels_by *by)
{
    struct table *definitions = table_new(sizeof(struct definitions));
    note_definitions(definitions, old, OLD);
    note_definitions(definitions, new, NEW);
    struct diff *diff = alloc_zeroed(1, sizeof *diff);
    *diff = (struct diff){.old = old, .new = new, .both = profile_new()};
    diff->in_bytes = weight_unit(new) == UNIT_BYTES && weight_unit(old) == UNIT_BYTES;
    copy_renamed(diff->both, old, align_frame, &(struct alignment){definitions, by});
    uint32_t old_count = profile_stack_count(diff->both);
    struct order_row *old_rows = order_unsorted_rows(diff->both);
    copy_renamed(diff->both, new, align_frame, &(struct alignment){definitions, by});
    table_free(definitions);

    /* Stacks keep their numbers, so what each has gained is the new profile's. */
    diff->rows = order_unsorted_rows(diff->both);
    for (uint32_t i = 0; i < old_count; i++) {
        diff->rows[i].old_weight = old_rows[i].weight;
        diff->rows[i].weight -= old_rows[i].weight;
    }
    free(old_rows);
    diff->count = order_merge(diff->both, diff->rows, profile_stack_count(diff->both));
    return diff;
}

void diff_free(struct diff *diff)
{
    profile_free(diff->both);
    free(diff->rows);
    free(diff);
}

/* Two periods of live memory share most of their samples, so the error is less than can be told. */
static struct diff_change change_in_bytes(const struct diff *diff, double before, double after)
{
    const struct profile_mode *mode = profile_header(diff->new)->mode;
    double old_total = weight_amount(diff->old, profile_total(diff->old));
    double new_total = weight_amount(diff->new, profile_total(diff->new));
    double old_count = margin_of(diff->old).observations;
    double new_count = margin_of(diff->new).observations;
    double scale = 100 / fmax(1, fmax(old_total, new_total)), points = scale * (after - before);
    double error =
        old_count > 0 && new_count > 0 && mode && !(mode->counts & MODE_COUNTS_RELEASES)
            ? 3 * scale * sqrt(before * old_total / old_count + after * new_total / new_count)
            : -1;
    return (struct diff_change){points, error, fabs(points) <= error};
}

struct diff_change diff_change(const struct diff *diff, uint64_t old_weight, uint64_t new_weight)
{
    if (diff->in_bytes)
        return change_in_bytes(diff, weight_amount(diff->old, old_weight),
                               weight_amount(diff->new, new_weight));
    double before = weight_percent(diff->old, old_weight);
    double after = weight_percent(diff->new, new_weight), points = after - before;
    double error = margin_of_change(margin_of(diff->old), before, margin_of(diff->new), after);
    return (struct diff_change){points, error, fabs(points) <= error};
}

struct comparison {
    const struct diff *diff;
    bool by_total;
};

static struct diff_change change_of(const struct comparison *comparison,
                                    const struct tally_row *row)
{
    return comparison->by_total ? diff_change(comparison->diff, row->old_total, row->total)
                                : diff_change(comparison->diff, row->old_self, row->self);
}

static int by_change(const void *left_row, const void *right_row, void *comparison)
{
    const struct tally_row *left = left_row, *right = right_row;
    struct diff_change of_left = change_of(comparison, left),
                       of_right = change_of(comparison, right);
    if (of_left.is_chance != of_right.is_chance)
        return of_left.is_chance ? 1 : -1;
    double larger = fabs(of_right.points) - fabs(of_left.points);
    return larger != 0 ? (larger > 0) - (larger < 0) : strcmp(left->text, right->text);
}

struct tally *diff_tally(const struct diff *diff, const struct tally_options *options)
{
    struct tally *tally = tally_of_rows(diff->both, diff->rows, diff->count, options);
    size_t roots = tally->root_count;
    qsort_r(tally->rows, roots, sizeof *tally->rows, by_change, &(struct comparison){diff, true});
    qsort_r(tally->rows + roots, tally->count - roots, sizeof *tally->rows, by_change,
            &(struct comparison){diff, options->by_total});
    return tally;
}
