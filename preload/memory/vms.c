#include "preload/memory/vms.h"

#include "preload/memory/births.h"
#include "preload/memory/gaps.h"
#include "preload/memory/wrappers.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#define CLAIMED UINT64_MAX

enum {
    MOST_VMS = 1 << 17
};

static struct vm *vms; /* number 0 is not used */

/* All relaxed. The last two are only hints. */
static _Atomic uint64_t last_serial, inherited_serial;
static _Atomic uint32_t first_free, highest;

bool vms_start(void)
{
    return blocks_start(vms_is_stale) && (vms || (vms = blocks_map(MOST_VMS * sizeof *vms)));
}

void vms_begin_program(void)
{
    atomic_store_explicit(&inherited_serial, vms_next_serial(), memory_order_relaxed);
}

uint64_t vms_next_serial(void)
{
    return atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
}

struct vm *vms_owner(const struct block *block)
{
    struct vm *vm = &vms[block->vm % MOST_VMS];
    uint64_t serial = atomic_load_explicit(&vm->serial, memory_order_acquire);
    return serial && serial <= block->serial ? vm : NULL;
}

bool vms_is_stale(const struct block *block)
{
    if (block->kind != BLOCK_NATIVE && block->vm && !vms_owner(block))
        return true;
    return block->kind != BLOCK_REGISTRY &&
           block->serial < atomic_load_explicit(&inherited_serial, memory_order_relaxed);
}

static struct vm *with_registry(uint64_t registry, uint64_t global)
{
    struct block block;
    struct vm *vm =
        blocks_find(registry, &block) && block.kind == BLOCK_REGISTRY ? vms_owner(&block) : NULL;
    return vm && vm->global == global ? vm : NULL;
}

struct vm *vms_of_state(const struct gc_layout *layout, uint64_t state)
{
    const void *global = (void *)gc_address(layout, bytes_u64((void *)state, layout->state_global));
    struct vm *vm =
        with_registry(gc_address(layout, bytes_u64(global, layout->registry)), (uint64_t)global);
    return vm && vm->wrapper == bytes_u64(global, layout->allocator) ? vm : NULL;
}

bool vms_find_heap(struct walk *walk, uint64_t address, struct vm_heap *heap,
                   struct wire_labels *labels)
{
    struct wire_labels kept = walk->labels;
    bool is_found = false;
    walk->labels = (struct wire_labels){0};
    for (unsigned i = 0; !is_found && i < walk->runtime_count; i++) {
        const struct runtime *runtime = &walk->runtimes[i];
        is_found =
            runtime->walker->find_heap && runtime->walker->find_heap(walk, runtime, address, heap);
    }
    *labels = walk->labels;
    walk->labels = kept;
    return is_found;
}

static void send(struct heap_record *record, const struct vm_heap *heap)
{
    record->record = (struct record){.size = sizeof *record, .type = RECORD_HEAP};
    record->time_ns = clock_now();
    record->gap = gap_left;
    if (heap) {
        record->global = heap->global;
        record->layout = heap->layout;
        record->status = heap->status;
    }
    if (!process.settings.heap_sizes && !process.settings.glimpses_heaps)
        emit_to_subscribers(&record->record);
    else if (!emit_record(&record->record) && record->event != HEAP_SEEN)
        emit_lost_release();
}

void vms_report(struct memory *memory, const struct vm *vm, enum heap_event event, uint64_t block)
{
    struct heap_record record = {.event = (uint8_t)event, .block = block};
    struct vm_heap heap = {0};
    if (vm) {
        record.serial = atomic_load_explicit(&vm->serial, memory_order_relaxed);
        heap = (struct vm_heap){.global = vm->global, .layout = vm->layout};
    }
    if (vm && (!memory || !gc_read(memory, &heap) || heap.status.allocator != vm->wrapper))
        heap.status = (struct gc_status){0};
    send(&record, &heap);
}

void vms_report_all(struct memory *memory)
{
    for (uint32_t i = 1; i <= atomic_load_explicit(&highest, memory_order_relaxed); i++) {
        uint64_t serial = atomic_load_explicit(&vms[i].serial, memory_order_acquire);
        if (serial && serial != CLAIMED && vms[i].program == process.program)
            vms_report(memory, &vms[i], HEAP_SEEN, 0);
    }
}

static bool swap_allocator(const struct vm *vm, uint64_t from, uint64_t to)
{
    /* Release: whoever calls a wrapper finds what it leads to. */
    return atomic_compare_exchange_strong_explicit(
        (_Atomic uint64_t *)(vm->global + vm->layout.allocator), &from, to, memory_order_release,
        memory_order_relaxed);
}

