#include "agent/source/intake.h"

#include "agent/resolve/inspector.h"
#include "agent/source/residents.h"
#include "agent/target/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_WEIGHT = 1 << 20,
    MAX_MODULES = 1 << 14,
};

struct intake {
    struct session *session;
    struct door *door;
    struct residents residents;
    struct table *examined; /* a fingerprint, and whether there were facts about it */
    struct buffer names;    /* records that give keys a meaning */
    struct buffer samples;
    uint64_t lost;
    uint64_t writers[REGION_RINGS]; /* at the last sweep */
    _Alignas(8) uint8_t taken[RING_SIZE];
};

/* The text after a record's fixed part; NULL if the record is too short for either. */
static const char *text_after(const struct record *record, size_t fixed)
{
    const char *text = (const char *)record + fixed;
    return record->size > fixed && memchr(text, '\0', record->size - fixed) ? text : NULL;
}

/* A fork names its own pid, and followers read that process's stacks, perhaps as root. */
static bool may_follow(const struct intake *intake, const struct resident *resident)
{
    const struct options *options = session_options(intake->session);
    if (!(uint32_t)resident->id || geteuid() != 0 ||
        (options->mode == MODE_CPU && !options->kernel))
        return true;
    struct buffer maps = proc_read(image_identity(resident->image)->pid, "maps");
    bool is_inside = maps.bytes && strstr(maps.bytes, "/memfd:" DOOR_REGION_NAME " ");
    free(maps.bytes);
    return is_inside;
}

static void take_image(struct intake *intake, const struct record *record)
{
    const char *directory = text_after(record, sizeof(struct image_record));
    struct resident *resident = directory ? residents_add(&intake->residents, intake->door,
                                                          session_resolver(intake->session),
                                                          (const void *)record, directory)
                                          : NULL;
    if (resident && may_follow(intake, resident))
        session_follow(intake->session, image_identity(resident->image)->pid);
}

static void examine(struct intake *intake, struct image *image, uint64_t fingerprint,
                    const char *path)
{
    static struct facts facts;
    struct region *region = door_region(intake->door);
    uint64_t key[] = {fingerprint, region_facts(region, fingerprint, NULL)};
    bool is_new;
    table_add(intake->examined, key, sizeof key, &is_new);
    if (!is_new)
        return;
    if (!region_facts(region, fingerprint, &facts))
        facts = (struct facts){.module = fingerprint};
    if ((!facts.walker[0] || facts.problem[0]) && inspect_module(image, &facts)) {
        region_publish(region, &facts);
        key[1] = true;
        table_add(intake->examined, key, sizeof key, NULL);
    }
    if (facts.problem[0])
        session_warn(intake->session, "%s in %s gets native frames only: %s", facts.version, path,
                     facts.problem);
    else if (facts.walker[0] && session_options(intake->session)->verbose)
        session_remark(intake->session, "Runtime: %s in %s", facts.version, path);
}

static void take_module(struct intake *intake, struct image *image, const struct record *record)
{
    const struct module_record *module = (const void *)record;
    const char *path = text_after(record, sizeof *module);
    if (!path || table_count(intake->examined) > MAX_MODULES)
        return;
    image_add_module(image, module->fingerprint, path, module->start);
    examine(intake, image, module->fingerprint, path);
}

static void take_definition(struct intake *intake, struct image *image, const struct record *record)
{
    const struct definition *definition = (const void *)record;
    if (record->size < sizeof *definition ||
        record->size - sizeof *definition <
            (size_t)definition->name_size + definition->file_size + definition->evidence_size)
        return;
    const char *text = (const char *)(definition + 1);
    const char *warning = image_define(
        image, &(struct name){.key = definition->key,
                              .language = definition->language,
                              .flags = definition->flags,
                              .text = text,
                              .text_size = definition->name_size,
                              .file = text + definition->name_size,
                              .file_size = definition->file_size,
                              .line = definition->line,
                              .native = definition->native,
                              .last_line = definition->last_line,
                              .evidence = text + definition->name_size + definition->file_size,
                              .evidence_size = definition->evidence_size});
    if (warning)
        session_warn(intake->session, "%s", warning);
}

static void take_name(struct intake *intake, const struct record *record)
{
    struct resident *resident = residents_find(&intake->residents, record->image);
    if (!resident)
        return;
    if (record->type == RECORD_MODULE)
        take_module(intake, resident->image, record);
    else if (record->type == RECORD_DEFINITION)
        take_definition(intake, resident->image, record);
    else if (record->type == RECORD_WARNING && text_after(record, sizeof *record))
        session_warn(intake->session, "%s", text_after(record, sizeof *record));
}

static void take_sample(struct intake *intake, const struct sample *taken)
{
    static union sample_buffer buffer;
    const struct options *options = session_options(intake->session);
    struct resident *resident = residents_find(&intake->residents, taken->record.image);
    size_t size = sizeof *taken + taken->depth * sizeof *taken->frames;
    if (!resident || taken->depth > SAMPLE_MAX_DEPTH || taken->record.size < size ||
        taken->weight > MAX_WEIGHT || !options->settings.frequency) {
        session_totals(intake->session)->lost++;
        return;
    }
    memcpy(&buffer, taken, size);
    buffer.sample.tid = resident_tid(resident, taken->tid);
    if (options->mode == MODE_WALL)
        buffer.sample.weight = taken->weight * (SECOND / MICROSECOND) / options->settings.frequency;
    session_add(intake->session, resident->image, &buffer.sample);
}

