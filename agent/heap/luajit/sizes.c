/* Listing a VM's objects, each with its size. */
#include "agent/heap/luajit/luajit_heap.h"

#include "collapse/model/retained.h"
#include "preload/walk/luajit/trace.h"

enum {
    OBJECT_HEAD = 16,          /* what counts for an object that cannot be read */
    CDATA_HAS_OWN_SIZE = 0x80, /* among its marks */
    BUFFER_POINTERS = 24,      /* what is written, the end and the start */
    DISPATCH_SIZE = 2176,      /* that table and the rest of the global state's block */

    TYPES_SIZE = 472,
    TYPE_SHIFT = 28,
    TYPE_LAST_WITH_SIZE = 5,
    TYPE_ATTRIBUTE = 8,
    MAX_ATTRIBUTES = 16,
};

struct c_type {
    uint32_t info, size;
    /* Two references follow. */
};

struct c_types {
    uint64_t array;
    uint32_t count, capacity;
};

/* The compiler's buffers, which lie just before its struct luajit_traces. */
struct compiler {
    uint32_t instruction_end, instruction_start, loop, snapshot_count;
    uint64_t snapshots, map;
    uint32_t map_count, unused[3];
    struct luajit_traces traces;
};

struct listing {
    struct luajit_heap *heap;
    const struct luajit_vm *vm;
    struct c_types types;
};

static uint64_t c_type_size(const struct luajit_heap *heap)
{
    return sizeof(struct c_type) + 2 * LUAJIT_WIDTH(&heap->vm, reference);
}

static uint64_t table_size(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_table table;
    if (!luajit_heap_object(heap, address, LUAJIT_TABLE, &table, sizeof table))
        return OBJECT_HEAD;
    return LUAJIT_WIDTH(&heap->vm, table_size) +
           (uint64_t)(table.inline_slots & INT8_MAX) * LUAJIT_SLOT +
           (table.inline_slots <= 0 ? table.array_count * (uint64_t)LUAJIT_SLOT : 0) +
           (table.node_mask ? (table.node_mask + UINT64_C(1)) * sizeof(struct luajit_node) : 0);
}

static uint64_t cdata_size(const struct listing *listing, uint64_t address,
                           const struct luajit_object *head)
{
    struct {
        uint16_t offset, extra;
        uint32_t size;
    } own;
    struct c_type type;
    if (head->marked & CDATA_HAS_OWN_SIZE)
        return luajit_heap_read(listing->heap, address - sizeof own, &own, sizeof own)
                   ? (uint64_t)own.size + own.extra
                   : OBJECT_HEAD;
    uint16_t number = head->c_type;
    for (unsigned i = 0;
         i < MAX_ATTRIBUTES &&
         luajit_heap_read(listing->heap, listing->types.array + number * c_type_size(listing->heap),
                          &type, sizeof type);
         i++) {
        if (type.info >> TYPE_SHIFT != TYPE_ATTRIBUTE)
            return LUAJIT_WIDTH(&listing->heap->vm, cdata_value) +
                   (type.info >> TYPE_SHIFT <= TYPE_LAST_WITH_SIZE ? type.size : sizeof(uint64_t));
        number = (uint16_t)type.info;
    }
    return OBJECT_HEAD;
}

bool luajit_read_buffer(const struct luajit_heap *heap, uint64_t address,
                        const struct luajit_userdata *userdata, struct luajit_buffer *buffer)
{
    uint64_t pointers[BUFFER_POINTERS / sizeof(uint64_t)];
    uint64_t size = LUAJIT_WIDTH(&heap->vm, reference);
    uint64_t start = address + LUAJIT_WIDTH(&heap->vm, userdata_size);
    uint64_t state = start + sizeof pointers, tables = state + 2 * size + sizeof(uint64_t);
    if (userdata->type != LUAJIT_BUFFER ||
        !luajit_heap_read(heap, start, pointers, sizeof pointers))
        return false;
    *buffer = (struct luajit_buffer){.size = pointers[1] - pointers[2],
                                     .state = luajit_heap_reference(heap, state),
                                     .source = luajit_heap_reference(heap, state + size),
                                     .strings = luajit_heap_reference(heap, tables),
                                     .metatables = luajit_heap_reference(heap, tables + size)};
    return true;
}

