/* One profile or comparison, as the page reads it. The page adds up the stacks itself, for any
 * range and filter, so it is told what tally.c and filter.c make of each frame. */
#include "collapse/write/html_parts.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/awaited.h"
#include "collapse/model/events.h"
#include "collapse/model/filter.h"
#include "collapse/model/idle.h"
#include "collapse/model/margin.h"
#include "collapse/model/time_range.h"
#include "collapse/model/weight.h"
#include "collapse/write/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* web/data.js has the same. */
enum {
    IS_UNNAMED = 1,
    IS_KIND_OF_OBJECT = 2,
    IS_SCRIPT = 4,
    IS_UNSAMPLED = 8,
};

enum {
    MILLISECOND_NS = 1000000
};

/* Five bits to a character, the lowest first. The second half of the digits says that more follow.
 */
static void pack(uint64_t number, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= 32; number >>= 5)
        fputc_unlocked(digits[32 + (number & 31)], out);
    fputc_unlocked(digits[number], out);
}

static void put_side(const char *name, const struct profile *profile, FILE *out)
{
    const struct profile_header *header = profile_header(profile);
    fprintf(out,
            "\"%s\":{\"observations\":%.0f,\"unsampled\":%.6f,\"hidden\":%" PRIu64
            ",\"one\":%" PRIu64 ",\"hertz\":%" PRIu32 ",\"unit\":",
            name, margin_of(profile).observations, margin_of(profile).unsampled,
            header->unsampled_hidden, weight_one(header->decimals), header->frequency);
    escape_json(weight_is_time(profile)              ? "microseconds"
                : weight_unit(profile) == UNIT_BYTES ? "bytes"
                                                     : weight_word(profile),
                out);
    fputs(awaited_applies(profile) ? ",\"ofCoroutines\":true},\n" : "},\n", out);
}

static void put_keys(const char *name, const struct graph_key *keys, size_t count, FILE *out)
{
    fprintf(out, "\"%s\":[", name);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s[\"%s\",\"#%06x\"]", i ? "," : "", keys[i].label, keys[i].colour);
    fputs("],\n", out);
}

static void put_heading(struct graph *graph, FILE *out)
{
    fputs("\"notes\":[", out);
    for (char *rest = graph->notes; *rest;) {
        escape_json(strsep(&rest, "\n"), out);
        fputs(*rest ? "," : "", out);
    }
    fputs("],\n", out);
    put_keys("legend", graph->legend, graph->legend_count, out);
    struct graph_key changes[GRAPH_CHANGE_KEYS];
    bool in_bytes = graph->diff ? graph->diff->in_bytes : weight_unit(graph->profile) == UNIT_BYTES;
    bool has_verdicts = graph->diff ? diff_change(graph->diff, 0, 0).error >= 0
                                    : margin_of(graph->profile).observations > 0;
    graph_change_keys(in_bytes, has_verdicts, changes);
    put_keys("changeLegend", changes, GRAPH_CHANGE_KEYS, out);
    fprintf(out, "\"inBytes\":%s,\"hasVerdicts\":%s,\n", in_bytes ? "true" : "false",
            has_verdicts ? "true" : "false");
}

struct names {
    struct profile *frames; /* those of the profile, and of their functions */
    struct table *texts;
    FILE *out;
};

static unsigned flags_of(const struct profile_frame *frame)
{
    return (tally_is_unnamed(frame) ? IS_UNNAMED : 0U) |
           (tally_is_kind_of_object(frame) ? IS_KIND_OF_OBJECT : 0U) |
           (filter_keeps_frame(frame, true) ? IS_SCRIPT : 0U) |
           (strcmp(frame->name, PROFILE_NOT_SAMPLED) == 0 && !*frame->file ? IS_UNSAMPLED : 0U);
}

/* The number of the frame's name, which is written if it is new. `function` is that of its
 * function, or TABLE_ABSENT if it stands for one. */
static uint32_t put_name(struct names *names, const struct profile_frame *frame, uint32_t function)
{
    bool is_new;
    const char *text = profile_frame_text(names->frames, profile_intern(names->frames, frame));
    char *key = alloc_format("%u %s", function, text);
    uint32_t number = table_add(names->texts, key, strlen(key), &is_new);
    free(key);
    if (!is_new)
        return number;
    fputs(number ? ",\n[" : "[", names->out);
    escape_json(text, names->out);
    fprintf(names->out, ",\"#%06x\",%u,%u,%u,", graph_colour(frame->kind, text), frame->kind,
            flags_of(frame), function == TABLE_ABSENT ? number : function);
    escape_json(frame->file, names->out);
    fprintf(names->out, ",%u]", frame->line);
    return number;
}

/* Returns the name of each frame. Frames that read the same share one. */
static uint32_t *put_names(const struct profile *profile, FILE *out)
{
    struct names names = {profile_new(), table_new(0), out};
    uint32_t *of_frame = alloc_zeroed(profile_frame_count(profile), sizeof *of_frame);
    fputs("\"names\":[", out);
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        struct profile_frame function = *frame;
        function.line = frame->start_line;
        of_frame[i] = put_name(&names, &function, TABLE_ABSENT);
        if (frame->line != frame->start_line)
            of_frame[i] = put_name(&names, frame, of_frame[i]);
    }
    fputs("],\n", out);
    table_free(names.texts);
    profile_free(names.frames);
    return of_frame;
}

void html_put_labels(struct labels labels, FILE *out)
{
    fputc('[', out);
    for (size_t i = 0; i < labels.count; i++) {
        fputs(i ? ",[" : "[", out);
        escape_json(labels.items[i].key, out);
        fputc(',', out);
        escape_json(labels.items[i].value ? labels.items[i].value : "", out);
        fputc(']', out);
    }
    fputc(']', out);
}

