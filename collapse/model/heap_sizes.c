#include "collapse/model/heap_sizes.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SIZES "heap_size vms="
#define COLLECTIONS "#collections start_ms="
#define NS_PER_MS 1000000

/* What one comment says, or all those of one name. */
struct parsed {
    const char *name;
    uint64_t vms, peak;
    uint64_t last_ms; /* of the point that `vms` goes with */
    bool is_asked_for;
    struct buffer points, collections;
};

void heap_sizes_add(struct profile *profile, const struct heap_series *series)
{
    char *text;
    size_t size;
    FILE *out = alloc_stream(&text, &size);
    uint64_t start_ms = series->points->time_ms;
    fprintf(out, "%s" SIZES "%" PRIu64 " peak=%" PRIu64 " start_ms=%" PRIu64 " points=",
            series->is_glimpsed ? "#" : "", series->vms, series->peak, start_ms);
    for (size_t i = 0; i < series->count; i++)
        fprintf(out, "%s%" PRIu64 ":%" PRIu64, i ? "," : "", series->points[i].time_ms - start_ms,
                series->points[i].bytes);
    fprintf(out, " of=%s", series->name);
    fclose(out);
    profile_comment(profile, text);
    free(text);
    if (!series->collection_count)
        return;
    out = alloc_stream(&text, &size);
    start_ms = MIN(start_ms, *series->collections);
    fprintf(out, COLLECTIONS "%" PRIu64 " times=", start_ms);
    for (size_t i = 0; i < series->collection_count; i++)
        fprintf(out, "%s%" PRIu64, i ? "," : "", series->collections[i] - start_ms);
    fprintf(out, " of=%s", series->name);
    fclose(out);
    profile_comment(profile, text);
    free(text);
}

bool heap_sizes_is_comment(const char *text)
{
    return text_starts_with(text + (*text == '#'), SIZES) || text_starts_with(text, COLLECTIONS);
}

/* Passes the label and the number after it. */
static bool take(char **text, const char *label, uint64_t *number)
{
    bool is_there = text_starts_with(*text, label);
    if (is_there)
        *number = strtoull(*text + strlen(label), text, 10);
    return is_there;
}

/* Reuses the buffers. */
static bool parse(char *text, struct parsed *parsed)
{
    uint64_t start_ms;
    struct heap_point point;
    *parsed = (struct parsed){.points = parsed->points, .collections = parsed->collections};
    parsed->points.size = parsed->collections.size = 0;
    if (take(&text, COLLECTIONS, &start_ms)) {
        for (const char *label = " times="; take(&text, label, &point.time_ms); label = ",")
            buffer_append(&parsed->collections, &(uint64_t){start_ms + point.time_ms},
                          sizeof(uint64_t));
    } else {
        parsed->is_asked_for = *text != '#';
        text += !parsed->is_asked_for;
        if (!take(&text, SIZES, &parsed->vms) || !take(&text, " peak=", &parsed->peak) ||
            !take(&text, " start_ms=", &start_ms))
            return false;
        for (const char *label = " points=";
             take(&text, label, &point.time_ms) && take(&text, ":", &point.bytes); label = ",") {
            parsed->last_ms = point.time_ms += start_ms;
            buffer_append(&parsed->points, &point, sizeof point);
        }
    }
    parsed->name = text_starts_with(text, " of=") ? text + strlen(" of=") : NULL;
    return parsed->name && (parsed->points.size || parsed->collections.size);
}

static void join(struct table *names, const struct parsed *more)
{
    uint32_t number = table_add(names, more->name, strlen(more->name), NULL);
    struct parsed *all = table_value(names, number);
    all->name = table_key(names, number, NULL);
    all->peak = MAX(all->peak, more->peak);
    all->is_asked_for |= more->is_asked_for;
    if (more->points.size && more->last_ms >= all->last_ms) {
        all->last_ms = more->last_ms;
        all->vms = more->vms;
    }
    if (more->points.size)
        buffer_append(&all->points, more->points.bytes, more->points.size);
    if (more->collections.size)
        buffer_append(&all->collections, more->collections.bytes, more->collections.size);
}