static uint64_t userdata_size(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_userdata userdata;
    struct luajit_buffer buffer;
    if (!luajit_heap_object(heap, address, LUAJIT_USERDATA, &userdata, sizeof userdata))
        return OBJECT_HEAD;
    bool owns_buffer = luajit_read_buffer(heap, address, &userdata, &buffer) &&
                       !(buffer.state & (LUAJIT_BUFFER_READS_SOURCE | LUAJIT_BUFFER_BORROWS));
    return LUAJIT_WIDTH(&heap->vm, userdata_size) + userdata.size + (owns_buffer ? buffer.size : 0);
}

/* Its instructions, snapshots and their map follow it in one block. */
static uint64_t trace_size(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_trace trace;
    if (!luajit_heap_object(heap, address, LUAJIT_TRACE, &trace, sizeof trace))
        return OBJECT_HEAD;
    luajit_mend_trace(&trace);
    return trace.map + trace.map_count * sizeof(uint32_t) - address;
}

static uint64_t string_size(const struct luajit_heap *heap, uint64_t address)
{
    const struct luajit_facts *facts = heap->vm.facts;
    uint64_t length = image_u32(heap->script.image, address + facts->string_length);
    return facts->string_text + (luajit_has_new_strings(facts) ? length | 3 : length) + 1;
}

static uint64_t closure_size(const struct luajit_heap *heap, uint64_t address)
{
    const struct luajit *vm = &heap->vm;
    struct luajit_closure closure;
    if (!luajit_heap_object(heap, address, LUAJIT_FUNCTION, &closure, sizeof closure))
        return OBJECT_HEAD;
    return closure.builtin == LUAJIT_LUA_FUNCTION
               ? LUAJIT_WIDTH(vm, lua_upvalues) +
                     closure.upvalue_count * LUAJIT_WIDTH(vm, reference)
               : LUAJIT_WIDTH(vm, c_function) + (closure.upvalue_count + UINT64_C(1)) * LUAJIT_SLOT;
}

static uint64_t size_of(const struct listing *listing, struct object object,
                        const struct luajit_object *head)
{
    const struct luajit_heap *heap = listing->heap;
    uint64_t address = object.address;
    struct luajit_state state;
    struct luajit_proto proto;
    switch (object.kind) {
    case SCRIPT_STRING:
        return string_size(heap, address);
    case SCRIPT_TABLE:
        return table_size(heap, address);
    case SCRIPT_FUNCTION:
        return closure_size(heap, address);
    case SCRIPT_USERDATA:
        return userdata_size(heap, address);
    case SCRIPT_THREAD:
        return luajit_heap_object(heap, address, LUAJIT_STATE, &state, sizeof state)
                   ? listing->vm->global - listing->vm->main_state +
                         state.stack_slots * (uint64_t)LUAJIT_SLOT
                   : OBJECT_HEAD;
    case SCRIPT_PROTO:
        return luajit_heap_object(heap, address, LUAJIT_PROTO, &proto, sizeof proto) ? proto.size
                                                                                     : OBJECT_HEAD;
    case SCRIPT_CDATA:
        return cdata_size(listing, address, head);
    case SCRIPT_TRACE:
        return trace_size(heap, address);
    default:
        return LUAJIT_WIDTH(&heap->vm, upvalue_size);
    }
}

/* The newest object may be only half made. So a size that makes no sense does not end its list. */
static void add_list(const struct listing *listing, uint64_t address, uint64_t next)
{
    const struct luajit_heap *heap = listing->heap;
    const struct script_heap *script = &heap->script;
    for (struct luajit_object head;
         luajit_heap_object(heap, address, LUAJIT_STRING, &head, sizeof head);
         address = luajit_heap_reference(heap, address + next)) {
        enum script_kind kind = luajit_script_kind(head.kind);
        if (kind == SCRIPT_KINDS)
            return;
        struct object object = {address, .vm = listing->vm->number, .kind = (uint8_t)kind};
        object.size = size_of(listing, object, &head);
        object.size = object.size <= listing->vm->count ? object.size : OBJECT_HEAD;
        if (!objects_add(script->objects, object))
            return;
    }
}