struct listed_stack {
    struct order_row row; /* first, for order_compare */
    uint32_t number;      /* in the profile */
    uint32_t labels;
    bool is_idle;
};

/* Sorted, so that neighbours share their first frames. A comparison's rows have no labels, without
 * which idle waits cannot be told either. */
static struct listed_stack *put_label_sets(const struct graph *graph, FILE *out)
{
    struct listed_stack *stacks = alloc_zeroed(graph->count, sizeof *stacks);
    struct table *sets = table_new(0);
    struct idle *idle = idle_new(graph->profile);
    fputs("\"labelSets\":[", out);
    for (uint32_t i = 0; i < graph->count; i++) {
        bool is_new;
        struct profile_stack stack =
            graph->diff ? (struct profile_stack){0} : profile_stack(graph->profile, i);
        struct labels labels = stack.labels;
        uint32_t set = table_add(sets, &labels, sizeof labels, &is_new);
        stacks[i] = (struct listed_stack){graph->rows[i], i, set,
                                          !graph->diff && idle_is_wait(idle, &stack)};
        if (is_new) {
            fputs(set ? ",\n" : "", out);
            html_put_labels(labels, out);
        }
    }
    fputs("],\n", out);
    idle_free(idle);
    table_free(sets);
    uint32_t *ranks = order_frame_ranks(graph->frames);
    qsort_r(stacks, graph->count, sizeof *stacks, order_compare, ranks);
    free(ranks);
    return stacks;
}

static void put_stacks(const struct graph *graph, const struct listed_stack *stacks,
                       const uint32_t *names, FILE *out)
{
    fprintf(out, "\"stackCount\":%zu,\"stacks\":\"", graph->count);
    for (size_t i = 0; i < graph->count; i++) {
        const struct order_row *row = &stacks[i].row, *last = i ? &stacks[i - 1].row : NULL;
        size_t shared = 0;
        while (last && shared < row->depth && shared < last->depth &&
               row->frames[shared] == last->frames[shared])
            shared++;
        pack(shared, out);
        pack(row->depth - shared, out);
        for (size_t level = shared; level < row->depth; level++)
            pack(names[row->frames[level]], out);
        pack(2 * (uint64_t)stacks[i].labels + stacks[i].is_idle, out);
        pack(row->weight, out);
        if (graph->diff)
            pack(row->old_weight, out);
    }
    fputs("\",\n", out);
}

struct timed {
    uint64_t tick, ticks, weight;
    uint32_t place; /* of its stack in the list */
};

static int by_tick(const void *left_event, const void *right_event)
{
    const struct timed *left = left_event, *right = right_event;
    return (left->tick > right->tick) - (left->tick < right->tick);
}

/* The events that have a time, oldest first. */
static struct timed *timed_events(const struct profile *profile, const struct listed_stack *stacks,
                                  size_t *count)
{
    const struct events *events = profile_events(profile);
    struct timed *timed = alloc_zeroed(events_count(events), sizeof *timed);
    uint32_t *places = alloc_zeroed(profile_stack_count(profile), sizeof *places);
    for (uint32_t i = 0; i < profile_stack_count(profile); i++)
        places[stacks[i].number] = i;
    *count = 0;
    for (size_t i = 0; i < events_count(events); i++) {
        struct event event = events_at(events, i);
        if (event.time_ns && event.weight)
            timed[(*count)++] =
                (struct timed){event.time_ns / EVENTS_STEP_NS, event.span_ns / EVENTS_STEP_NS,
                               event.weight, places[event.stack]};
    }
    free(places);
    qsort(timed, *count, sizeof *timed, by_tick);
    return timed;
}

static void put_events(const struct profile *profile, const struct listed_stack *stacks, FILE *out)
{
    const struct profile_header *header = profile_header(profile);
    size_t count;
    struct timed *timed = timed_events(profile, stacks, &count);
    uint64_t last = 0;
    fprintf(out,
            "\"start\":%" PRIu64 ",\"end\":%" PRIu64 ",\"step\":%" PRIu64
            ",\"eventCount\":%zu,\"events\":\"",
            header->start_ns / MILLISECOND_NS, profile_end_ns(profile) / MILLISECOND_NS,
            events_step_ns(profile_events(profile)) / MILLISECOND_NS, count);
    for (const struct timed *event = timed; event < timed + count; last = event++->tick) {
        bool says_more = event->weight != 1 || event->ticks;
        pack(event->tick - last, out);
        pack(2 * (uint64_t)event->place + says_more, out);
        if (says_more) {
            pack(event->weight, out);
            pack(event->ticks, out);
        }
    }
    fputs("\",\n", out);
    free(timed);
    if (time_range_caveat(header->mode))
        fprintf(out, "\"shortRange\":{\"below\":%" PRIu64 ",\"note\":\"%s\"},\n",
                TIME_RANGE_LONG_NS / MILLISECOND_NS, time_range_caveat(header->mode));
}

void html_put_measure(struct graph *graph, FILE *out)
{
    put_side("now", graph->profile, out);
    if (graph->diff)
        put_side("old", graph->diff->old, out);
    put_heading(graph, out);
    uint32_t *names = put_names(graph->frames, out);
    struct listed_stack *stacks = put_label_sets(graph, out);
    put_stacks(graph, stacks, names, out);
    if (!graph->diff && profile_header(graph->profile)->keep_order)
        put_events(graph->profile, stacks, out);
    fprintf(out, "\"hasLines\":%s", profile_has_lines(graph->frames) ? "true" : "false");
    free(stacks);
    free(names);
}
