#include "agent/sink/memory/sizes.h"

#include "agent/sink/memory/track.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* docs/memory.md states these. */
enum {
    MOST_SERIES = 200,
    MOST_OWNERS = 1 << 14,
};

struct owner {
    uint64_t round, vms, bytes; /* the sums of that round */
    uint64_t first_bytes;       /* as its VMs were first seen, until there is a point */
    uint64_t peak;
    struct track sizes, collections;
};

static struct owner *owner_of(struct sizes *sizes, const struct heap_process *process,
                              const struct heap_vm *vm)
{
    char name[NAME_MAX_SIZE + 64];
    if (!vm->service)
        snprintf(name, sizeof name, "%s, pid %d", process->name, process->pid);
    else if (sizes->by_handle)
        snprintf(name, sizeof name, "service %s :%08" PRIx64, vm->service, vm->handle);
    else
        snprintf(name, sizeof name, "service %s", vm->service);
    uint32_t number = table_count(sizes->owners) < MOST_OWNERS
                          ? table_add(sizes->owners, name, strlen(name), NULL)
                          : table_find(sizes->owners, name, strlen(name));
    return number == TABLE_ABSENT ? NULL : table_value(sizes->owners, number);
}

/* A service that is starting would count under a name that it is about to lose. */
static bool awaits_name(const struct heap_vm *vm)
{
    return vm->service && strcmp(vm->service, WIRE_UNNAMED_SERVICE) == 0 && !vm->end.time_ns &&
           clock_now() < vm->met_ns + SECOND;
}

static void add_vm(struct sizes *sizes, const struct heap_process *process, struct heap_vm *vm,
                   bool counts)
{
    struct owner *owner =
        (counts || vm->peak) && !awaits_name(vm) ? owner_of(sizes, process, vm) : NULL;
    if (!owner)
        return;
    if (owner->round != sizes->round)
        owner->vms = owner->bytes = 0;
    owner->round = sizes->round;
    owner->vms += counts;
    owner->bytes += counts ? vm->bytes : 0;
    if (counts && !owner->sizes.count)
        owner->first_bytes += vm->first_bytes ? vm->first_bytes : vm->bytes;
    owner->peak = MAX(MAX(owner->peak, vm->peak), MAX(owner->bytes, owner->first_bytes));
    vm->peak = vm->first_bytes = 0;
    if (vm->collections.completed_ns > vm->noted_ns)
        track_add(&owner->collections,
                  (struct heap_point){.time_ms = track_time(vm->collections.completed_ns)});
    vm->noted_ns = vm->collections.completed_ns;
}

void sizes_note(struct sizes *sizes, struct heaps *heaps, bool are_over)
{
    uint64_t now_ms = clock_read(CLOCK_REALTIME) / MILLISECOND;
    sizes->owners = sizes->owners ? sizes->owners : table_new(sizeof(struct owner));
    sizes->round++;
    for (size_t i = 0; i < heaps->processes.count; i++) {
        const struct heap_process *process = heaps->processes.items[i].value;
        for (size_t place = 0; place < process->vms.count; place++) {
            struct heap_vm *vm = process->vms.items[place].value;
            add_vm(sizes, process, vm, vm->bytes && heaps_count(process, vm, are_over));
        }
    }
    for (uint32_t i = 0; i < table_count(sizes->owners); i++) {
        struct owner *owner = table_value(sizes->owners, i);
        bool has_gone = owner->round != sizes->round;
        if (has_gone && !owner->vms)
            continue;
        if (has_gone)
            owner->vms = owner->bytes = 0;
        if (!owner->sizes.count)
            track_add(&owner->sizes, (struct heap_point){now_ms - 1, owner->first_bytes});
        track_add(&owner->sizes, (struct heap_point){now_ms, owner->bytes});
    }
}

static int by_peak(const void *left, const void *right, void *owners)
{
    const struct owner *one = table_value(owners, *(const uint32_t *)left);
    const struct owner *other = table_value(owners, *(const uint32_t *)right);
    return (one->peak < other->peak) - (one->peak > other->peak);
}

void sizes_fill(const struct sizes *sizes, struct profile *profile)
{
    uint32_t count = sizes->owners ? table_count(sizes->owners) : 0;
    uint32_t *order = alloc_zeroed(count + 1, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_peak, sizes->owners);
    for (uint32_t i = 0; i < count && i < MOST_SERIES; i++) {
        const struct owner *owner = table_value(sizes->owners, order[i]);
        const char *name = table_key(sizes->owners, order[i], NULL);
        track_fill(profile,
                   (struct heap_series){.name = name, .vms = owner->vms, .peak = owner->peak},
                   &owner->sizes, &owner->collections, TRACK_MOST_POINTS);
    }
    free(order);
}

void sizes_clear(struct sizes *sizes)
{
    for (uint32_t i = 0; sizes->owners && i < table_count(sizes->owners); i++) {
        struct owner *owner = table_value(sizes->owners, i);
        free(owner->sizes.points);
        free(owner->collections.points);
    }
    if (sizes->owners)
        table_free(sizes->owners);
    sizes->owners = NULL;
}
