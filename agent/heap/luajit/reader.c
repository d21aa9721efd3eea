/* Finding the VMs of LuaJIT in an image, and their roots. */
#include "agent/heap/luajit/luajit_heap.h"

#include "collapse/base/alloc.h"
#include "preload/walk/luajit/heap.h"
#include "preload/walk/walker.h"

#include <stdlib.h>

enum {
    STATE_HEAD = 64,
    STRINGS_IN_USE = 12,  /* within the string table */
    IS_FIXED = 0x20,      /* among an object's marks */
    ROOT_REFERENCES = 56, /* from the FFI's state to past the VM's own roots */
    TYPES_SIZE = 48,      /* the start of the FFI's state, with its tables */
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
        !luajit_heap_read(heap, found.global + heap->vm.facts->strings + STRINGS_IN_USE, &strings,
                          sizeof strings) ||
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
    if (!vm.facts->registry) {
        error_set(error, "its LuaJIT keeps its objects in an unknown way: link the program with "
                         "-Wl,-E, so that it exports the Lua API");
        return NULL;
    }
    struct luajit_heap *heap = alloc_zeroed(1, sizeof *heap);
    heap->vm = vm;
    heap->script = (struct script_heap){&luajit_decoder, objects, input->image,
                                        .has_short_references = vm.is_narrow,
                                        .names = {luajit_reader(&vm), vm.memory, .vm = &heap->vm}};
    script_open(&heap->script);
    const uint64_t kind = LUAJIT_WIDTH(&vm, kind);
    for (size_t i = 0; i < input->image->count; i++) {
        const struct segment *segment = &input->image->segments[i];
        for (uint64_t at = 0; at + STATE_HEAD <= segment->size; at += sizeof at)
            if (segment->bytes[at + kind] == LUAJIT_STATE)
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
    for (const struct luajit_vm *vm = heap->vms; vm < heap->vms + heap->vm_count; vm++) {
        struct luajit_state state;
        if (luajit_heap_object(heap, vm->main_state, LUAJIT_STATE, &state, sizeof state))
            script_roots(script, state.environment, vm->registry, vm->main_state);
    }
}

static void add_references(const struct luajit_heap *heap, uint64_t address, uint64_t count,
                           const char *frame)
{
    uint64_t size = LUAJIT_WIDTH(&heap->vm, reference);
    if (!image_array(heap->script.image, address, count, size))
        return;
    for (uint64_t i = 0; i < count; i++)
        script_root(&heap->script, luajit_heap_reference(heap, address + i * size), frame);
}

/* What only the VM itself or its compiled code holds. Builds differ in where the VM's own roots
 * are, so each word there that is an object's address counts. */
static void add_late_roots(void *self)
{
    struct luajit_heap *heap = self;
    const struct script_heap *script = &heap->script;
    const struct luajit_facts *facts = heap->vm.facts;
    for (const struct luajit_vm *vm = heap->vms; vm < heap->vms + heap->vm_count; vm++) {
        uint64_t types = luajit_heap_types(heap, vm->global);
        struct luajit_traces traces;
        add_references(heap, types, ROOT_REFERENCES, SCRIPT_VM);
        add_references(heap, luajit_heap_reference(heap, types),
                       TYPES_SIZE / LUAJIT_WIDTH(&heap->vm, reference), SCRIPT_VM);
        if (facts->traces &&
            luajit_heap_read(heap, vm->global + facts->traces, &traces, sizeof traces))
            add_references(heap, traces.array, traces.count, "[JIT]");
    }
    for (uint32_t i = 0; i < objects_count(script->objects); i++) {
        struct object object = objects_get(script->objects, i);
        struct luajit_object head;
        if (!objects_is_reached(script->objects, i) && object.kind == SCRIPT_STRING &&
            luajit_heap_object(heap, object.address, LUAJIT_STRING, &head, sizeof head) &&
            head.marked & IS_FIXED)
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
