#include "agent/source/signal/feed/reader.h"

#include "agent/session/samples.h"
#include "agent/source/signal/records.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"

#include <stdlib.h>

static const struct record *record_of(const struct feed_entry *entry)
{
    return (const void *)(entry + 1);
}

/* Notes the entry's number. NULL if it is from before we came, or cannot be named. */
static struct tally_of_topic *note(struct member *member, enum feed_topic topic, uint64_t number)
{
    struct tally_of_topic *tally = &member->tallies[topic];
    if (number <= tally->first)
        return NULL;
    tally->highest = number > tally->highest ? number : tally->highest;
    return member->joined.program ? tally : NULL;
}

static bool can_name(const struct feed_reader *reader, const struct program *program,
                     const struct frame *frames, size_t depth, struct wire_labels labels)
{
    for (const struct frame *frame = frames; frame < frames + depth; frame++) {
        uint64_t key = frame->key;
        if (frame->kind == FRAME_NAMED
                ? !program_knows(program, key)
                : frame->kind == FRAME_NATIVE && key &&
                      table_find(reader->modules, &key, sizeof key) == TABLE_ABSENT)
            return false;
    }
    uint64_t service = labels.of[WIRE_LABEL_SERVICE], texts = labels.of[WIRE_LABEL_TEXTS];
    return (!service || program_knows(program, service)) &&
           (!texts || label_store_find(&resolver_labels(program->resolver)->store, texts).bytes);
}

static void take_sample(const struct feed_reader *reader, struct member *member, uint64_t number,
                        const struct sample *taken)
{
    struct session *session = reader->members->session;
    const struct options *options = &session->options;
    bool is_cpu = taken->kind == SAMPLE_CPU;
    if (is_cpu ? !(options->mode->counts & MODE_COUNTS_CPU) || !reader->members->frequency
               : !options->settings.alloc_interval)
        return;
    struct tally_of_topic *tally = note(member, is_cpu ? FEED_SAMPLES : FEED_ALLOCATIONS, number);
    struct sample *sample =
        tally && !reader->skips_samples ? records_copy_sample(&member->joined, taken) : NULL;
    struct program *program = member->joined.program;
    if (!sample || (reader->lacks_names &&
                    !can_name(reader, program, sample->frames, sample->depth, sample->labels)))
        return;
    tally->taken++;
    if (is_cpu)
        sample->weight = terms_change_rate(&member->rate, sample->weight,
                                           reader->members->frequency, options->settings.frequency);
    if (!sample->weight)
        return;
    terms_cut(sample, options->settings.max_depth);
    if (is_cpu && reader->lockstep)
        lockstep_check_see(reader->lockstep, program, sample);
    samples_add(session, program, sample);
}

/* Only an addition to the calls, and so not missed if it is lost. */
static void take_wait(const struct feed_reader *reader, struct member *member,
                      const struct sample *taken)
{
    struct session *session = reader->members->session;
    struct program *program = member->joined.program;
    struct sample *sample = program && session->options.settings.time_work
                                ? records_copy_sample(&member->joined, taken)
                                : NULL;
    if (sample && can_name(reader, program, sample->frames, sample->depth, sample->labels))
        samples_add(session, program, sample);
}

static void take_call(const struct feed_reader *reader, struct member *member, uint64_t number,
                      struct call call)
{
    struct program *program = member->joined.program;
    struct tally_of_topic *tally = note(member, FEED_CALLS, number);
    if (call.outcome == CALL_BEGAN ? !program : !tally || call.outcome > CALL_UNTIMED)
        return;
    if (reader->lacks_names && !can_name(reader, program, &call.function, 1, call.labels))
        return;
    if (tally)
        tally->taken++;
    call.tid = joined_program_tid(&member->joined, call.tid);
    samples_add_call(reader->members->session, program, &call);
}

static void take_timed(const struct feed_reader *reader, const struct feed_entry *entry)
{
    const struct record *record = record_of(entry);
    struct session *session = reader->members->session;
    struct member *member = id_map_find(&reader->members->map, record->program);
    if (record->type == RECORD_SAMPLE && ((const struct sample *)record)->kind == SAMPLE_SUSPENDED)
        take_wait(reader, member, (const void *)record);
    else if (record->type == RECORD_SAMPLE)
        take_sample(reader, member, entry->number, (const void *)record);
    else if (record->type == RECORD_CALL)
        take_call(reader, member, entry->number, *(const struct call *)record);
    else if (record->type == RECORD_HEAP && member->joined.program)
        samples_add_heap(session, member->joined.program, (const void *)record,
                         member->joined.is_followed);
}

static void take_name(const struct feed_reader *reader, struct program *program,
                      const struct record *record)
{
    const struct module_record *module = (const void *)record;
    if (record->type != RECORD_MODULE)
        records_take_text(reader->members->session, program, record);
    else if (table_count(reader->modules) < RECORDS_MAX_MODULES &&
             records_take_module(program, record))
        table_add(reader->modules, &module->fingerprint, sizeof module->fingerprint, NULL);
}

static int by_time(const void *left, const void *right)
{
    const struct feed_entry *one = *(const void *const *)left, *other = *(const void *const *)right;
    uint64_t first = ((const struct sample *)record_of(one))->time_ns;
    uint64_t second = ((const struct sample *)record_of(other))->time_ns;
    return first != second ? (first < second ? -1 : 1) : one < other ? -1 : 1;
}

/* Names are in the order in which they are needed. The rest is sorted, across the lanes. */
void feed_reader_take(const struct feed_reader *reader, const struct buffer *entries)
{
    const struct feed_entry **timed = NULL;
    size_t count = 0, capacity = 0;
    for (size_t at = 0; at < entries->size;) {
        const struct feed_entry *entry = (const void *)(entries->bytes + at);
        const struct record *record = record_of(entry);
        const struct member *member = id_map_find(&reader->members->map, record->program);
        size_t least = records_timed_size(record);
        at += sizeof *entry + record->size;
        if (record->type == RECORD_PROGRAM) {
            members_take_program(reader->members, record);
        } else if (member && least && record->size >= least) {
            timed = alloc_grow(timed, &capacity, count + 1, sizeof(void *));
            timed[count++] = entry;
        } else if (member && member->joined.program) {
            take_name(reader, member->joined.program, record);
        }
    }
    if (count)
        qsort(timed, count, sizeof(void *), by_time);
    for (size_t i = 0; i < count; i++)
        take_timed(reader, timed[i]);
    free(timed);
}
