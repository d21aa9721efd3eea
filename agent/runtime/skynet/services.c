/* skynet keeps its table in a static variable, and its locks differ in size from build to build. So
 * the table is known by its content: each service lies in the slot that its handle selects, and has
 * a mailbox that repeats the handle. */
#include "agent/runtime/skynet/services.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "preload/walk/puc/facts.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RETRY_PERIOD SECOND

enum {
    STORAGE_WORDS = 24,
    CONTEXT_WORDS = 8, /* reach its mailbox */
    MOST_LOCK_WORDS = 16,
    MOST_SLOTS = 1 << 24,
    SLOT_BATCH = 128,
    MOST_DATA = 64 << 20,
};

/* What follows the lock and the counters. The number of slots is an int in the word before. */
struct storage {
    uint64_t slots;
    uint32_t name_capacity, name_count;
    uint64_t names;
};

struct slots {
    uint64_t address;
    uint32_t count;
};

static bool is_power_of_two(uint32_t number)
{
    return number && !(number & (number - 1));
}

static uint16_t handle_offset(const struct runtime *runtime)
{
    const struct puc_facts *facts = (const void *)runtime->facts->data;
    return strcmp(runtime->walker->name, PUC_WALKER) == 0 ? facts->skynet_handle : 0;
}

static int64_t mailbox_at(struct memory *memory, uint64_t address, uint32_t handle)
{
    uint32_t words[MOST_LOCK_WORDS + 4];
    if (!memory_is_pointer(address) || !memory_read(memory, address, words, sizeof words))
        return -1;
    for (const uint32_t *at = words + 1; at < words + MOST_LOCK_WORDS; at++) {
        uint32_t capacity = at[1], head = at[2], tail = at[3];
        if (*at == handle && capacity > 1 && is_power_of_two(capacity) && head < capacity &&
            tail < capacity)
            return (tail - head) & (capacity - 1);
    }
    return -1;
}

/* A context begins with the module's instance, and the module, whose name comes first. */
static bool read_service(const struct skynet *skynet, uint64_t context,
                         struct skynet_service *service)
{
    struct memory *memory = skynet->process->memory;
    struct walk *walk = process_walk_state(skynet->process);
    const struct runtime *runtime = skynet->runtime;
    uint64_t words[CONTEXT_WORDS], name, state;
    size_t size;
    *service = (struct skynet_service){.mailbox = -1};
    if (!memory_is_pointer(context) || !memory_read(memory, context, words, sizeof words) ||
        !memory_u32(memory, context + handle_offset(runtime) - 1, &service->handle) ||
        !service->handle || !memory_is_pointer(words[1]) || !memory_u64(memory, words[1], &name) ||
        !memory_string(memory, name, service->name, sizeof service->name, &size))
        return false;
    for (unsigned i = CONTEXT_WORDS / 2; service->mailbox < 0 && i < CONTEXT_WORDS; i++)
        service->mailbox = mailbox_at(memory, words[i], service->handle);
    if (memory_is_pointer(words[0]) && memory_u64(memory, words[0], &state) &&
        runtime->walker->coroutines->look(walk, runtime, state, false) != COROUTINE_GONE &&
        walk->labels.of[WIRE_LABEL_HANDLE] == service->handle) {
        service->main_state = state;
        snprintf(service->name, sizeof service->name, "%s",
                 program_text(skynet->process->program, walk->labels.of[WIRE_LABEL_SERVICE]));
    }
    return true;
}

/* The count is padded in most builds. */
static struct slots slots_from(const uint64_t words[2])
{
    uint32_t high = (uint32_t)(words[0] >> 32), low = (uint32_t)words[0];
    return (struct slots){words[1], is_power_of_two(high) && high > 2 ? high : low};
}

static struct slots read_slots(const struct skynet *skynet)
{
    uint64_t words[2];
    struct slots slots =
        memory_read(skynet->process->memory, skynet->storage - sizeof *words, words, sizeof words)
            ? slots_from(words)
            : (struct slots){0};
    return is_power_of_two(slots.count) && slots.count <= MOST_SLOTS ? slots : (struct slots){0};
}

static bool read_slot(const struct skynet *skynet, struct slots slots, uint32_t slot,
                      struct skynet_service *service)
{
    uint64_t context;
    return slots.count &&
           memory_u64(skynet->process->memory, slots.address + slot * sizeof context, &context) &&
           read_service(skynet, context, service) && (service->handle & (slots.count - 1)) == slot;
}

/* The first services, such as the logger, stay for good. */
static bool is_table(const struct skynet *skynet, struct slots slots)
{
    struct skynet_service service;
    if (slots.count < 4 || !is_power_of_two(slots.count) || !memory_is_pointer(slots.address))
        return false;
    for (uint32_t slot = 1; slot < 4; slot++)
        if (read_slot(skynet, slots, slot, &service) && service.mailbox >= 0)
            return true;
    return false;
}

