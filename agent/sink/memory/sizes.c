#include "agent/sink/memory/sizes.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/heap_sizes.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* docs/memory.md states these. */
enum {
    MOST_POINTS = 128,
    MOST_SERIES = 200,
    MOST_OWNERS = 1 << 14,
};

struct owner {
    uint64_t round, vms, bytes; /* the sums of that round */
    uint64_t first_bytes;       /* as its VMs were first seen, until there is a point */
    uint64_t peak;
    uint64_t step_ms; /* between points, but for the last two */
    size_t count, capacity;
    struct heap_point *points;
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

/* A full series keeps every other point. The latest is always there. */
static void add_point(struct owner *owner, struct heap_point point)
{
    if (owner->count == MOST_POINTS) {
        for (size_t i = 0; i < MOST_POINTS / 2; i++)
            owner->points[i] = owner->points[2 * i];
        owner->count = MOST_POINTS / 2;
        owner->step_ms = (point.time_ms - owner->points->time_ms) / owner->count;
    }
    const struct heap_point *end = owner->points + owner->count;
    if (owner->count > 1 && end[-1].time_ms - end[-2].time_ms < owner->step_ms)
        owner->count--;
    owner->points = alloc_grow(owner->points, &owner->capacity, owner->count + 1, sizeof point);
    owner->points[owner->count++] = point;
}

static void add_vm(struct sizes *sizes, const struct heap_process *process, struct heap_vm *vm,
                   bool counts)
{
    struct owner *owner = counts || vm->peak ? owner_of(sizes, process, vm) : NULL;
    if (!owner)
        return;
    if (owner->round != sizes->round)
        owner->vms = owner->bytes = 0;
    owner->round = sizes->round;
    owner->vms += counts;
    owner->bytes += counts ? vm->bytes : 0;
    if (counts && !owner->count)
        owner->first_bytes += vm->first_bytes ? vm->first_bytes : vm->bytes;
    owner->peak = MAX(MAX(owner->peak, vm->peak), MAX(owner->bytes, owner->first_bytes));
    vm->peak = vm->first_bytes = 0;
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
        if (!owner->count)
            add_point(owner, (struct heap_point){now_ms - 1, owner->first_bytes});
        add_point(owner, (struct heap_point){now_ms, owner->bytes});
    }
}

static int by_peak(const void *left, const void *right)
{
    const struct heap_series *one = left, *other = right;
    return (one->peak < other->peak) - (one->peak > other->peak);
}

void sizes_fill(const struct sizes *sizes, struct profile *profile)
{
    uint32_t count = sizes->owners ? table_count(sizes->owners) : 0;
    struct heap_series *series = alloc_zeroed(count + 1, sizeof *series);
    for (uint32_t i = 0; i < count; i++) {
        const struct owner *owner = table_value(sizes->owners, i);
        series[i] = (struct heap_series){.name = table_key(sizes->owners, i, NULL),
                                         .vms = owner->vms,
                                         .peak = owner->peak,
                                         .points = owner->points,
                                         .count = owner->count};
    }
    qsort(series, count, sizeof *series, by_peak);
    for (uint32_t i = 0; i < count && i < MOST_SERIES; i++)
        heap_sizes_add(profile, &series[i]);
    free(series);
}

void sizes_clear(struct sizes *sizes)
{
    for (uint32_t i = 0; sizes->owners && i < table_count(sizes->owners); i++)
        free(((struct owner *)table_value(sizes->owners, i))->points);
    if (sizes->owners)
        table_free(sizes->owners);
    sizes->owners = NULL;
}