static void add_overhead(const struct listing *listing, const char *frame, uint64_t size)
{
    if (size <= listing->vm->count)
        objects_add_overhead(listing->heap->script.objects, listing->vm->number, frame, size);
}

/* The low bit of a chain says how it is hashed. */
static void add_strings(const struct listing *listing)
{
    const struct luajit_heap *heap = listing->heap;
    struct image *image = heap->script.image;
    uint64_t table = listing->vm->global + heap->vm.facts->strings;
    uint64_t chains = image_u64(image, table), size = LUAJIT_WIDTH(&heap->vm, reference);
    uint64_t count = image_u32(image, table + sizeof chains) + UINT64_C(1);
    bool is_whole = image_array(image, chains, count, size) != NULL;
    for (uint64_t i = 0; is_whole && i < count; i++)
        add_list(listing, luajit_heap_reference(heap, chains + i * size) & ~UINT64_C(1), 0);
    add_overhead(listing, RETAINED_STRINGS, count * size);
}

/* Its end and its start come just before its state. Until June 2021 they were references. */
static uint64_t own_buffer_size(const struct listing *listing)
{
    const struct luajit_heap *heap = listing->heap;
    const struct luajit_facts *facts = heap->vm.facts;
    uint64_t state = listing->vm->global + facts->buffer_state;
    uint64_t size = LUAJIT_WIDTH(&heap->vm, reference);
    if (!facts->buffer_state)
        return 0;
    if (luajit_has_new_strings(facts) &&
        facts->buffer_state == facts->main_state + size + BUFFER_POINTERS)
        size = sizeof(uint64_t);
    return luajit_heap_reference(heap, state - 2 * size) -
           luajit_heap_reference(heap, state - size);
}

static void add_buffers(const struct listing *listing)
{
    const struct luajit_facts *facts = listing->heap->vm.facts;
    uint64_t global = listing->vm->global;
    struct compiler compiler;
    add_overhead(listing, SCRIPT_VM, facts->dispatch + (uint64_t)DISPATCH_SIZE);
    add_overhead(listing, SCRIPT_VM, own_buffer_size(listing));
    if (facts->traces &&
        luajit_heap_read(listing->heap, global + facts->traces - offsetof(struct compiler, traces),
                         &compiler, sizeof compiler))
        add_overhead(listing, "[JIT]",
                     (compiler.instruction_end - compiler.instruction_start) *
                             sizeof(struct luajit_ir) +
                         compiler.snapshot_count * sizeof(struct luajit_snapshot) +
                         compiler.map_count * sizeof(uint32_t) +
                         compiler.traces.count * LUAJIT_WIDTH(facts, reference));
    if (listing->types.array)
        add_overhead(listing, "[C types]",
                     TYPES_SIZE + listing->types.capacity * c_type_size(listing->heap));
}

void luajit_list_objects(struct luajit_heap *heap, const struct luajit_vm *vm)
{
    const struct luajit_facts *facts = heap->vm.facts;
    struct listing listing = {heap, .vm = vm};
    uint64_t collector = vm->global + facts->collector, next = LUAJIT_WIDTH(facts, upvalue_next);
    luajit_heap_read(heap, luajit_heap_reference(heap, luajit_heap_types(heap, vm->global)),
                     &listing.types, sizeof listing.types);
    add_list(&listing, luajit_heap_reference(heap, collector + LUAJIT_WIDTH(facts, objects)), 0);
    add_list(&listing, luajit_heap_reference(heap, collector + LUAJIT_WIDTH(facts, finalizable)),
             0);
    if (facts->open_upvalues) /* the ring's head has no kind */
        add_list(&listing, luajit_heap_reference(heap, vm->global + facts->open_upvalues + next),
                 next);
    add_strings(&listing);
    add_buffers(&listing);
}