static uint64_t search(const struct skynet *skynet, uint64_t start, uint64_t end)
{
    struct memory *memory = skynet->process->memory;
    size_t count = (end - start < MOST_DATA ? end - start : MOST_DATA) / sizeof(uint64_t);
    uint64_t *data = alloc_zeroed(count + 1, sizeof *data), words[STORAGE_WORDS], found = 0;
    count = memory_read_now(memory, start, data, count * sizeof *data) ? count : 0;
    for (size_t i = 0; !found && i < count; i++) {
        if (!memory_is_pointer(data[i]) || !memory_read(memory, data[i], words, sizeof words))
            continue;
        for (unsigned at = 1; !found && at < STORAGE_WORDS; at++)
            found = is_table(skynet, slots_from(words + at - 1)) ? data[i] + at * sizeof *words : 0;
    }
    free(data);
    return found;
}

/* Among the variables of the executable, which has the Lua. */
static void find_storage(struct skynet *skynet)
{
    const struct module *module = &skynet->runtime->module;
    const struct maps *maps = &skynet->process->modules.maps;
    for (const struct mapping *at = maps->items; at < maps->items + maps->count; at++)
        if (!skynet->storage && at->writable && at->end > module->start && at->start < module->end)
            skynet->storage =
                search(skynet, at->start, at->end < module->end ? at->end : module->end);
    skynet->retry_ns = clock_now() + RETRY_PERIOD;
}

bool skynet_find(struct skynet *skynet, struct process *process)
{
    skynet->process = process;
    skynet->runtime = NULL;
    for (unsigned i = 0; i < process->runtime_count; i++)
        if (handle_offset(&process->runtimes[i]))
            skynet->runtime = &process->runtimes[i];
    if (skynet->runtime && !skynet->storage && clock_now() >= skynet->retry_ns)
        find_storage(skynet);
    return skynet->runtime && skynet->storage;
}

uint32_t skynet_each(const struct skynet *skynet, uint32_t slot, uint64_t deadline_ns,
                     void (*visit)(const struct skynet_service *service, void *context),
                     void *context)
{
    struct slots slots = read_slots(skynet);
    struct skynet_service service;
    uint64_t batch[SLOT_BATCH];
    while (slot < slots.count) {
        uint32_t count = slots.count - slot < SLOT_BATCH ? slots.count - slot : SLOT_BATCH;
        if (!memory_read(skynet->process->memory, slots.address + slot * sizeof *batch, batch,
                         count * sizeof *batch))
            break;
        for (uint32_t i = 0; i < count; i++) {
            slot++;
            if (!read_service(skynet, batch[i], &service))
                continue;
            visit(&service, context);
            if (clock_now() > deadline_ns)
                return slot;
        }
    }
    return 0;
}

struct listing {
    const char *name;
    struct buffer services;
};

static void add_to_list(const struct skynet_service *service, void *context)
{
    struct listing *listing = context;
    if (!listing->name || strcmp(listing->name, service->name) == 0)
        buffer_append(&listing->services, service, sizeof *service);
}

static int by_mailbox(const void *left, const void *right)
{
    const struct skynet_service *one = left, *other = right;
    if (one->mailbox != other->mailbox)
        return one->mailbox < other->mailbox ? 1 : -1;
    return (one->handle > other->handle) - (one->handle < other->handle);
}

struct skynet_service *skynet_list(const struct skynet *skynet, const char *name, size_t *count)
{
    struct listing listing = {.name = name};
    skynet_each(skynet, 0, UINT64_MAX, add_to_list, &listing);
    if ((*count = listing.services.size / sizeof(struct skynet_service)))
        qsort(listing.services.bytes, *count, sizeof(struct skynet_service), by_mailbox);
    return (struct skynet_service *)listing.services.bytes;
}

bool skynet_read(const struct skynet *skynet, uint32_t handle, struct skynet_service *service)
{
    struct slots slots = read_slots(skynet);
    return read_slot(skynet, slots, handle & (slots.count - 1), service) &&
           service->handle == handle;
}

/* The names are in order, and lack their dot. */
uint32_t skynet_look_up(const struct skynet *skynet, const char *name)
{
    struct memory *memory = skynet->process->memory;
    struct storage storage;
    if (*name != '.' || !memory_read(memory, skynet->storage, &storage, sizeof storage))
        return 0;
    for (uint32_t low = 0, high = storage.name_count; low < high;) {
        struct {
            uint64_t text;
            uint32_t handle;
        } entry;
        char text[NAME_MAX_SIZE];
        size_t size;
        uint32_t middle = low + (high - low) / 2;
        if (!memory_read(memory, storage.names + middle * sizeof entry, &entry, sizeof entry) ||
            !memory_string(memory, entry.text, text, sizeof text, &size))
            return 0;
        int order = strcmp(text, name + 1);
        if (!order)
            return entry.handle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}
