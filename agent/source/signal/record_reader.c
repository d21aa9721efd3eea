#include "agent/source/signal/record_reader.h"

#include "agent/observe/file_facts.h"
#include "agent/os/proc.h"
#include "agent/session/samples.h"
#include "agent/source/signal/records.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_WAITING = 64 << 20 /* bytes of samples: one that is cut short can grow a hundredfold */
};

struct record_reader {
    struct session *session;
    struct join_server *server;
    sample_filter *see;
    void *context;
    struct stall_watch *stalls; /* or NULL */
    struct id_map programs;     /* of struct joined_program */
    struct table *examined;     /* a fingerprint, and whether there were facts about it */
    struct buffer names;        /* records that give keys a meaning */
    struct buffer samples;
    struct buffer last_frames[REGION_RINGS]; /* of each ring's last sample */
    uint64_t lost;
    uint64_t writers[REGION_RINGS]; /* at the last sweep */
    _Alignas(8) uint8_t taken[RING_SIZE];
};

/* A fork names its own pid, and followers read that process's stacks, perhaps as root. */
static bool may_follow(const struct record_reader *reader, const struct joined_program *joined)
{
    const struct options *options = &reader->session->options;
    if (!(uint32_t)joined->id || geteuid() != 0 ||
        (!(options->mode->counts & (MODE_COUNTS_WAITS | MODE_COUNTS_SUSPENDED)) &&
         !options->kernel && !options->settings.time_work && !options->settings.heap_sizes &&
         !options->settings.stall_ms))
        return true;
    struct buffer maps = proc_read(joined->program->identity.pid, "maps");
    bool is_inside = maps.bytes && strstr(maps.bytes, "/memfd:" REGION_FILE_NAME " ");
    free(maps.bytes);
    return is_inside;
}

static void take_program(struct record_reader *reader, const struct record *record)
{
    const char *directory = records_text_after(record, sizeof(struct program_record));
    struct joined_program *joined =
        directory ? joined_programs_add(&reader->programs, reader->server,
                                        reader->session->resolver, (const void *)record, directory)
                  : NULL;
    if (joined && (joined->is_followed = may_follow(reader, joined)))
        session_follow(reader->session, joined->program->identity.pid);
}

static void examine(struct record_reader *reader, struct program *program, uint64_t fingerprint,
                    const char *path)
{
    static struct facts facts;
    struct region *region = reader->server->region;
    uint64_t key[] = {fingerprint, region_facts(region, fingerprint, NULL)};
    bool is_new;
    table_add(reader->examined, key, sizeof key, &is_new);
    if (!is_new)
        return;
    if (!region_facts(region, fingerprint, &facts))
        facts = (struct facts){.module = fingerprint};
    if ((!facts.walker[0] || facts.problem[0]) && file_facts_learn(program, &facts)) {
        region_publish(region, &facts);
        key[1] = true;
        table_add(reader->examined, key, sizeof key, NULL);
    }
    if (facts.problem[0])
        session_warn(reader->session, "%s in %s gets native frames only: %s", facts.version, path,
                     facts.problem);
    else if (facts.walker[0] && reader->session->options.verbose)
        session_remark(reader->session, "Runtime: %s in %s", facts.version, path);
}

static void take_module(struct record_reader *reader, struct program *program,
                        const struct record *record)
{
    const struct module_record *module = (const void *)record;
    const char *path = table_count(reader->examined) > RECORDS_MAX_MODULES
                           ? NULL
                           : records_take_module(program, record);
    if (path)
        examine(reader, program, module->fingerprint, path);
}

static void take_name(struct record_reader *reader, const struct record *record)
{
    struct joined_program *joined = id_map_find(&reader->programs, record->program);
    if (!joined)
        return;
    if (record->type == RECORD_MODULE)
        take_module(reader, joined->program, record);
    else
        records_take_text(reader->session, joined->program, record);
}

static void take_sample(struct record_reader *reader, const struct sample *taken)
{
    const struct options *options = &reader->session->options;
    struct joined_program *joined = id_map_find(&reader->programs, taken->record.program);
    bool is_wanted = taken->kind == SAMPLE_ALLOCATED ? options->settings.alloc_interval
                     : taken->kind == SAMPLE_SUSPENDED
                         ? options->settings.time_work
                         : options->mode->counts & MODE_COUNTS_CPU || !taken->weight;
    struct sample *sample = joined && is_wanted ? records_copy_sample(joined, taken) : NULL;
    if (!sample) {
        reader->session->totals.lost++;
        return;
    }
    if (reader->see && taken->kind == SAMPLE_CPU)
        reader->see(reader->context, joined->program, sample);
    if (reader->stalls && taken->kind == SAMPLE_CPU)
        stall_watch_see(reader->stalls, joined->program, sample);
    samples_add(reader->session, joined->program, sample);
}

