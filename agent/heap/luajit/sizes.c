/* Listing a VM's objects, each with its size. */
#include "agent/heap/luajit/luajit_heap.h"

#include "collapse/model/retained.h"

enum {
    OBJECT_HEAD = 16,
    TABLE_INLINE_SLOTS = 11, /* negative once the array has moved out */
    TABLE_SIZE = 64,
    CDATA_TYPE = 10,
    CDATA_HAS_OWN_SIZE = 0x80, /* among its marks */
    RING_NEXT = 24,            /* of an open upvalue */

    /* In the global state. */
    GC_FINALIZABLE = 80,
    MODE_TO_BUFFER = 16,
    DISPATCH_SIZE = 2176, /* that table and the rest of the block */

    TYPES_SIZE = 472,
    TYPE_SHIFT = 28,
    TYPE_LAST_WITH_SIZE = 5,
    TYPE_ATTRIBUTE = 8,
    MAX_ATTRIBUTES = 16,
};

struct c_type {
    uint32_t info, size;
    uint64_t links, name;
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

static uint64_t table_size(const struct luajit_heap *heap, uint64_t address, const uint8_t *head)
{
    struct luajit_table table;
    uint8_t slots = head[TABLE_INLINE_SLOTS];
    if (!luajit_heap_read(heap, address, &table, sizeof table))
        return OBJECT_HEAD;
    return TABLE_SIZE + (slots & INT8_MAX) * (uint64_t)LUAJIT_SLOT +
           ((int8_t)slots <= 0 ? table.array_count * (uint64_t)LUAJIT_SLOT : 0) +
           (table.node_mask ? (table.node_mask + UINT64_C(1)) * sizeof(struct luajit_node) : 0);
}

static uint64_t cdata_size(const struct listing *listing, uint64_t address, const uint8_t *head)
{
    struct {
        uint16_t offset, extra;
        uint32_t size;
    } own;
    struct c_type type;
    if (head[offsetof(struct luajit_object, marked)] & CDATA_HAS_OWN_SIZE)
        return luajit_heap_read(listing->heap, address - sizeof own, &own, sizeof own)
                   ? (uint64_t)own.size + own.extra
                   : OBJECT_HEAD;
    uint16_t number = bytes_u16(head, CDATA_TYPE);
    for (unsigned i = 0;
         i < MAX_ATTRIBUTES &&
         luajit_heap_read(listing->heap, listing->types.array + number * sizeof type, &type,
                          sizeof type);
         i++) {
        if (type.info >> TYPE_SHIFT != TYPE_ATTRIBUTE)
            return OBJECT_HEAD +
                   (type.info >> TYPE_SHIFT <= TYPE_LAST_WITH_SIZE ? type.size : sizeof(uint64_t));
        number = (uint16_t)type.info;
    }
    return OBJECT_HEAD;
}

static uint64_t userdata_size(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_userdata userdata;
    struct luajit_buffer buffer;
    if (!luajit_heap_read(heap, address, &userdata, sizeof userdata))
        return OBJECT_HEAD;
    bool owns_buffer = userdata.type == LUAJIT_BUFFER &&
                       luajit_heap_read(heap, address + sizeof userdata, &buffer, sizeof buffer) &&
                       !(buffer.state & (LUAJIT_BUFFER_READS_SOURCE | LUAJIT_BUFFER_BORROWS));
    return sizeof userdata + userdata.size + (owns_buffer ? buffer.end - buffer.start : 0);
}

/* Its instructions, snapshots and their map follow it in one block. */
static uint64_t trace_size(const struct luajit_heap *heap, uint64_t address)
{
    struct luajit_trace trace;
    return luajit_heap_read(heap, address, &trace, sizeof trace)
               ? trace.map + trace.map_count * sizeof(uint32_t) - address
               : OBJECT_HEAD;
}

static uint64_t field_u32(const struct luajit_heap *heap, uint64_t address, size_t offset)
{
    return image_u32(heap->script.image, address + offset);
}

static uint64_t size_of(const struct listing *listing, struct object object, const uint8_t *head)
{
    const struct luajit_heap *heap = listing->heap;
    uint64_t address = object.address;
    switch (object.kind) {
    case SCRIPT_STRING:
        return LUAJIT_STRING_TEXT + (field_u32(heap, address, LUAJIT_STRING_LENGTH) / 4 + 1) * 4;
    case SCRIPT_TABLE:
        return table_size(heap, address, head);
    case SCRIPT_FUNCTION:
        return sizeof(struct luajit_closure) +
               LUAJIT_SLOT *
                   ((uint64_t)head[offsetof(struct luajit_closure, upvalue_count)] +
                    (head[offsetof(struct luajit_closure, builtin)] != LUAJIT_LUA_FUNCTION));
    case SCRIPT_USERDATA:
        return userdata_size(heap, address);
    case SCRIPT_THREAD:
        return listing->vm->global - listing->vm->main_state +
               field_u32(heap, address, offsetof(struct luajit_state, stack_slots)) * LUAJIT_SLOT;
    case SCRIPT_PROTO:
        return field_u32(heap, address, offsetof(struct luajit_proto, size));
    case SCRIPT_CDATA:
        return cdata_size(listing, address, head);
    case SCRIPT_TRACE:
        return trace_size(heap, address);
    default:
        return LUAJIT_UPVALUE_SIZE;
    }
}

/* The newest object may be only half made. So a size that makes no sense does not end its list. */
static void add_list(const struct listing *listing, uint64_t address, unsigned next)
{
    const struct script_heap *script = &listing->heap->script;
    for (const uint8_t *head; (head = image_at(script->image, address, OBJECT_HEAD));
         address = image_u64(script->image, address + next)) {
        enum script_kind kind = luajit_script_kind(head[offsetof(struct luajit_object, kind)]);
        if (kind == SCRIPT_KINDS)
            return;
        struct object object = {address, .vm = listing->vm->number, .kind = (uint8_t)kind};
        object.size = size_of(listing, object, head);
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
    uint64_t table = listing->vm->global + heap->vm.facts->mode - LUAJIT_STRINGS_BEFORE_MODE;
    uint64_t count = field_u32(heap, table, sizeof(uint64_t)) + 1;
    const uint8_t *chains =
        image_array(heap->script.image, image_u64(heap->script.image, table), count, sizeof count);
    for (uint64_t i = 0; chains && i < count; i++)
        add_list(listing, bytes_u64(chains, i * sizeof count) & ~UINT64_C(1), 0);
    add_overhead(listing, RETAINED_STRINGS, count * sizeof count);
}

static void add_buffers(const struct listing *listing)
{
    const struct luajit_facts *facts = listing->heap->vm.facts;
    uint64_t global = listing->vm->global;
    struct luajit_buffer buffer;
    struct compiler compiler;
    add_overhead(listing, SCRIPT_VM, facts->dispatch + (uint64_t)DISPATCH_SIZE);
    if (luajit_heap_read(listing->heap, global + facts->mode + MODE_TO_BUFFER, &buffer,
                         sizeof buffer))
        add_overhead(listing, SCRIPT_VM, buffer.end - buffer.start);
    if (facts->traces &&
        luajit_heap_read(listing->heap, global + facts->traces - offsetof(struct compiler, traces),
                         &compiler, sizeof compiler))
        add_overhead(
            listing, "[JIT]",
            (compiler.instruction_end - compiler.instruction_start) * sizeof(struct luajit_ir) +
                compiler.snapshot_count * sizeof(struct luajit_snapshot) +
                compiler.map_count * sizeof(uint32_t) + compiler.traces.count * sizeof(uint64_t));
    if (listing->types.array)
        add_overhead(listing, "[C types]",
                     TYPES_SIZE + listing->types.capacity * sizeof(struct c_type));
}

void luajit_list_objects(struct luajit_heap *heap, const struct luajit_vm *vm)
{
    struct image *image = heap->script.image;
    const struct luajit_facts *facts = heap->vm.facts;
    struct listing listing = {heap, .vm = vm};
    luajit_heap_read(heap, image_u64(image, vm->global + facts->running + LUAJIT_RUNNING_TO_TYPES),
                     &listing.types, sizeof listing.types);
    add_list(&listing, image_u64(image, vm->global + facts->objects), 0);
    add_list(&listing, image_u64(image, vm->global + GC_FINALIZABLE), 0);
    /* The ring's head follows the registry, and has no kind. */
    add_list(&listing, image_u64(image, vm->global + facts->registry + LUAJIT_SLOT + RING_NEXT),
             RING_NEXT);
    add_strings(&listing);
    add_buffers(&listing);
}
