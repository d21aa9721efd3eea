/* What the page marks on its timeline: stalls, heap sizes and collections, in one time zone. */
#include "collapse/write/html_parts.h"

#include "collapse/base/alloc.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/stall_time.h"
#include "collapse/write/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

struct profile *html_profile_of_stalls(const struct stalls *stalls)
{
    struct profile *profile = stall_time_new();
    for (size_t i = 0; i < stalls->count; i++) {
        char *place = alloc_format("%zu", i + 1);
        stall_time_add(profile, &stalls->items[i], stalls->frames,
                       &(struct label){HTML_STALL_LABEL, place, NULL});
        free(place);
    }
    return profile;
}

void html_put_stalls(const struct stalls *stalls, FILE *out)
{
    static const char *const ends[STALL_ENDS] = {"ended", "goes on", "cut"};
    fprintf(out, "\"stallLimit\":%" PRIu32 ",\"stallsLeftOut\":%" PRIu64 ",\"stalls\":[",
            stalls->limit_ms, stalls->left_out);
    for (const struct stall *stall = stalls->items; stall < stalls->items + stalls->count;
         stall++) {
        fprintf(out,
                "%s{\"start\":%" PRIu64 ",\"duration\":%" PRIu64 ",\"end\":\"%s\",\"inState\":",
                stall > stalls->items ? ",\n" : "", stall->start_ns / 1000000,
                stall->duration_ns / 1000, ends[stall->end]);
        for (size_t i = 0; i < STALL_STATES; i++)
            fprintf(out, "%c%" PRIu64, i ? ',' : '[', stall->in_state_ns[i] / 1000);
        fputs("],\"program\":", out);
        escape_json(stall->program, out);
        fputs(",\"entry\":", out);
        escape_json(stall->entry, out);
        fputs(",\"labels\":", out);
        html_put_labels(stall->labels, out);
        fputc('}', out);
    }
    fputs("],\n", out);
}

void html_put_heaps(const struct profile *profile, FILE *out)
{
    struct heap_sizes *sizes = heap_sizes_of(profile);
    fputs("\"heaps\":[", out);
    for (size_t i = 0; i < sizes->count; i++) {
        const struct heap_series *series = &sizes->series[i];
        fputs(i ? ",\n{\"name\":" : "{\"name\":", out);
        escape_json(series->name, out);
        fputs(",\"points\":[", out);
        for (size_t j = 0; j < series->count; j++)
            fprintf(out, "%s[%" PRIu64 ",%" PRIu64 "]", j ? "," : "", series->points[j].time_ms,
                    series->points[j].bytes);
        fputs("],\"collections\":[", out);
        for (size_t j = 0; j < series->collection_count; j++)
            fprintf(out, "%s%" PRIu64, j ? "," : "", series->collections[j]);
        fputs("]}", out);
    }
    fputs("],\n", out);
    heap_sizes_free(sizes);
}

/* The zone is the one in which `report` reads and prints times, and not the reader's. */
void html_put_zone(uint64_t time_ns, FILE *out)
{
    struct tm local = {0};
    time_t seconds = (time_t)(time_ns / 1000000000);
    tzset();
    localtime_r(&seconds, &local);
    fprintf(out, "\"utcOffset\":%ld,\n", local.tm_gmtoff / 60);
}
