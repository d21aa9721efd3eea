#include "agent/sink/top/top_table.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/copy.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void add_up(struct profile *sum, const struct profile *part, copy_edit *edit, void *context)
{
    struct profile_header *header = profile_header(sum);
    header->mode = profile_header(part)->mode;
    header->frequency = profile_header(part)->frequency;
    header->duration_ns += profile_header(part)->duration_ns;
    copy_stacks(sum, part, edit, context);
}

void top_add(struct top_table *table, const struct profile *period)
{
    if (!table->whole)
        table->whole = profile_new();
    add_up(table->whole, period, NULL, NULL);
    profile_clear_comments(table->whole);
    profile_free(table->periods[TOP_PERIODS - 1]);
    memmove(table->periods + 1, table->periods, (TOP_PERIODS - 1) * sizeof(struct profile *));
    table->periods[0] = copy_profile(period, NULL, NULL);
}

void top_clear(struct top_table *table)
{
    for (unsigned i = 0; i < TOP_PERIODS; i++)
        profile_free(table->periods[i]);
    profile_free(table->whole);
    *table = (struct top_table){.mailboxes = table->mailboxes};
}

static void keep_chosen(struct profile_stack *stack, void *context)
{
    const struct label *only = context;
    if (only->key && strcmp(labels_value(stack->labels, only->key), only->value) != 0)
        *stack = COPY_DROPPED;
}

static bool is_level(const struct profile *profile)
{
    const struct profile_mode *mode = profile_header(profile)->mode;
    return mode && mode->counts & MODE_COUNTS_RELEASES;
}

static struct profile *chosen(const struct top_table *table, struct top_view view)
{
    struct profile *sum = profile_new();
    const struct profile *latest = table->periods[0];
    if (latest && is_level(latest))
        view.periods = 1;
    if (!view.periods && table->whole)
        add_up(sum, table->whole, keep_chosen, &view.only);
    for (unsigned i = 0; i < view.periods && i < TOP_PERIODS && table->periods[i]; i++)
        add_up(sum, table->periods[i], keep_chosen, &view.only);
    return sum;
}

/* As top shows CPU time: 100 is one thread, all the time. */
static double load_percent(const struct profile *profile, uint64_t weight)
{
    const struct profile_header *header = profile_header(profile);
    double per_second = weight_is_time(profile) ? 1e6 : header->frequency;
    double full = per_second * (double)header->duration_ns / 1e9;
    return full > 0 ? 100 * (double)weight / full : 0;
}

static void list_functions(struct sheet *sheet, const struct profile *profile, bool by_total,
                           size_t limit)
{
    struct tally *tally =
        tally_new(profile, &(struct tally_options){.charge_unnamed = true, .by_total = by_total});
    sheet->heading = by_total ? "   Self  *Total  Function" : "  *Self   Total  Function";
    sheet->count = tally->count < limit ? tally->count : limit;
    sheet->rows = alloc_zeroed(sheet->count + 1, sizeof *sheet->rows);
    for (size_t i = 0; i < sheet->count; i++) {
        const struct tally_row *row = &tally->rows[i];
        sheet->rows[i].text =
            alloc_format("%6.1f%% %6.1f%%  %s", weight_percent(profile, row->self),
                         weight_percent(profile, row->total), row->text);
    }
    tally_free(tally);
}

/* A thread or a service. */
struct owner {
    const char *value, *thread;
    uint64_t weight;
    const uint64_t *mailbox; /* NULL if it is not known */
};

static int by_weight(const void *left, const void *right)
{
    const struct owner *one = left, *other = right;
    if (one->weight != other->weight)
        return one->weight < other->weight ? 1 : -1;
    return strcmp(one->value, other->value);
}

static struct sheet_row owner_row(const struct profile *profile, const char *key,
                                  const struct owner *owner, bool has_mailboxes)
{
    struct profile *own =
        copy_profile(profile, keep_chosen, &(struct label){.key = key, .value = owner->value});
    struct tally *tally = tally_new(own, &(struct tally_options){.charge_unnamed = true});
    char *name = owner->thread
                     ? alloc_format("%-7s %s", *owner->value ? owner->value : "0", owner->thread)
                     : alloc_string(owner->value);
    struct weight_text load = weight_rounded(profile, owner->weight);
    if (weight_unit(profile) != UNIT_BYTES)
        snprintf(load.text, sizeof load.text, "%.1f%%", load_percent(profile, owner->weight));
    char mailbox[32] = "";
    if (owner->mailbox)
        snprintf(mailbox, sizeof mailbox, "%" PRIu64, *owner->mailbox);
    char *text = alloc_format("%6.1f%% %*s  %-24s %*s%s%s", weight_percent(profile, owner->weight),
                              weight_unit(profile) == UNIT_BYTES ? 9 : 7, load.text, name,
                              has_mailboxes ? 7 : 0, mailbox, has_mailboxes ? "  " : "",
                              tally->count ? tally->rows[0].text : "");
    free(name);
    tally_free(tally);
    profile_free(own);
    return (struct sheet_row){text, alloc_string(owner->value)};
}

