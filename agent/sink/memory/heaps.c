#include "agent/sink/memory/heaps.h"

#include "agent/os/memory.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "preload/walk/gc.h"
#include "preload/walk/hash.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program's end takes no longer than this, and its finalizers allocate no more. */
#define ENDING_TIME (2 * SECOND)
#define ENDING_BYTES (4 << 20)

enum {
    LEAST_HEAP = 2048, /* a closed VM counts only its main block */
    MOST_VMS = 1 << 18,
};

static void release_vm(void *vm)
{
    free(((struct heap_vm *)vm)->service);
}

static void release_process(void *value)
{
    struct heap_process *process = value;
    id_map_clear(&process->vms);
    id_map_clear(&process->blocks);
}

void heaps_init(struct heaps *heaps)
{
    *heaps = (struct heaps){.processes.release = release_process};
}

void heaps_free(struct heaps *heaps)
{
    id_map_clear(&heaps->processes);
}

static void end(const struct heaps *heaps, const struct heap_process *process, struct heap_end *end)
{
    if (!end->time_ns)
        *end = (struct heap_end){process->seen_ns, heaps->openings, process->allocated};
}

struct heap_process *heaps_process(struct heaps *heaps, const struct program *program)
{
    struct heap_process *process = id_map_find(&heaps->processes, program->serial);
    for (size_t i = 0; !process && i < heaps->processes.count; i++) {
        struct heap_process *before_exec = heaps->processes.items[i].value;
        if (before_exec->pid == program->identity.pid)
            end(heaps, before_exec, &before_exec->end);
    }
    if (!process) {
        process = id_map_add(&heaps->processes, program->serial, sizeof *process);
        *process = (struct heap_process){.pid = program->identity.pid, .vms.release = release_vm};
    }
    snprintf(process->name, sizeof process->name, "%s", program->identity.name);
    process->seen_ns = clock_now();
    return process;
}

static struct heap_vm *find_vm(struct heap_process *process, const struct heap_record *record)
{
    struct heap_vm *vm = id_map_find(&process->vms, record->global);
    if (!vm && process->vms.count < MOST_VMS)
        vm = id_map_add(&process->vms, record->global, sizeof *vm);
    if (!vm || vm->serial > record->serial)
        return NULL;
    if (vm->serial < record->serial) {
        release_vm(vm);
        *vm = (struct heap_vm){.serial = record->serial, .met_ns = clock_now()};
    }
    return vm;
}

static void set_size(struct heap_vm *vm, uint64_t bytes)
{
    vm->bytes = bytes;
    vm->first_bytes = vm->first_bytes ? vm->first_bytes : bytes;
    vm->peak = bytes > vm->peak ? bytes : vm->peak;
}

static void name(struct heap_vm *vm, const struct program *program, struct wire_labels labels)
{
    const char *service = program_text(program, labels.of[WIRE_LABEL_SERVICE]);
    if (!service || (vm->service && strcmp(vm->service, service) == 0))
        return;
    free(vm->service);
    vm->service = alloc_string(service);
    vm->handle = labels.of[WIRE_LABEL_HANDLE];
}

/* Closing leaves generational mode, in a way that can look like a major collection. So what its
 * releases have seemed to show is taken back, and any size that was seen among them. */
static void take_closing(struct heap_vm *vm, struct gc_status status, uint64_t time_ns)
{
    const struct gc_status *before = &vm->before_stamp.last;
    vm->collections = vm->before_stamp;
    vm->bytes = vm->bytes_at_stamp;
    if (before->is_generational) {
        if (status.phase == GC_SWEEPING)
            status.major_estimate = before->major_estimate;
        status.phase = GC_RESTING;
    }
    collections_see(&vm->collections, &vm->layout, status, time_ns);
}

/* Only the first release in one go tells the size, since closing frees everything. */
static void take_status(struct heap_vm *vm, const struct heap_record *record)
{
    const struct gc_status *status = &record->status;
    bool frees = record->event == HEAP_BLOCK_FREED || record->event == HEAP_CLOSED;
    uint64_t stamp = hash_word(hash_word(record->gap, status->estimate), status->major_estimate);
    stamp = hash_word(stamp, status->phase) | 1;
    if (!frees || (stamp != vm->stamp && record->event != HEAP_CLOSED))
        set_size(vm, status->bytes);
    if (frees && stamp != vm->stamp) {
        vm->stamp = stamp;
        vm->before_stamp = vm->collections;
        vm->bytes_at_stamp = vm->bytes;
    }
    vm->layout = record->layout;
    if (record->event == HEAP_CLOSED)
        take_closing(vm, *status, record->time_ns);
    else
        collections_see(&vm->collections, &vm->layout, *status, record->time_ns);
}