static void take_call(struct record_reader *reader, struct call call)
{
    struct joined_program *joined = id_map_find(&reader->programs, call.record.program);
    if (!joined) {
        reader->session->totals.lost++;
        return;
    }
    call.tid = joined_program_tid(joined, call.tid);
    samples_add_call(reader->session, joined->program, &call);
}

static void take_heap(struct record_reader *reader, const struct heap_record *record)
{
    struct joined_program *joined = id_map_find(&reader->programs, record->record.program);
    if (joined)
        samples_add_heap(reader->session, joined->program, record, joined->is_followed);
}

static void take_stall(struct record_reader *reader, struct stall_record record)
{
    struct joined_program *joined = id_map_find(&reader->programs, record.record.program);
    if (!joined || !reader->stalls)
        return;
    record.tid = joined_program_tid(joined, record.tid);
    stall_watch_take(reader->stalls, joined->program, &record);
}

static void take_jit(struct record_reader *reader, const struct jit_record *record)
{
    struct joined_program *joined = id_map_find(&reader->programs, record->record.program);
    if (joined)
        samples_add_jit(reader->session, joined->program, record);
}

/* Gives it the frames that it may lack: see struct ring_sequel. */
static void keep_sample(struct record_reader *reader, const struct sample *sample,
                        struct buffer *last)
{
    size_t at = reader->samples.size, frames = sample->depth * sizeof *sample->frames;
    size_t sent = sample->record.size - sizeof *sample, lacking = frames > sent ? frames - sent : 0;
    if (lacking > last->size || at > MOST_WAITING) {
        reader->session->totals.lost++;
        last->size = 0;
        return;
    }
    buffer_append(&reader->samples, sample, sample->record.size);
    if (lacking)
        buffer_append(&reader->samples, last->bytes + last->size - lacking, lacking);
    struct sample *whole = (struct sample *)(reader->samples.bytes + at);
    whole->record.size += (uint32_t)lacking;
    last->size = 0;
    buffer_append(last, whole->frames, frames);
}

/* Checks that the bytes are a run of records, and sorts those by kind. */
static void split(struct record_reader *reader, uint32_t size, struct buffer *last)
{
    for (uint32_t at = 0; at < size;) {
        const struct record *record = (const void *)(reader->taken + at);
        if (size - at < sizeof *record || record->size < sizeof *record ||
            record->size > size - at || record->size % 8) {
            reader->session->totals.lost++;
            last->size = 0;
            return;
        }
        if (record->type == RECORD_SAMPLE && record->size >= sizeof(struct sample))
            keep_sample(reader, (const void *)record, last);
        else if (!records_timed_size(record))
            buffer_append(&reader->names, record, record->size);
        else if (record->size >= records_timed_size(record))
            buffer_append(&reader->samples, record, record->size);
        at += record->size;
    }
}

static void empty_rings(struct record_reader *reader)
{
    struct region *region = reader->server->region;
    uint32_t used = region->rings_used;
    for (uint32_t i = 0; i < used && i < REGION_RINGS; i++)
        split(reader, ring_take(&region->rings[i], region->bytes[i], reader->taken),
              &reader->last_frames[i]);
}

static int by_time_or_program(const void *left, const void *right)
{
    const struct record *one = *(const void *const *)left, *other = *(const void *const *)right;
    uint64_t first = records_timed_size(one) ? ((const struct sample *)one)->time_ns : one->program;
    uint64_t second =
        records_timed_size(other) ? ((const struct sample *)other)->time_ns : other->program;
    if (first != second)
        return first < second ? -1 : 1;
    /* A program's own record goes before its others. */
    if ((one->type == RECORD_PROGRAM) != (other->type == RECORD_PROGRAM))
        return one->type == RECORD_PROGRAM ? -1 : 1;
    return one < other ? -1 : 1;
}