static void forget(struct vm *vm)
{
    uint32_t number = (uint32_t)(vm - vms);
    atomic_store_explicit(&vm->serial, 0, memory_order_release);
    if (number < atomic_load_explicit(&first_free, memory_order_relaxed))
        atomic_store_explicit(&first_free, number, memory_order_relaxed);
}

/* A host may drop a VM with its whole arena, and another block may come to lie where its registry
 * was. So the global state is not taken on trust. */
void vms_release(struct memory *memory, struct vm *vm, uint64_t data)
{
    uint64_t allocator;
    if (memory ? memory_u64(memory, vm->global + vm->layout.allocator, &allocator)
               : vm->layout.owns_allocator && vm->data == data)
        swap_allocator(vm, vm->wrapper, vm->original);
    forget(vm);
}

void vms_release_heap(struct memory *memory, const struct vm_heap *heap)
{
    struct vm *vm = with_registry(heap->status.registry, heap->global);
    struct vm unknown = {.global = heap->global, .layout = heap->layout};
    struct block block;
    if (vm && blocks_take(heap->status.registry, &block))
        vms_release(memory, vm, heap->status.data);
    else
        swap_allocator(&unknown, heap->status.allocator, wrappers_original(heap->status.allocator));
}

static struct vm *claim(void)
{
    uint32_t first = atomic_load_explicit(&first_free, memory_order_relaxed);
    for (uint32_t i = 0; i < MOST_VMS; i++) {
        uint32_t number = (first + i) % MOST_VMS;
        uint64_t none = 0;
        if (!number || atomic_load_explicit(&vms[number].serial, memory_order_relaxed) ||
            !atomic_compare_exchange_strong_explicit(&vms[number].serial, &none, CLAIMED,
                                                     memory_order_acquire, memory_order_relaxed))
            continue;
        atomic_store_explicit(&first_free, number + 1, memory_order_relaxed);
        if (number > atomic_load_explicit(&highest, memory_order_relaxed))
            atomic_store_explicit(&highest, number, memory_order_relaxed);
        return &vms[number];
    }
    return NULL;
}

/* Whatever was known under this registry is of no use: its allocator has not been ours. */
static struct vm *open_vm(struct memory *memory, const struct vm_heap *heap)
{
    struct block old;
    if (blocks_take(heap->status.registry, &old) && old.kind == BLOCK_REGISTRY && vms_owner(&old))
        forget(vms_owner(&old));
    if (!heap->status.white || !module_find(memory, heap->status.allocator))
        return NULL;
    uint64_t original = wrappers_original(heap->status.allocator), wrapper = wrappers_for(original);
    struct vm *vm = wrapper ? claim() : NULL;
    uint64_t serial = vms_next_serial();
    if (vm) {
        *vm = (struct vm){CLAIMED, heap->global, heap->status.data,
                          wrapper, original,     .layout = heap->layout};
        atomic_store_explicit(&vm->serial, serial, memory_order_release);
    }
    if (vm && blocks_add(heap->status.registry,
                         (struct block){serial, (uint32_t)(vm - vms), BLOCK_REGISTRY})) {
        swap_allocator(vm, original, wrapper);
        if (process.settings.lists_coroutines)
            births_note_vm(heap);
        return vm;
    }
    if (vm)
        forget(vm);
    emit_warning(wrapper ? "the allocators of some Lua VMs are not watched: there are too many VMs"
                         : "the allocators of some Lua VMs are not watched: the program has too "
                           "many different allocator functions");
    return NULL;
}

uint32_t vms_notice(struct memory *memory, const struct vm_heap *heap, struct wire_labels labels)
{
    struct heap_record record = {.event = HEAP_SEEN, .labels = labels};
    struct vm_heap now = *heap;
    struct vm *vm = NULL;
    /* A VM that has just got its allocator back would pass for a new one. */
    if (!process_is_profiled())
        return 0;
    if (settings_wrap_allocators(&process.settings)) {
        vm = with_registry(heap->status.registry, heap->global);
        if (!vm || vm->wrapper != heap->status.allocator) {
            record.event = HEAP_OPENED;
            if (!(vm = open_vm(memory, heap)))
                return 0;
        }
        vm->calls = vm->program == process.program ? vm->calls : 0;
        vm->program = process.program;
        vm->data = heap->status.data;
        now.status.allocator = vm->wrapper;
        record.serial = atomic_load_explicit(&vm->serial, memory_order_relaxed);
    }
    send(&record, &now);
    return vm ? (uint32_t)(vm - vms) : 0;
}

uint32_t vms_notice_at(struct walk *walk, uint64_t address)
{
    struct vm_heap heap;
    struct wire_labels labels;
    return vms_find_heap(walk, address, &heap, &labels) ? vms_notice(walk->memory, &heap, labels)
                                                        : 0;
}
