/* Finding the VMs of PUC Lua in an image, and their roots. */
#include "agent/heap/puc/puc_heap.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"
#include "preload/walk/puc/heap.h"
#include "preload/walk/puc/proof.h"
#include "preload/walk/walker.h"

#include <stdlib.h>
#include <string.h>

enum {
    STATE_HEAD = 64,
    GLOBAL_REACH = 1500, /* a main state and its global state are one block */
    STRINGS_IN_USE = 8,  /* within the string table */
    MAX_EVENTS = 32,
    GLOBALS_INDEX = 1, /* in the registry's array */
    LIGHT_USERDATA = 2,
    IS_FIXED = 0x20, /* among the marks, up to 5.2 */
    MAX_FIXED = 256,
    RUNNING = 0,
    NOTABLE_PART = 1000,
};

static struct span string_at(const struct puc_heap *heap, uint64_t address)
{
    return heap->script.decoder->string_at(&heap->script, image_u64(heap->script.image, address));
}

/* The metamethods' names lie side by side. Finding them proves that this is a global state. */
static bool find_metatables(const struct puc_heap *heap, struct puc_vm *vm)
{
    uint64_t at = vm->global;
    while (!span_starts_with(string_at(heap, at), "__index") ||
           !span_starts_with(string_at(heap, at + sizeof at), "__newindex"))
        if ((at += sizeof at) == vm->global + PUC_GLOBAL_HEAD)
            return false;
    for (unsigned i = 0; i < MAX_EVENTS && span_starts_with(string_at(heap, at), "__"); i++)
        at += sizeof at;
    uint16_t fixed = heap->layout->global.metatables;
    vm->metatables = fixed ? vm->global + fixed : at;
    vm->global_size =
        at - vm->global + (fixed ? 0 : PUC_TYPES * sizeof at) + heap->layout->global.tail;
    return true;
}

static uint64_t find_globals(const struct puc_heap *heap, const struct puc_vm *vm)
{
    if (heap->layout->state.globals)
        return image_u64(heap->script.image, vm->main_state + heap->layout->state.globals);
    const uint8_t *registry = puc_object_at(heap, vm->registry, SCRIPT_TABLE);
    struct puc_array array = registry ? puc_array_of(heap, registry) : (struct puc_array){0};
    return array.count > GLOBALS_INDEX ? puc_array_item(heap, array, GLOBALS_INDEX).object : 0;
}

/* A VM of skynet's sharetable has nothing on its stack but its table's address. */
static uint64_t find_shared_table(const struct puc_heap *heap, const struct puc_state *state)
{
    const uint8_t *slot =
        image_at(heap->script.image, state->stack + PUC_VALUE_SIZE, PUC_VALUE_SIZE);
    return slot && state->top == state->stack + UINT64_C(2) * PUC_VALUE_SIZE &&
                   slot[PUC_VALUE_TAG] == LIGHT_USERDATA
               ? bytes_u64(slot, 0)
               : 0;
}

/* skynet's other VMs each hold a file's code, or a shared table. They load no library. */
static void add_vm(struct puc_heap *heap, struct puc_vm vm, const struct puc_state *state,
                   bool is_service)
{
    const struct script_heap *script = &heap->script;
    struct span name =
        script->decoder->string_at(script, script_field(script, vm.globals, "SERVICE_NAME").object);
    char *service =
        !is_service ? NULL
        : name.size ? text_clean(name.bytes, name.size < NAME_MAX_SIZE ? name.size : NAME_MAX_SIZE)
                    : alloc_string(WIRE_UNNAMED_SERVICE);
    struct vm_description description = {service, .own_count = vm.count};
    if (!is_service && heap->vm.layout->is_skynet) {
        vm.shared_table = find_shared_table(heap, state);
        description.group = vm.shared_table                                       ? "[sharetable]"
                            : script_field(script, vm.registry, "_LOADED").object ? NULL
                                                                                  : "[code cache]";
    }
    vm.number = objects_add_vm(script->objects, &description);
    free(service);
    heap->vms = alloc_grow(heap->vms, &heap->vm_capacity, heap->vm_count + 1, sizeof vm);
    heap->vms[heap->vm_count++] = vm;
    puc_list_objects(heap, &vm);
}

/* Facts may be corrupt, so only the row of our own table is used. */
static bool use_known_layout(struct puc *vm)
{
    for (size_t i = 0; i < puc_layout_count; i++) {
        const struct puc_layout *known = &puc_layouts[i];
        if (known->version == vm->layout->version && known->is_skynet == vm->layout->is_skynet &&
            known->first_patch == vm->layout->first_patch &&
            known->state.base_call == vm->layout->state.base_call) {
            vm->layout = known;
            return true;
        }
    }
    return false;
}

static bool take_layout(struct puc_heap *heap, uint64_t address)
{
    if (!heap->vm.facts->layout.version && !puc_proof_by_calls(&heap->vm, address, RUNNING) &&
        !puc_proof_by_state(&heap->vm, address))
        return false;
    if (!use_known_layout(&heap->vm))
        return false;
    heap->version = heap->vm.layout->version;
    heap->layout = puc_heap_layout(heap->vm.layout);
    heap->script.decoder = heap->version == 501 ? &puc_51_decoder : &puc_decoder;
    return true;
}

