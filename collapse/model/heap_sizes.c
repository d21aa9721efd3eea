#include "collapse/model/heap_sizes.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define START "heap_size vms="

struct row {
    const char *name;
    uint64_t vms, peak;
    struct heap_point first, last;
};

void heap_sizes_add(struct profile *profile, const struct heap_series *series)
{
    char *text;
    size_t size;
    FILE *out = alloc_stream(&text, &size);
    uint64_t start_ms = series->points->time_ms;
    fprintf(out, START "%" PRIu64 " peak=%" PRIu64 " start_ms=%" PRIu64 " points=", series->vms,
            series->peak, start_ms);
    for (size_t i = 0; i < series->count; i++)
        fprintf(out, "%s%" PRIu64 ":%" PRIu64, i ? "," : "", series->points[i].time_ms - start_ms,
                series->points[i].bytes);
    fprintf(out, " of=%s", series->name);
    fclose(out);
    profile_comment(profile, text);
    free(text);
}

bool heap_sizes_is_comment(const char *text)
{
    return text_starts_with(text, START);
}

/* Passes the label and the number after it. */
static bool take(char **text, const char *label, uint64_t *number)
{
    bool is_there = text_starts_with(*text, label);
    if (is_there)
        *number = strtoull(*text + strlen(label), text, 10);
    return is_there;
}

static bool parse(char *text, struct row *row)
{
    uint64_t start_ms;
    if (!take(&text, START, &row->vms) || !take(&text, " peak=", &row->peak) ||
        !take(&text, " start_ms=", &start_ms) || !take(&text, " points=", &row->first.time_ms) ||
        !take(&text, ":", &row->first.bytes))
        return false;
    for (row->last = row->first; take(&text, ",", &row->last.time_ms);)
        take(&text, ":", &row->last.bytes);
    row->first.time_ms += start_ms;
    row->last.time_ms += start_ms;
    row->name = text_starts_with(text, " of=") ? text + strlen(" of=") : NULL;
    return row->name;
}

static void join(struct row *row, const struct row *more)
{
    row->peak = row->peak > more->peak ? row->peak : more->peak;
    if (more->first.time_ms < row->first.time_ms)
        row->first = more->first;
    if (more->last.time_ms > row->last.time_ms) {
        row->last = more->last;
        row->vms = more->vms;
    }
}

static int by_size(const void *left_row, const void *right_row)
{
    const struct row *left = left_row, *right = right_row;
    if (left->last.bytes != right->last.bytes)
        return left->last.bytes < right->last.bytes ? 1 : -1;
    return strcmp(left->name, right->name);
}

char **heap_sizes_lines(const struct profile *profile)
{
    struct row *rows = alloc_zeroed(profile_comment_count(profile) + 1, sizeof *rows), row;
    struct table *names = table_new(0);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++) {
        bool is_new;
        if (!parse((char *)profile_comment_text(profile, i), &row))
            continue;
        struct row *known = &rows[table_add(names, row.name, strlen(row.name), &is_new)];
        if (is_new)
            *known = row;
        join(known, &row);
    }
    size_t count = table_count(names);
    char **lines = alloc_zeroed(count + 1, sizeof *lines);
    qsort(rows, count, sizeof *rows, by_size);
    for (size_t i = 0; i < count; i++)
        lines[i] = alloc_format(
            "%9s %9s %9s %6" PRIu64 "  %s", weight_size((double)rows[i].first.bytes).text,
            weight_size((double)rows[i].peak).text, weight_size((double)rows[i].last.bytes).text,
            rows[i].vms, rows[i].name);
    table_free(names);
    free(rows);
    return lines;
}

void heap_sizes_print(const struct profile *profile, size_t most_rows, FILE *out)
{
    char **lines = heap_sizes_lines(profile);
    size_t count = 0;
    for (; lines[count]; free(lines[count++]))
        if (!most_rows || count < most_rows)
            fprintf(out, "%s%s\n", count ? "" : "\n" HEAP_SIZES_HEADING "\n", lines[count]);
    if (most_rows && count > most_rows)
        fprintf(out, "... and %zu more\n", count - most_rows);
    free(lines);
}
