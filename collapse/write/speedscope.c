/* speedscope's JSON: a sampled profile for each thread, in time order if that was kept. */
#include "collapse/write/writers.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/weight.h"
#include "collapse/write/escape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Events of one stack, one after another. */
struct run {
    const uint32_t *frames;
    size_t depth;
    uint64_t weight;
};

struct thread {
    struct labels labels;
    struct run *runs;
    size_t count, capacity;
    uint64_t total;
    bool has_samples; /* time that was not sampled has a process, and no thread */
};

static void add_event(struct table *threads, const struct profile *profile,
                      struct profile_stack stack)
{
    /* Equal values have one address. */
    const char *pid = labels_value(stack.labels, LABEL_PID),
               *tid = labels_value(stack.labels, LABEL_TID);
    const char *key[] = {*pid ? pid : NULL, *tid ? tid : NULL};
    struct thread *thread = table_value(threads, table_add(threads, key, sizeof key, NULL));
    thread->labels = stack.labels;
    thread->has_samples |= !profile_is_unsampled(profile, &stack);
    thread->total += stack.weight;
    if (thread->count && thread->runs[thread->count - 1].frames == stack.frames) {
        thread->runs[thread->count - 1].weight += stack.weight;
        return;
    }
    thread->runs =
        alloc_grow(thread->runs, &thread->capacity, thread->count + 1, sizeof *thread->runs);
    thread->runs[thread->count++] = (struct run){stack.frames, stack.depth, stack.weight};
}

static struct table *split_by_thread(const struct profile *profile)
{
    struct table *threads = table_new(sizeof(struct thread));
    for (size_t i = 0; i < profile_event_count(profile); i++)
        add_event(threads, profile, profile_event(profile, i));
    /* speedscope refuses a file with no profile in it. */
    if (!table_count(threads))
        table_add(threads, "", 0, NULL);
    return threads;
}

static bool converts_samples(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    return header->mode && header->mode->unit == UNIT_SAMPLES && header->frequency;
}

/* A sample is a whole number of nanoseconds, so that the weights add up to the total exactly. */
static void put_weight(const struct profile *profile, uint64_t weight, FILE *out)
{
    const struct profile_header *header = profile_header(profile);
    if (converts_samples(profile))
        fprintf(out, "%.0f",
                (double)weight / (double)weight_one(header->decimals) *
                    round(1e9 / header->frequency));
    else
        fputs(weight_number(profile, weight).text, out);
}

static void put_thread_name(const struct profile *profile, const struct thread *owner, FILE *out)
{
    const char *pid = labels_value(owner->labels, LABEL_PID),
               *tid = labels_value(owner->labels, LABEL_TID);
    const char *thread = labels_value(owner->labels, LABEL_THREAD);
    thread = *thread ? thread : profile_program(profile);
    char *name = *tid ? alloc_format("%s (pid %s, tid %s)", thread, *pid ? pid : "0", tid)
                 : *pid && !owner->has_samples ? alloc_format("not sampled (pid %s)", pid)
                                               : alloc_string(*thread ? thread : "all");
    escape_json(name, out);
    free(name);
}

static void put_thread(const struct profile *profile, const struct thread *thread, FILE *out)
{
    fputs("{\"type\":\"sampled\",\"name\":", out);
    put_thread_name(profile, thread, out);
    fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":",
            weight_is_time(profile)              ? "microseconds"
            : weight_unit(profile) == UNIT_BYTES ? "bytes"
            : converts_samples(profile)          ? "nanoseconds"
                                                 : "none");
    put_weight(profile, thread->total, out);
    fputs(",\n\"samples\":[", out);
    for (size_t i = 0; i < thread->count; i++) {
        for (size_t depth = 0; depth < thread->runs[i].depth; depth++)
            fprintf(out, "%s%u", depth ? "," : i ? ",[" : "[", thread->runs[i].frames[depth]);
        fputc(']', out);
    }
    fputs("],\n\"weights\":[", out);
    for (size_t i = 0; i < thread->count; i++) {
        fputs(i ? "," : "", out);
        put_weight(profile, thread->runs[i].weight, out);
    }
    fputs("]}", out);
}

static void put_frames(const struct profile *profile, FILE *out)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        fputs(i ? ",\n{\"name\":" : "\n{\"name\":", out);
        escape_json(profile_frame_text(profile, i), out);
        if (*frame->file) {
            fputs(",\"file\":", out);
            escape_json(frame->file, out);
            fprintf(out, ",\"line\":%u", frame->line);
        }
        fputc('}', out);
    }
}

void write_speedscope(const struct profile *profile, FILE *out)
{
    char *headline = weight_headline(profile);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"luasamp@" LUASAMP_VERSION "\",\"name\":",
          out);
    escape_json(headline, out);
    free(headline);
    fputs(",\n\"shared\":{\"frames\":[", out);
    put_frames(profile, out);
    fputs("]},\n\"profiles\":[", out);
    struct table *threads = split_by_thread(profile);
    uint32_t busiest = 0;
    for (uint32_t i = 0; i < table_count(threads); i++) {
        struct thread *thread = table_value(threads, i);
        fputs(i ? ",\n" : "\n", out);
        put_thread(profile, thread, out);
        free(thread->runs);
        if (thread->total > ((struct thread *)table_value(threads, busiest))->total)
            busiest = i;
    }
    fprintf(out, "],\n\"activeProfileIndex\":%u}\n", busiest);
    table_free(threads);
}
