#include "collapse/write/waits.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/awaited.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

enum {
    FRAMES = 4 /* what is awaited, and its callers */
};

/* Frames' numbers plus one, leaf first, up to a 0. */
struct place {
    uint32_t frames[FRAMES];
};

struct row {
    const struct place *place;
    uint64_t weight;
    uint32_t number;
};

static struct place place_of(const struct profile *profile, const struct profile_stack *stack)
{
    size_t depth = awaited_depth(profile, stack), count = 1;
    struct place place = {{stack->frames[depth - 1] + 1}};
    while (--depth && count < FRAMES)
        if (awaited_is_own(profile_frame(profile, stack->frames[depth - 1])))
            place.frames[count++] = stack->frames[depth - 1] + 1;
    return place;
}

static int by_weight(const void *left, const void *right)
{
    const struct row *one = left, *other = right;
    if (one->weight != other->weight)
        return one->weight < other->weight ? 1 : -1;
    return one->number < other->number ? -1 : 1;
}

static void put_row(const struct profile *profile, const struct row *row, const char *indent,
                    FILE *out)
{
    const uint32_t *frames = row->place->frames;
    fprintf(out, "%s%5.1f%% %10s  %s\n", indent, weight_percent(profile, row->weight),
            weight_rounded(profile, row->weight).text, profile_frame_text(profile, frames[0] - 1));
    for (size_t i = 1; i < FRAMES && frames[i]; i++)
        fprintf(out, "%s%17s    from %s\n", indent, "", profile_frame_text(profile, frames[i] - 1));
}

void waits_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out)
{
    if (!awaited_applies(profile) || !profile_total(profile))
        return;
    struct table *places = table_new(0);
    struct row *rows = alloc_zeroed(profile_stack_count(profile), sizeof *rows);
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        struct place place = place_of(profile, &stack);
        uint32_t number = table_add(places, &place, sizeof place, NULL);
        rows[number] = (struct row){table_key(places, number, NULL),
                                    rows[number].weight + stack.weight, number};
    }
    size_t count = table_count(places);
    qsort(rows, count, sizeof *rows, by_weight);
    fprintf(out, "\n%s%6s %10s  %s\n", indent, "Share", "Time", "Waiting in");
    for (size_t i = 0; i < count && (!most_rows || i < most_rows); i++)
        put_row(profile, &rows[i], indent, out);
    if (most_rows && count > most_rows)
        fprintf(out, "%s... and %zu more\n", indent, count - most_rows);
    free(rows);
    table_free(places);
}