struct heap_vm *heaps_take(struct heaps *heaps, struct program *program,
                           const struct heap_record *record, bool may_read)
{
    if (record->event == HEAP_PROGRAM_ENDS && !id_map_find(&heaps->processes, program->serial))
        return NULL;
    struct heap_process *process = heaps_process(heaps, program);
    process->may_read = may_read;
    heaps->openings += record->event == HEAP_OPENED;
    if (record->event == HEAP_PROGRAM_ENDS)
        end(heaps, process, &process->end);
    struct heap_vm *vm = record->global ? find_vm(process, record) : NULL;
    if (!vm)
        return NULL;
    vm->poll = POLL_NONE;
    name(vm, program, record->labels);
    if (record->status.allocator)
        take_status(vm, record);
    if (record->event == HEAP_CLOSED)
        end(heaps, process, &vm->end);
    return vm;
}

/* False if the process is not ours to read. */
static bool poll_vm(struct memory *memory, uint64_t global, struct heap_vm *vm)
{
    const struct gc_status *known = &vm->collections.last;
    struct vm_heap heap = {.global = global, .layout = vm->layout};
    if (vm->end.time_ns || !known->allocator)
        return true;
    errno = 0;
    bool is_sound = gc_read(memory, &heap);
    if (errno && errno != EFAULT)
        return false;
    is_sound = is_sound && heap.status.allocator == known->allocator &&
               heap.status.registry == known->registry && heap.status.bytes >= LEAST_HEAP;
    vm->poll = is_sound ? POLL_READ : POLL_GONE;
    vm->polled = heap.status;
    if (is_sound && heap.status.white)
        set_size(vm, heap.status.bytes);
    return true;
}

void heaps_poll(struct heaps *heaps)
{
    for (size_t i = 0; i < heaps->processes.count; i++) {
        struct heap_process *process = heaps->processes.items[i].value;
        pid_t thread = process->end.time_ns ? 0 : proc_live_thread(process->pid);
        if (!thread) {
            end(heaps, process, &process->end);
            continue;
        }
        process->seen_ns = clock_now();
        if (!process->may_read)
            continue;
        struct memory *memory = memory_open(thread, NULL);
        const struct id_item *item = process->vms.items, *items_end = item + process->vms.count;
        while (item < items_end && poll_vm(memory, item->id, item->value))
            item++;
        memory_close(memory);
    }
}

/* No sample has been taken since the last glimpse, so its time will do. */
void heaps_settle(struct heaps *heaps)
{
    for (size_t i = 0; i < heaps->processes.count; i++) {
        struct heap_process *process = heaps->processes.items[i].value;
        for (size_t place = process->vms.count; place--;) {
            struct heap_vm *vm = process->vms.items[place].value;
            if (vm->poll == POLL_READ)
                collections_see(&vm->collections, &vm->layout, vm->polled, vm->collections.last_ns);
            if (vm->poll == POLL_GONE)
                id_map_remove_at(&process->vms, place);
            else
                vm->poll = POLL_NONE;
        }
    }
}

bool heaps_are_over(const struct heaps *heaps)
{
    for (size_t i = 0; i < heaps->processes.count; i++)
        if (!((const struct heap_process *)heaps->processes.items[i].value)->end.time_ns)
            return false;
    return true;
}

bool heaps_count(const struct heap_process *process, const struct heap_vm *vm, bool are_over)
{
    return are_over || (!process->end.time_ns && !(vm && vm->end.time_ns));
}

/* `alive_ns` is when what it is a part of was last seen. */
static bool is_past(const struct heaps *heaps, const struct heap_end *end, uint64_t alive_ns)
{
    return end->time_ns &&
           (end->openings != heaps->openings || end->time_ns + ENDING_TIME < alive_ns);
}

void heaps_prune(struct heaps *heaps, uint64_t going_ns)
{
    uint64_t alive_ns = going_ns;
    for (size_t i = 0; i < heaps->processes.count; i++) {
        const struct heap_process *process = heaps->processes.items[i].value;
        alive_ns = process->seen_ns > alive_ns ? process->seen_ns : alive_ns;
    }
    for (size_t i = heaps->processes.count; i--;) {
        struct heap_process *process = heaps->processes.items[i].value;
        for (size_t place = process->vms.count; place--;) {
            const struct heap_vm *vm = process->vms.items[place].value;
            if (is_past(heaps, &vm->end, process->seen_ns) ||
                (vm->end.time_ns && vm->end.allocated + ENDING_BYTES < process->allocated))
                id_map_remove_at(&process->vms, place);
        }
        if (is_past(heaps, &process->end, alive_ns))
            id_map_remove_at(&heaps->processes, i);
    }
}