/* Also for points, which begin with their time. */
static int by_time(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static int by_last_size(const void *left_series, const void *right_series)
{
    const struct heap_series *left = left_series, *right = right_series;
    uint64_t one = left->points[left->count - 1].bytes;
    uint64_t other = right->points[right->count - 1].bytes;
    return one != other ? (one < other) - (one > other) : strcmp(left->name, right->name);
}

static size_t sort_by_time(struct buffer *items, size_t size)
{
    if (items->size)
        qsort(items->bytes, items->size / size, size, by_time);
    return items->size / size;
}

static struct heap_series series_of(struct parsed *parsed)
{
    return (struct heap_series){
        .name = parsed->name,
        .vms = parsed->vms,
        .peak = parsed->peak,
        .points = (const struct heap_point *)parsed->points.bytes,
        .count = sort_by_time(&parsed->points, sizeof(struct heap_point)),
        .collections = (const uint64_t *)parsed->collections.bytes,
        .collection_count = sort_by_time(&parsed->collections, sizeof(uint64_t)),
        .is_glimpsed = !parsed->is_asked_for,
    };
}

/* Shortens what one comment says. */
static void cut(struct parsed *parsed, uint64_t from_ms, uint64_t to_ms)
{
    struct heap_series whole = series_of(parsed);
    struct heap_point *points = (struct heap_point *)parsed->points.bytes;
    uint64_t *collections = (uint64_t *)parsed->collections.bytes, peak = 0;
    size_t count = 0;
    for (size_t i = 0; i < whole.count; i++) {
        struct heap_point point = points[i];
        if (point.time_ms < from_ms && i + 1 < whole.count && points[i + 1].time_ms >= to_ms)
            point.time_ms = from_ms;
        if (point.time_ms < from_ms || point.time_ms >= to_ms)
            continue;
        points[count++] = point;
        peak = MAX(peak, point.bytes);
    }
    parsed->peak = count < whole.count ? peak : parsed->peak;
    parsed->points.size = count * sizeof *points;
    count = 0;
    for (size_t i = 0; i < whole.collection_count; i++)
        if (collections[i] >= from_ms && collections[i] < to_ms)
            collections[count++] = collections[i];
    parsed->collections.size = count * sizeof *collections;
}

static struct heap_sizes *read_range(const struct profile *profile, uint64_t from_ms,
                                     uint64_t to_ms)
{
    struct heap_sizes *sizes = alloc_zeroed(1, sizeof *sizes);
    struct parsed one = {0};
    sizes->names = table_new(sizeof one);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++) {
        if (!parse((char *)profile_comment_text(profile, i), &one))
            continue;
        cut(&one, from_ms, to_ms);
        join(sizes->names, &one);
    }
    free(one.points.bytes);
    free(one.collections.bytes);
    sizes->series = alloc_zeroed(table_count(sizes->names) + 1, sizeof *sizes->series);
    for (uint32_t i = 0; i < table_count(sizes->names); i++) {
        sizes->series[sizes->count] = series_of(table_value(sizes->names, i));
        sizes->count += sizes->series[sizes->count].count > 0;
    }
    qsort(sizes->series, sizes->count, sizeof *sizes->series, by_last_size);
    return sizes;
}

struct heap_sizes *heap_sizes_of(const struct profile *profile)
{
    return read_range(profile, 0, UINT64_MAX);
}

void heap_sizes_free(struct heap_sizes *sizes)
{
    for (uint32_t i = 0; i < table_count(sizes->names); i++) {
        struct parsed *parsed = table_value(sizes->names, i);
        free(parsed->points.bytes);
        free(parsed->collections.bytes);
    }
    table_free(sizes->names);
    free(sizes->series);
    free(sizes);
}

void heap_sizes_cut(struct profile *profile, uint64_t from_ns, uint64_t to_ns)
{
    struct heap_sizes *sizes =
        read_range(profile, from_ns / NS_PER_MS, to_ns / NS_PER_MS + (to_ns % NS_PER_MS != 0));
    profile_drop_comments(profile, heap_sizes_is_comment);
    for (size_t i = 0; i < sizes->count; i++)
        heap_sizes_add(profile, &sizes->series[i]);
    heap_sizes_free(sizes);
}

char *heap_sizes_line(const struct heap_series *series)
{
    return alloc_format("%9s %9s %9s %6" PRIu64 "  %s",
                        weight_size((double)series->points->bytes).text,
                        weight_size((double)series->peak).text,
                        weight_size((double)series->points[series->count - 1].bytes).text,
                        series->vms, series->name);
}

char **heap_sizes_lines(const struct profile *profile)
{
    struct heap_sizes *sizes = heap_sizes_of(profile);
    char **lines = alloc_zeroed(sizes->count + 1, sizeof *lines), **next = lines;
    for (size_t i = 0; i < sizes->count; i++)
        if (!sizes->series[i].is_glimpsed)
            *next++ = heap_sizes_line(&sizes->series[i]);
    heap_sizes_free(sizes);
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