/* Takes the first `size` bytes of records out of the buffer. */
static void consume(struct record_reader *reader, struct buffer *buffer, size_t size)
{
    if (!size)
        return;
    const struct record **order = alloc_zeroed(size / sizeof **order, sizeof(void *));
    size_t count = 0;
    for (size_t at = 0; at < size; at += order[count++]->size)
        order[count] = (const void *)(buffer->bytes + at);
    qsort(order, count, sizeof(void *), by_time_or_program);
    for (size_t i = 0; i < count; i++) {
        if (order[i]->type == RECORD_CALL)
            take_call(reader, *(const struct call *)order[i]);
        else if (order[i]->type == RECORD_SAMPLE)
            take_sample(reader, (const void *)order[i]);
        else if (order[i]->type == RECORD_HEAP)
            take_heap(reader, (const void *)order[i]);
        else if (order[i]->type == RECORD_STALL)
            take_stall(reader, *(const struct stall_record *)order[i]);
        else if (order[i]->type == RECORD_JIT)
            take_jit(reader, (const void *)order[i]);
        else if (order[i]->type == RECORD_PROGRAM)
            take_program(reader, order[i]);
        else
            take_name(reader, order[i]);
    }
    free(order);
    memmove(buffer->bytes, buffer->bytes + size, buffer->size -= size);
}

/* What a record needs was written before it, but perhaps to a ring that had just been emptied. So
 * each kind is used only once the rings were emptied again: samples need names, names a program. */
void record_reader_take(struct record_reader *reader)
{
    empty_rings(reader);
    size_t samples = reader->samples.size;
    empty_rings(reader);
    size_t names = reader->names.size;
    empty_rings(reader);
    for (size_t at = names; at < reader->names.size;) {
        const struct record *record = (const void *)(reader->names.bytes + at);
        if (record->type == RECORD_PROGRAM)
            take_program(reader, record);
        at += record->size;
    }
    /* First, so that sinks know of a gap among the records that they get. */
    uint64_t lost = reader->server->region->lost;
    if (lost - reader->lost < UINT32_MAX)
        reader->session->totals.lost += lost - reader->lost;
    reader->lost = lost;
    consume(reader, &reader->names, names);
    consume(reader, &reader->samples, samples);
    reader->session->totals.lost_releases = reader->server->region->lost_releases;
}

void record_reader_sweep(struct record_reader *reader)
{
    struct region *region = reader->server->region;
    joined_programs_sweep(&reader->programs, reader->server);
    for (uint32_t i = 0; i < region->rings_used && i < REGION_RINGS; i++) {
        uint64_t writer = region->rings[i].writer, expected = writer;
        bool is_alive =
            id_map_find(&reader->programs, writer) ||
            (!(uint32_t)writer && join_server_is_inside(reader->server, (uint32_t)(writer >> 32)));
        if (writer && writer == reader->writers[i] && !is_alive)
            atomic_compare_exchange_strong(&region->rings[i].writer, &expected, 0);
        reader->writers[i] = writer;
    }
}

struct record_reader *record_reader_new(struct session *session, struct join_server *server,
                                        sample_filter *see, void *context)
{
    struct record_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->session = session;
    reader->server = server;
    reader->programs.release = joined_program_release;
    reader->see = see;
    reader->context = context;
    reader->examined = table_new(0);
    return reader;
}

static void catch_up(void *reader)
{
    record_reader_take(reader);
}

static struct joined_program *joined_of(void *reader, uint64_t id)
{
    return id_map_find(&((struct record_reader *)reader)->programs, id);
}

static struct program *program_of(void *reader, uint64_t id)
{
    return joined_of(reader, id) ? joined_of(reader, id)->program : NULL;
}

static bool may_read(void *reader, uint64_t id)
{
    return joined_of(reader, id)->is_followed;
}

static uint32_t thread_of(void *reader, uint64_t id, uint32_t tid)
{
    return joined_program_tid(joined_of(reader, id), tid);
}

struct stall_watch *record_reader_watch_stalls(struct record_reader *reader)
{
    return reader->stalls = stall_watch_new(
               reader->session, reader->server->region,
               (struct programs){reader, catch_up, program_of, may_read, thread_of});
}

void record_reader_free(struct record_reader *reader)
{
    id_map_clear(&reader->programs);
    table_free(reader->examined);
    free(reader->names.bytes);
    free(reader->samples.bytes);
    for (size_t i = 0; i < REGION_RINGS; i++)
        free(reader->last_frames[i].bytes);
    free(reader);
}