/* An allocator may leave a closed VM as it was, but for the count of its strings. */
static void try_main_state(struct puc_heap *heap, uint64_t address)
{
    const struct heap_input *input = heap->input;
    struct puc_state state;
    struct vm_heap found;
    if ((!heap->vm_count && !take_layout(heap, address)) ||
        !puc_state_read(&heap->vm, address, &state))
        return;
    struct puc_vm vm = {address, .global = state.global};
    const uint8_t *global = image_at(input->image, vm.global, PUC_GLOBAL_HEAD);
    if (!global || !bytes_u32(global, heap->layout->global.strings + (unsigned)STRINGS_IN_USE) ||
        !find_metatables(heap, &vm))
        return;
    /* Up to 5.4 the global state follows the main state, and from 5.5 it ends with it. */
    uint64_t state_size = heap->layout->state.size ? heap->layout->state.size : vm.global - address;
    uint64_t place = address - heap->layout->state.extra - vm.global;
    if (heap->layout->state.size ? place != vm.global_size : state_size > PUC_OBJECT_SIZE)
        return;
    input->walk->labels.of[WIRE_LABEL_HANDLE] = 0;
    if (!input->runtime->walker->find_heap(input->walk, input->runtime, address, &found))
        return;
    heap->state_size = state_size;
    vm.count = found.status.bytes;
    vm.registry = found.status.registry;
    vm.globals = find_globals(heap, &vm);
    add_vm(heap, vm, &state, input->walk->labels.of[WIRE_LABEL_HANDLE]);
}

static bool is_near(uint64_t address, uint64_t global)
{
    return global - address + GLOBAL_REACH < UINT64_C(2) * GLOBAL_REACH;
}

static void search_segment(struct puc_heap *heap, const struct segment *segment)
{
    const struct puc_layout *oldest = &puc_layouts[0], *newest = &puc_layouts[puc_layout_count - 1];
    for (uint64_t at = 0; at + STATE_HEAD <= segment->size; at += sizeof at) {
        const uint8_t *head = segment->bytes + at;
        uint64_t address = segment->start + at;
        if (head[PUC_OBJECT_TAG] == PUC_TYPE_THREAD &&
            (is_near(address, bytes_u64(head, oldest->state.global)) ||
             is_near(address, bytes_u64(head, newest->state.global))))
            try_main_state(heap, address);
    }
}

static void remark_on_external_strings(const struct puc_heap *heap)
{
    uint64_t count = 0;
    for (size_t i = 0; i < heap->vm_count; i++)
        count += heap->vms[i].count;
    if (heap->external_bytes <= count / NOTABLE_PART)
        return;
    char *text = alloc_format("The process has %s of external strings, which are shown although "
                              "the collector does not count them.",
                              weight_size((double)heap->external_bytes).text);
    objects_remark(heap->script.objects, text);
    free(text);
}

static void close_heap(void *self)
{
    struct puc_heap *heap = self;
    script_close(&heap->script);
    free(heap->vms);
    free(heap);
}

static void *open_heap(struct objects *objects, const struct heap_input *input, struct error *error)
{
    struct puc_heap *heap = alloc_zeroed(1, sizeof *heap);
    heap->input = input;
    heap->vm = puc_open(input->walk, input->runtime);
    heap->vm.walk = NULL; /* no thread is being walked */
    heap->script = (struct script_heap){
        .objects = objects, .image = input->image, .names = puc_heap_of_tables(&heap->vm, 0)};
    script_open(&heap->script);
    for (size_t i = 0; i < input->image->count; i++)
        heap->link_budget += input->image->segments[i].size / STATE_HEAD;
    for (size_t i = 0; i < input->image->count; i++)
        search_segment(heap, &input->image->segments[i]);
    remark_on_external_strings(heap);
    if (heap->vm_count || heap->vm.facts->layout.version)
        return heap;
    close_heap(heap);
    error_set(error, "its Lua has no VM just now, or " PUC_UNKNOWN_LAYOUT);
    return NULL;
}

static void add_roots(void *self)
{
    struct puc_heap *heap = self;
    struct script_heap *script = &heap->script;
    for (uint32_t i = 0; i < objects_count(script->objects); i++) {
        struct object object = objects_get(script->objects, i);
        if (object.kind == SCRIPT_PROTO)
            puc_note_constants(heap, object.address);
    }
    for (const struct puc_vm *vm = heap->vms; vm < heap->vms + heap->vm_count; vm++) {
        script_roots(script, vm->globals, vm->registry, vm->main_state);
        script_root(script, vm->shared_table, "[shared table]");
        for (uint64_t i = 0; i < PUC_TYPES; i++)
            script_root(script, image_u64(script->image, vm->metatables + i * sizeof i),
                        "[type metatables]");
    }
}

/* Reserved words and the like are never collected. */
static void add_late_roots(void *self)
{
    struct puc_heap *heap = self;
    struct script_heap *script = &heap->script;
    uint16_t list = heap->layout->global.fixed;
    for (const struct puc_vm *vm = heap->vms; list && vm < heap->vms + heap->vm_count; vm++) {
        uint64_t at = vm->global + list;
        for (unsigned i = 0; i < MAX_FIXED && (at = image_u64(script->image, at)); i++)
            script_root(script, at, SCRIPT_VM);
    }
    for (uint32_t i = 0; !list && i < objects_count(script->objects); i++) {
        struct object object = objects_get(script->objects, i);
        if (object.kind == SCRIPT_STRING && !objects_is_reached(script->objects, i) &&
            puc_object_at(heap, object.address, SCRIPT_STRING)[PUC_MARKS] & IS_FIXED)
            script_root(script, object.address, SCRIPT_VM);
    }
}

OBJECT_READER(puc_objects, SCRIPT_READER, .walker = PUC_WALKER, .open = open_heap,
              .add_roots = add_roots, .each_edge = puc_each_edge, .add_late_roots = add_late_roots,
              .close = close_heap);
