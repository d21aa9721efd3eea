/* Finding the VMs of LuaJIT in an image, and their roots. */
#include "agent/heap/luajit/luajit_heap.h"

#include "collapse/base/alloc.h"
#include "preload/walk/luajit/heap.h"
#include "preload/walk/walker.h"

#include <stdlib.h>

enum {
    STATE_HEAD = 64,
    STRINGS_IN_USE = 12, /* within the string table */
    IS_FIXED = 0x20,     /* among an object's marks */
    ROOT_WORDS = 48,     /* from the running state to past the VM's own roots */
    TYPES_WORDS = 6,     /* of the FFI's state, with its tables */
};

/* An allocator may leave a closed VM as it was, but for the count of its strings. */
static void try_main_state(struct luajit_heap *heap, const struct heap_input *input,
                           uint64_t address, const uint8_t *head)
{
    const struct walker *walker = input->runtime->walker;
    struct vm_heap found;
    uint32_t strings;
    if (!walker->coroutines->is_main_state(input->walk, input->runtime, address, head) ||
        !walker->find_heap(input->walk, input->runtime, address, &found) ||
        !luajit_heap_read(
            heap, found.global + heap->vm.facts->mode - LUAJIT_STRINGS_BEFORE_MODE + STRINGS_IN_USE,
            &strings, sizeof strings) ||
        !strings)
        return;
    struct luajit_vm vm = {address, found.global, found.status.registry,
                           .count = found.status.bytes};
    vm.number =
        objects_add_vm(heap->script.objects, &(struct vm_description){.own_count = vm.count});
    heap->vms = alloc_grow(heap->vms, &heap->vm_capacity, heap->vm_count + 1, sizeof vm);
    heap->vms[heap->vm_count++] = vm;
    luajit_list_objects(heap, &vm);
}

static void *open_heap(struct objects *objects, const struct heap_input *input, struct error *error)
{
    struct luajit vm = luajit_open_memory(input->walk->memory, input->runtime);
    if (vm.facts->objects != LUAJIT_GC_OBJECTS || !vm.facts->registry) {
        error_set(error, "its LuaJIT keeps its objects in an unknown way: heap snapshots need 2.1 "
                         "of mid-2020 or later");
        return NULL;
    }
    struct luajit_heap *heap = alloc_zeroed(1, sizeof *heap);
    heap->vm = vm;
    heap->script = (struct script_heap){&luajit_decoder, objects, input->image,
                                        .names = {&luajit_reader, vm.memory, .vm = &heap->vm}};
    script_open(&heap->script);
    for (size_t i = 0; i < input->image->count; i++) {
        const struct segment *segment = &input->image->segments[i];
        for (uint64_t at = 0; at + STATE_HEAD <= segment->size; at += sizeof at)
            if (segment->bytes[at + offsetof(struct luajit_state, kind)] == LUAJIT_STATE)
                try_main_state(heap, input, segment->start + at, segment->bytes + at);
    }
    return heap;
}

static void add_roots(void *self)
{
    struct luajit_heap *heap = self;
    struct script_heap *script = &heap->script;
    for (uint32_t i = 0; i < objects_count(script->objects); i++) {
        struct object object = objects_get(script->objects, i);
        if (object.kind == SCRIPT_PROTO)
            luajit_note_constants(heap, object.address);
    }
    for (const struct luajit_vm *vm = heap->vms; vm < heap->vms + heap->vm_count; vm++)
        script_roots(
            script,
            image_u64(script->image, vm->main_state + offsetof(struct luajit_state, environment)),
            vm->registry, vm->main_state);
}

static void add_words(const struct script_heap *script, uint64_t address, uint64_t count,
                      const char *frame)
{
    const uint8_t *words = image_array(script->image, address, count, sizeof address);
    for (uint64_t i = 0; words && i < count; i++)
        script_root(script, bytes_u64(words, i * sizeof address), frame);
}

/* What only the VM itself or its compiled code holds. Builds differ in where the VM's own roots
 * are, so each word there that is an object's address counts. */
static void add_late_roots(void *self)
{
    struct luajit_heap *heap = self;
    const struct script_heap *script = &heap->script;
    const struct luajit_facts *facts = heap->vm.facts;
    for (const struct luajit_vm *vm = heap->vms; vm < heap->vms + heap->vm_count; vm++) {
        uint64_t types = vm->global + facts->running + LUAJIT_RUNNING_TO_TYPES;
        struct luajit_traces traces;
        add_words(script, types, ROOT_WORDS, SCRIPT_VM);
        add_words(script, image_u64(script->image, types), TYPES_WORDS, SCRIPT_VM);
        if (facts->traces &&
            luajit_heap_read(heap, vm->global + facts->traces, &traces, sizeof traces))
            add_words(script, traces.array, traces.count, "[JIT]");
    }
    for (uint32_t i = 0; i < objects_count(script->objects); i++) {
        struct object object = objects_get(script->objects, i);
        struct luajit_object head;
        if (!objects_is_reached(script->objects, i) && object.kind == SCRIPT_STRING &&
            luajit_heap_read(heap, object.address, &head, sizeof head) && head.marked & IS_FIXED)
            script_root(script, object.address, SCRIPT_VM);
    }
}

static void close_heap(void *self)
{
    struct luajit_heap *heap = self;
    script_close(&heap->script);
    free(heap->vms);
    free(heap);
}

OBJECT_READER(luajit_objects, SCRIPT_READER, .walker = "luajit", .open = open_heap,
              .add_roots = add_roots, .each_edge = luajit_each_edge,
              .add_late_roots = add_late_roots, .close = close_heap);