static void take_call(struct intake *intake, struct call call)
{
    struct resident *resident = residents_find(&intake->residents, call.record.image);
    if (!resident) {
        session_totals(intake->session)->lost++;
        return;
    }
    call.tid = resident_tid(resident, call.tid);
    session_add_call(intake->session, resident->image, &call);
}

static bool is_timed(const struct record *record)
{
    return record->type == RECORD_SAMPLE || record->type == RECORD_CALL;
}

/* Checks that the bytes are a run of records, and sorts those by kind. */
static void split(struct intake *intake, uint32_t size)
{
    for (uint32_t at = 0; at < size;) {
        const struct record *record = (const void *)(intake->taken + at);
        if (size - at < sizeof *record || record->size < sizeof *record ||
            record->size > size - at || record->size % 8) {
            session_totals(intake->session)->lost++;
            return;
        }
        if (!is_timed(record))
            buffer_append(&intake->names, record, record->size);
        else if (record->size >=
                 (record->type == RECORD_CALL ? sizeof(struct call) : sizeof(struct sample)))
            buffer_append(&intake->samples, record, record->size);
        at += record->size;
    }
}

static void empty_rings(struct intake *intake)
{
    struct region *region = door_region(intake->door);
    uint32_t used = region->rings_used;
    for (uint32_t i = 0; i < used && i < REGION_RINGS; i++)
        split(intake, ring_take(&region->rings[i], region->bytes[i], intake->taken));
}

static int by_time_or_image(const void *left, const void *right)
{
    const struct record *one = *(const void *const *)left, *other = *(const void *const *)right;
    uint64_t first = is_timed(one) ? ((const struct sample *)one)->time_ns : one->image;
    uint64_t second = is_timed(other) ? ((const struct sample *)other)->time_ns : other->image;
    if (first != second)
        return first < second ? -1 : 1;
    /* An image's own record goes before its others. */
    if ((one->type == RECORD_IMAGE) != (other->type == RECORD_IMAGE))
        return one->type == RECORD_IMAGE ? -1 : 1;
    return one < other ? -1 : 1;
}

/* Takes the first `size` bytes of records out of the buffer. */
static void consume(struct intake *intake, struct buffer *buffer, size_t size)
{
    if (!size)
        return;
    const struct record **order = alloc_zeroed(size / sizeof **order, sizeof(void *));
    size_t count = 0;
    for (size_t at = 0; at < size; at += order[count++]->size)
        order[count] = (const void *)(buffer->bytes + at);
    qsort(order, count, sizeof(void *), by_time_or_image);
    for (size_t i = 0; i < count; i++) {
        if (order[i]->type == RECORD_CALL)
            take_call(intake, *(const struct call *)order[i]);
        else if (order[i]->type == RECORD_SAMPLE)
            take_sample(intake, (const void *)order[i]);
        else if (order[i]->type == RECORD_IMAGE)
            take_image(intake, order[i]);
        else
            take_name(intake, order[i]);
    }
    free(order);
    memmove(buffer->bytes, buffer->bytes + size, buffer->size -= size);
}

/* What a record needs was written before it, but perhaps to a ring that had just been emptied. So
 * each kind is used only once the rings were emptied again: samples need names, names an image. */
void intake_take(struct intake *intake)
{
    empty_rings(intake);
    size_t samples = intake->samples.size;
    empty_rings(intake);
    size_t names = intake->names.size;
    empty_rings(intake);
    for (size_t at = names; at < intake->names.size;) {
        const struct record *record = (const void *)(intake->names.bytes + at);
        if (record->type == RECORD_IMAGE)
            take_image(intake, record);
        at += record->size;
    }
    consume(intake, &intake->names, names);
    consume(intake, &intake->samples, samples);

    uint64_t lost = door_region(intake->door)->lost;
    if (lost - intake->lost < UINT32_MAX)
        session_totals(intake->session)->lost += lost - intake->lost;
    intake->lost = lost;
}

void intake_sweep(struct intake *intake)
{
    struct region *region = door_region(intake->door);
    residents_sweep(&intake->residents, intake->door);
    for (uint32_t i = 0; i < region->rings_used && i < REGION_RINGS; i++) {
        uint64_t writer = region->rings[i].writer, expected = writer;
        bool is_alive =
            residents_find(&intake->residents, writer) ||
            (!(uint32_t)writer && door_is_inside(intake->door, (uint32_t)(writer >> 32)));
        if (writer && writer == intake->writers[i] && !is_alive)
            atomic_compare_exchange_strong(&region->rings[i].writer, &expected, 0);
        intake->writers[i] = writer;
    }
}

struct intake *intake_new(struct session *session, struct door *door)
{
    struct intake *intake = alloc_zeroed(1, sizeof *intake);
    intake->session = session;
    intake->door = door;
    intake->examined = table_new(0);
    return intake;
}

void intake_free(struct intake *intake)
{
    residents_free(&intake->residents);
    table_free(intake->examined);
    free(intake->names.bytes);
    free(intake->samples.bytes);
    free(intake);
}