/* A service that is blocked has no samples, and its mailbox is the one to see. */
static void add_mailboxes(struct owner *owners, struct table *numbers,
                          const struct table *mailboxes)
{
    for (uint32_t i = 0; i < table_count(mailboxes); i++) {
        size_t size;
        const char *name = table_key(mailboxes, i, &size);
        const uint64_t *length = table_value(mailboxes, i);
        uint32_t number =
            *length ? table_add(numbers, name, size, NULL) : table_find(numbers, name, size);
        if (number != TABLE_ABSENT)
            owners[number] = (struct owner){name, NULL, owners[number].weight, length};
    }
}

static const char *owners_heading(bool are_threads, bool are_sizes, bool has_mailboxes)
{
    if (are_threads)
        return are_sizes ? " *Share      Size  Thread                   Largest function"
                         : " *Share    Load  Thread                   Hottest function";
    if (has_mailboxes)
        return are_sizes ? " *Share      Size  Service                  Mailbox  Largest function"
                         : " *Share    Load  Service                  Mailbox  Hottest function";
    return are_sizes ? " *Share      Size  Service                  Largest function"
                     : " *Share    Load  Service                  Hottest function";
}

static void list_owners(struct sheet *sheet, const struct profile *profile, const char *key,
                        const struct table *mailboxes, size_t limit)
{
    bool are_threads = strcmp(key, LABEL_TID) == 0, has_mailboxes = mailboxes && !are_threads;
    struct table *numbers = table_new(0);
    struct owner *owners =
        alloc_zeroed(profile_stack_count(profile) + (mailboxes ? table_count(mailboxes) : 0) + 1,
                     sizeof *owners);
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        const char *value = labels_value(stack.labels, key);
        if (!are_threads && !*value)
            continue;
        struct owner *owner = &owners[table_add(numbers, value, strlen(value), NULL)];
        *owner =
            (struct owner){value, are_threads ? labels_value(stack.labels, LABEL_THREAD) : NULL,
                           owner->weight + stack.weight, NULL};
    }
    if (has_mailboxes)
        add_mailboxes(owners, numbers, mailboxes);
    qsort(owners, table_count(numbers), sizeof *owners, by_weight);
    sheet->heading = owners_heading(are_threads, weight_unit(profile) == UNIT_BYTES, has_mailboxes);
    sheet->count = table_count(numbers) < limit ? table_count(numbers) : limit;
    sheet->rows = alloc_zeroed(sheet->count + 1, sizeof *sheet->rows);
    for (size_t i = 0; i < sheet->count; i++)
        sheet->rows[i] = owner_row(profile, key, &owners[i], has_mailboxes);
    table_free(numbers);
    free(owners);
}

static void list_heaps(struct sheet *sheet, const struct profile *profile, size_t limit)
{
    char **lines = heap_sizes_lines(profile);
    sheet->heading = HEAP_SIZES_HEADING;
    sheet->rows = alloc_zeroed(profile_comment_count(profile) + 1, sizeof *sheet->rows);
    for (char **line = lines; *line; line++)
        if (sheet->count < limit)
            sheet->rows[sheet->count++] = (struct sheet_row){*line, alloc_string("")};
        else
            free(*line);
    free(lines);
}

static char *headline_of(const struct profile *profile, bool is_recent)
{
    uint64_t total = profile_total(profile);
    const char *mode = weight_mode(profile);
    struct weight_text amount = weight_with_unit(profile, total);
    char load[32] = "";
    if (is_level(profile))
        return alloc_format("%s: %s of what was allocated since the start", mode, amount.text);
    if (weight_unit(profile) != UNIT_BYTES)
        snprintf(load, sizeof load, ", load %.0f%%", load_percent(profile, total));
    return alloc_format("%s%s%s in %s %.1f s%s", mode, mode[0] ? ": " : "", amount.text,
                        is_recent ? "the last" : "all",
                        (double)profile_header(profile)->duration_ns / 1e9, load);
}

bool top_lists_heaps(const struct top_view *view)
{
    return view->rows && strcmp(view->rows, TOP_HEAPS) == 0;
}

struct sheet top_sheet(const struct top_table *table, const struct top_view *view, size_t limit)
{
    struct top_view shown = *view;
    bool lists_heaps = top_lists_heaps(view);
    if (lists_heaps && !shown.periods)
        shown.periods = TOP_PERIODS;
    struct profile *profile = chosen(table, shown);
    struct sheet sheet = {.headline = headline_of(profile, shown.periods)};
    if (!view->rows)
        list_functions(&sheet, profile, view->by_total, limit);
    else if (lists_heaps)
        list_heaps(&sheet, profile, limit);
    else
        list_owners(&sheet, profile, view->rows, table->mailboxes, limit);
    profile_free(profile);
    return sheet;
}

void sheet_free(struct sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        free(sheet->rows[i].text);
        free(sheet->rows[i].value);
    }
    free(sheet->rows);
    free(sheet->headline);
    *sheet = (struct sheet){0};
}
