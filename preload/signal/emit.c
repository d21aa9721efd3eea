#include "preload/signal/emit.h"

#include "preload/signal/process.h"
#include "preload/signal/subscribers.h"
#include "preload/walk/hash.h"
#include "preload/walk/names.h"
#include "preload/wire/clock.h"
#include "preload/wire/evidence.h"
#include "preload/wire/labels.h"

#include <sched.h>
#include <string.h>

enum {
    SENT_FIRST_SLOTS = 1024, /* most programs fill no more, and so touch few pages */
    SENT_SLOTS = 16384,
    SENT_WAYS = 4,
    SENT_PROBES = 2 * SENT_WAYS,
    WARNING_MAX_SIZE = 512,
    RECENT_LABELS = 256,
};

/* Keys whose text the agent has. Mixing in the audience empties the set for a forked child, and
 * for a new subscriber. A key that was pushed out is merely sent again. Release after the record is
 * in a ring, acquire before a sample that uses it goes into another. */
static _Atomic uint64_t sent[SENT_SLOTS];

static _Atomic uint64_t *sent_slot(uint64_t mark, unsigned probe)
{
    uint64_t place = probe < SENT_WAYS
                         ? (mark >> 32) % SENT_FIRST_SLOTS
                         : SENT_FIRST_SLOTS + (mark >> 32) % (SENT_SLOTS - SENT_FIRST_SLOTS);
    return &sent[place ^ probe % SENT_WAYS];
}

static bool was_sent(uint64_t key)
{
    uint64_t mark = hash_word(process_audience(), key);
    for (unsigned probe = 0; probe < SENT_PROBES; probe++) {
        uint64_t found = atomic_load_explicit(sent_slot(mark, probe), memory_order_acquire);
        if (found == mark || !found)
            return found;
    }
    return false;
}

__attribute__((cold)) void emit_forget_names(void)
{
    for (size_t i = 0; i < SENT_SLOTS; i++)
        if (atomic_load_explicit(&sent[i], memory_order_relaxed))
            atomic_store_explicit(&sent[i], 0, memory_order_relaxed);
}

static bool send_once(struct record *record, uint64_t key)
{
    uint64_t mark = hash_word(process_audience(), key);
    if (!emit_record(record))
        return false;
    unsigned probe = 0;
    while (probe < SENT_PROBES &&
           atomic_load_explicit(sent_slot(mark, probe), memory_order_relaxed))
        probe++;
    atomic_store_explicit(sent_slot(mark, probe < SENT_PROBES ? probe : mark % SENT_PROBES), mark,
                          memory_order_release);
    return true;
}

static bool append(struct record *record)
{
    struct region *region = process_region();
    return region && region_append(region, (uint32_t)sched_getcpu(), record, NULL);
}

/* Returns the record's size. The text gets a NUL, and zeros up to that size. */
static uint32_t end_with(void *record, char *place, const char *text, size_t size)
{
    size_t offset = (size_t)(place - (char *)record);
    uint32_t total = record_size(offset + size + 1);
    memmove(place, text, size);
    memset(place + size, 0, total - offset - size);
    return total;
}

/* The last that was told of the program. Release and acquire as for `sent`. */
static _Atomic uint64_t introduced_to;

static __attribute__((cold, noinline)) bool introduce(void)
{
    uint64_t audience = process_audience();
    struct {
        struct program_record head;
        char directory[sizeof process.directory];
    } out = {.head = {.record = {.type = RECORD_PROGRAM, .program = process.program},
                      .pid = (uint32_t)process.pid,
                      .parent = process.parent,
                      .began_ns = process.began_ns}};
    memcpy(out.head.name, process.name, sizeof out.head.name);
    out.head.record.size =
        end_with(&out, out.directory, process.directory, strlen(process.directory));
    if (atomic_load_explicit(&introduced_to, memory_order_acquire) != audience)
        subscribers_offer(&out.head.record);
    atomic_store_explicit(&introduced_to, audience, memory_order_release);
    if (!atomic_load_explicit(&process.announced, memory_order_acquire) &&
        !append(&out.head.record))
        return false;
    atomic_store_explicit(&process.announced, true, memory_order_release); /* with its loads */
    return true;
}

bool emit_program(void)
{
    return (atomic_load_explicit(&process.announced, memory_order_acquire) &&
            atomic_load_explicit(&introduced_to, memory_order_acquire) == process_audience()) ||
           introduce();
}

bool emit_to_subscribers(struct record *record)
{
    bool is_announced = emit_program();
    record->program = process.program;
    subscribers_offer(record);
    return is_announced;
}

bool emit_record(struct record *record)
{
    return emit_to_subscribers(record) && append(record);
}

bool emit_sample(struct sample *sample, struct ring_sequel *sequel)
{
    struct region *region = process_region();
    if (emit_to_subscribers(&sample->record) && region &&
        region_append(region, sample->cpu, &sample->record, sequel))
        return true;
    if (sequel)
        sequel->ring = NULL;
    emit_lost();
    return false;
}

