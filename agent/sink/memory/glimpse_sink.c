/* Heap sizes and collections for a recording of time, from what its samples glimpse of the VM that
 * they find running. It reads no process and wakes nobody.
 *
 * So it cannot tell an idle VM from a closed one, and a sum of VMs would rise merely as more of
 * them are seen. Each VM has a series of its own instead, and is forgotten with the period. */
#include "agent/sink/sinks.h"

#include "agent/session/id_map.h"
#include "agent/sink/memory/collections.h"
#include "agent/sink/memory/track.h"
#include "collapse/base/alloc.h"
#include "preload/walk/hash.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* docs/memory.md states the first two. They, and round numbers, keep a period's file small. */
enum {
    MOST_SERIES = 12,
    POINTS_A_SECOND = 6, /* of all series together */
    LEAST_POINTS = 24,
    TIME_STEP_MS = 10,
    MANTISSA_LIMIT = 1000,
    MOST_VMS = 2048,
};

struct glimpsed {
    char *name;
    pid_t pid; /* 0 in a service, whose name tells it apart */
    uint64_t global, peak;
    struct collections collector;
    struct track sizes, collections;
};

struct glimpse_sink {
    struct wakeup wakeup;
    struct id_map vms; /* of struct glimpsed */
};

static void release_vm(void *value)
{
    struct glimpsed *vm = value;
    free(vm->name);
    free(vm->sizes.points);
    free(vm->collections.points);
}

static int by_peak(const void *left_item, const void *right_item)
{
    const struct glimpsed *left = ((const struct id_item *)left_item)->value;
    const struct glimpsed *right = ((const struct id_item *)right_item)->value;
    return left->peak != right->peak ? (left->peak < right->peak) - (left->peak > right->peak)
                                     : strcmp(left->name, right->name);
}

/* The caller frees the list. */
static struct id_item *largest_first(const struct id_map *vms)
{
    struct id_item *items = alloc_zeroed(vms->count + 1, sizeof *items);
    for (size_t i = 0; i < vms->count; i++)
        items[i] = vms->items[i];
    qsort(items, vms->count, sizeof *items, by_peak);
    return items;
}

static void forget_smaller_half(struct id_map *vms)
{
    struct id_item *items = largest_first(vms);
    for (size_t i = MOST_VMS / 2; i < MOST_VMS; i++)
        id_map_remove_at(vms, id_map_place(vms, items[i].id));
    free(items);
}

static struct glimpsed *find_vm(struct id_map *vms, const struct program *program,
                                const struct heap_record *record, const char *service)
{
    uint64_t handle = record->labels.of[WIRE_LABEL_HANDLE];
    uint64_t id = hash_word(hash_word(hash_word(0, program->serial), record->global), handle);
    struct glimpsed *vm = id_map_find(vms, id);
    if (vm)
        return vm;
    if (vms->count == MOST_VMS)
        forget_smaller_half(vms);
    vm = id_map_add(vms, id, sizeof *vm);
    vm->global = record->global;
    vm->pid = service ? 0 : program->identity.pid;
    vm->name = service ? alloc_format("service %s :%08" PRIx64, service, handle)
                       : alloc_format("%s, pid %d", program->identity.name, vm->pid);
    return vm;
}

/* To three digits. */
static uint64_t rounded(uint64_t bytes)
{
    uint64_t unit = 1;
    while (bytes / unit >= MANTISSA_LIMIT)
        unit *= 10;
    return (bytes + unit / 2) / unit * unit;
}

static void take_heap(void *state, struct program *program, const struct heap_record *record,
                      bool may_read)
{
    (void)may_read;
    struct glimpse_sink *self = state;
    const char *wanted = self->wakeup.session->options.service;
    const char *service = program_text(program, record->labels.of[WIRE_LABEL_SERVICE]);
    if (!self->wakeup.session->options.settings.glimpses_heaps || record->event != HEAP_SEEN ||
        !record->status.white || (wanted && (!service || strcmp(wanted, service) != 0)))
        return;
    struct glimpsed *vm = find_vm(&self->vms, program, record, service);
    struct heap_point point = {track_time(record->time_ns) / TIME_STEP_MS * TIME_STEP_MS,
                               rounded(record->status.bytes)};
    /* Another VM has come to lie at this address. */
    if (vm->collector.last.registry != record->status.registry)
        vm->collector = (struct collections){0};
    uint64_t completed_ns = vm->collector.completed_ns;
    collections_see(&vm->collector, &record->layout, record->status, record->time_ns);
    if (vm->collector.completed_ns != completed_ns)
        track_add(&vm->collections, point);
    track_add(&vm->sizes, point);
    vm->peak = MAX(vm->peak, point.bytes);
}

static bool shares_process(const struct id_map *vms, const struct glimpsed *vm)
{
    for (size_t i = 0; vm->pid && i < vms->count; i++) {
        const struct glimpsed *other = vms->items[i].value;
        if (other != vm && other->pid == vm->pid)
            return true;
    }
    return false;
}

static void fill(const struct id_map *vms, struct profile *profile)
{
    struct id_item *items = largest_first(vms);
    size_t count = MIN(vms->count, MOST_SERIES);
    size_t points =
        MAX(LEAST_POINTS, POINTS_A_SECOND * profile_header(profile)->duration_ns / SECOND);
    profile_drop_comments(profile, heap_sizes_is_comment);
    for (size_t i = 0; i < count; i++) {
        const struct glimpsed *vm = items[i].value;
        char *name = shares_process(vms, vm)
                         ? alloc_format("%s, VM 0x%" PRIx64, vm->name, vm->global)
                         : alloc_string(vm->name);
        track_fill(
            profile,
            (struct heap_series){.name = name, .vms = 1, .peak = vm->peak, .is_glimpsed = true},
            &vm->sizes, &vm->collections, points / count);
        free(name);
    }
    free(items);
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct glimpse_sink *self = state;
    if (self->vms.count)
        fill(&self->vms, self->wakeup.session->profiles[0]);
    if (moment == PROFILE_OF_PERIOD)
        id_map_clear(&self->vms);
    return true;
}

static void release(void *self)
{
    id_map_clear(&((struct glimpse_sink *)self)->vms);
}

bool glimpse_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {
        .take_heap = take_heap, .take_profile = take_profile, .release = release};
    struct glimpse_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->vms.release = release_vm;
    return true;
}
