#include "collapse/write/services.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/by_label.h"
#include "collapse/model/filter.h"
#include "collapse/model/margin.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_WIDTH = 16,
    MOST_WIDTH = 32,
};

/* Stacks that share a row. */
struct group {
    const char *name;
    uint64_t weight;
    struct order_row *stacks;
    size_t count, capacity;
};

struct sheet {
    const struct profile *profile;
    struct margin margin;
    const char *title, *indent;
    int width; /* of the names */
    FILE *out;
};

static void add_stack(struct group *group, struct order_row stack)
{
    group->stacks = alloc_grow(group->stacks, &group->capacity, group->count + 1, sizeof stack);
    group->stacks[group->count++] = stack;
    group->weight += stack.weight;
}

static int by_weight(const void *left_group, const void *right_group)
{
    const struct group *left = left_group, *right = right_group;
    if (left->weight != right->weight)
        return left->weight < right->weight ? 1 : -1;
    return strcmp(left->name, right->name);
}

static void put_name(const struct sheet *sheet, const char *name)
{
    int width = sheet->width;
    for (const char *at = name; *at; at++)
        width += (*at & 0xc0) == 0x80; /* the rest of a character */
    fprintf(sheet->out, "%s%-*s ", sheet->indent, width, name);
}

static void put_row(const struct sheet *sheet, const struct group *group)
{
    if (!group->weight)
        return;
    put_name(sheet, group->name);
    heading_share(sheet->profile, sheet->margin, group->weight, sheet->out);
    if (group->count) {
        struct tally *tally = tally_of_rows(sheet->profile, group->stacks, group->count,
                                            &(struct tally_options){.charge_unnamed = true});
        fprintf(sheet->out, "  %s", tally->rows->text);
        tally_free(tally);
    }
    fputc('\n', sheet->out);
}

/* Sets the width, and returns how many services get a row of their own. */
static size_t put_heading(struct sheet *sheet, const struct group *services, size_t count,
                          size_t most_rows)
{
    size_t shown = most_rows && most_rows < count ? most_rows : count;
    for (size_t i = 0; i < shown; i++)
        if (strlen(services[i].name) <= MOST_WIDTH && (int)strlen(services[i].name) > sheet->width)
            sheet->width = (int)strlen(services[i].name);
    put_name(sheet, sheet->title);
    fprintf(sheet->out, " Share%*s  Hottest function\n", sheet->margin.observations > 0 ? 15 : 10,
            heading_unit(sheet->profile));
    return shown;
}

static void put_table(struct sheet *sheet, struct group *services, size_t count, size_t most_rows)
{
    char name[32];
    struct group rest = {.name = name};
    qsort(services, count, sizeof *services, by_weight);
    size_t shown = put_heading(sheet, services, count, most_rows);
    for (size_t i = 0; i < count; i++) {
        if (i < shown)
            put_row(sheet, &services[i]);
        for (size_t place = 0; i >= shown && place < services[i].count; place++)
            add_stack(&rest, services[i].stacks[place]);
    }
    snprintf(name, sizeof name, "[%zu more]", count - shown);
    put_row(sheet, &rest);
    free(rest.stacks);
}

static void print_values(const struct profile *profile, const char *key, size_t most_rows,
                         const char *indent, FILE *out)
{
    char without[LABELS_KEY_SIZE + sizeof "[no ]"];
    snprintf(without, sizeof without, "[no %s]", key);
    struct table *names = table_new(0);
    uint32_t *of_stack = by_label_numbers(profile, key, names);
    uint32_t count = table_count(names);
    struct group *services = alloc_zeroed(count + 1, sizeof *services);
    struct group outside = {.name = without}, unsampled = {.name = PROFILE_NOT_SAMPLED};
    for (uint32_t i = 0; i < count; i++)
        services[i].name = table_key(names, i, NULL);
    for (uint32_t i = 0; count && i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (of_stack[i] == TABLE_ABSENT && profile_is_unsampled(profile, &stack))
            unsampled.weight += stack.weight;
        else
            add_stack(of_stack[i] == TABLE_ABSENT ? &outside : &services[of_stack[i]],
                      (struct order_row){.frames = stack.frames,
                                         .depth = filter_telling_depth(profile, &stack),
                                         .weight = stack.weight});
    }
    if (count) {
        const char *title = strcmp(key, LABEL_SERVICE) == 0 ? "Service" : key;
        struct sheet sheet = {profile, margin_of(profile), title, indent, LEAST_WIDTH, out};
        put_table(&sheet, services, count, most_rows);
        put_row(&sheet, &outside);
        put_row(&sheet, &unsampled);
        fputc('\n', out);
    }
    for (uint32_t i = 0; i < count; i++)
        free(services[i].stacks);
    free(outside.stacks);
    free(services);
    free(of_stack);
    table_free(names);
}

void services_print(const struct profile *profile, size_t most_rows, const char *indent, FILE *out)
{
    print_values(profile, LABEL_SERVICE, most_rows, indent, out);
}

void services_print_labels(const struct profile *profile, const struct labels_by *by,
                           size_t most_rows, const char *indent, FILE *out)
{
    for (size_t i = 0; by && i < by->count; i++)
        if (labels_rank(by->keys[i]) == LABELS_OTHER_RANK)
            print_values(profile, by->keys[i], most_rows, indent, out);
}