void emit_lost(void)
{
    struct region *region = process_region();
    if (region)
        atomic_fetch_add_explicit(&region->lost, 1, memory_order_relaxed);
}

void emit_lost_release(void)
{
    struct region *region = process_region();
    if (region)
        atomic_fetch_add_explicit(&region->lost_releases, 1, memory_order_relaxed);
}

bool emit_is_crowded(struct region *region)
{
    return region_waiting(region, (uint32_t)sched_getcpu() + REGION_RINGS / 2) > RING_SIZE / 2;
}

bool emit_module(struct memory *memory, const struct module *module, uint64_t path, bool again)
{
    if (!again && was_sent(module->fingerprint))
        return true;
    struct {
        struct module_record head;
        char path[FILE_MAX_SIZE];
    } out;
    size_t size;
    if (!memory_string(memory, path, out.path, sizeof out.path, &size))
        return false;
    const char *text = size ? out.path : process.executable;
    out.head = (struct module_record){
        .record.type = RECORD_MODULE, .fingerprint = module->fingerprint, .start = module->start};
    out.head.record.size = end_with(&out, out.path, text, strlen(text));
    return send_once(&out.head.record, module->fingerprint);
}

void emit_warning(const char *text)
{
    struct {
        struct record head;
        char text[WARNING_MAX_SIZE];
    } out;
    size_t size = strnlen(text, sizeof out.text - 1);
    uint64_t key = hash_bytes(RECORD_WARNING, text, size);
    if (was_sent(key))
        return;
    out.head = (struct record){.type = RECORD_WARNING};
    out.head.size = end_with(&out, out.text, text, size);
    send_once(&out.head, key);
}

bool names_known(struct walk *walk, uint64_t key)
{
    uint64_t mark = hash_word(process_audience(), key),
             *known = &walk->known[(mark >> 32) % WALK_KNOWN];
    if (*known != mark && was_sent(key))
        *known = mark;
    return *known == mark;
}

/* The labels that were sent in this second, apart from `sent` since there may be no end to them.
 * The agent keeps them for longer than that. Release and acquire as for `sent`. */
static _Atomic uint64_t recent_labels[RECENT_LABELS];

static __attribute__((noinline)) bool send_labels(const struct name *name)
{
    struct {
        struct definition head;
        char text[LABELS_TEXT_SIZE + 8];
    } out;
    out.head = (struct definition){.record.type = RECORD_DEFINITION,
                                   .key = name->key,
                                   .flags = DEFINITION_LABELS,
                                   .file_size = (uint16_t)name->file_size};
    out.head.record.size = end_with(&out, out.text, name->file, name->file_size);
    return emit_record(&out.head.record);
}

static void define_labels(const struct name *name)
{
    uint64_t second = clock_read(CLOCK_MONOTONIC_COARSE) / SECOND;
    uint64_t mark = hash_word(process_audience() + second, name->key);
    _Atomic uint64_t *slot = &recent_labels[(name->key >> 32) % RECENT_LABELS];
    if (atomic_load_explicit(slot, memory_order_acquire) != mark && send_labels(name))
        atomic_store_explicit(slot, mark, memory_order_release);
}

static __attribute__((cold, noinline)) bool define_frame(const struct name *name)
{
    struct {
        struct definition head;
        char text[NAME_MAX_SIZE + FILE_MAX_SIZE + EVIDENCE_MAX_SIZE + 8];
    } out;
    out.head = (struct definition){
        .record.type = RECORD_DEFINITION,
        .key = name->key,
        .native = name->native,
        .line = name->line,
        .last_line = name->last_line,
        .evidence_size =
            (uint16_t)(name->evidence_size <= EVIDENCE_MAX_SIZE ? name->evidence_size : 0),
        .language = (uint8_t)name->language,
        .flags = (uint8_t)name->flags,
        .name_size = (uint16_t)(name->text_size < NAME_MAX_SIZE ? name->text_size : NAME_MAX_SIZE),
        .file_size = (uint16_t)(name->file_size < FILE_MAX_SIZE ? name->file_size : FILE_MAX_SIZE),
    };
    memcpy(out.text, name->text ? name->text : "", out.head.name_size);
    memcpy(out.text + out.head.name_size, name->file ? name->file : "", out.head.file_size);
    out.head.record.size = end_with(&out, out.text + out.head.name_size + out.head.file_size,
                                    name->evidence ? name->evidence : "", out.head.evidence_size);
    return send_once(&out.head.record, name->key);
}

void names_define(struct walk *walk, const struct name *name)
{
    if (name->flags & DEFINITION_LABELS)
        define_labels(name);
    else if (!define_frame(name))
        depend_on_unknown(&walk->depends); /* so that it is tried again */
}

void names_warn(struct walk *walk, const char *text)
{
    (void)walk;
    emit_warning(text);
}
