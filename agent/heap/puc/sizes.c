/* Listing a VM's objects, each with its size. */
#include "agent/heap/puc/puc_heap.h"

#include "collapse/model/retained.h"

enum {
    OBJECT_HEAD = 16,
    STRINGS_SIZE = 12, /* within the string table */
    RING_NEXT = 32,    /* of an open upvalue */
    OPEN_NEXT = 16,    /* the same in 5.3 */
    EXTRA_SLOTS = 5,
    ANCHOR_SIZE = 8,

    /* 5.5 */
    STRING_KIND = 11,
    STRING_IS_OWN = 0xff,
    STRING_IS_STATIC = 0xfe,
    STRING_RELEASER = 16,
    PROTO_FLAGS = 11,
    PROTO_IS_STATIC = 4,
    LEAST_NODES_WITH_HEAD = 8,
};

static uint64_t string_size(struct puc_heap *heap, const struct puc_vm *vm, const uint8_t *string)
{
    uint64_t head = heap->vm.layout->string_text,
             text = puc_string_length(heap->vm.layout, string) + 1;
    if (heap->version < 505 || string[PUC_OBJECT_TAG] != PUC_TAG_LONG_STRING)
        return head + text;
    head += sizeof(uint64_t);
    if (string[STRING_KIND] == STRING_IS_OWN || string[STRING_KIND] == STRING_IS_STATIC)
        return head + (string[STRING_KIND] == STRING_IS_OWN ? text : 0);
    /* The text is the string's to free, although the collector has not allocated it. */
    text = text <= UINT32_MAX ? text : 0;
    objects_add_uncounted(heap->script.objects, vm->number, text);
    heap->external_bytes += text;
    return head + STRING_RELEASER + text;
}

static uint64_t table_size(const struct puc_heap *heap, uint64_t address, const uint8_t *bytes)
{
    struct script_table table = heap->script.decoder->table_at(&heap->script, address);
    bool has_head = heap->version >= 505 && table.node_count >= LEAST_NODES_WITH_HEAD;
    return puc_table_size(heap) + puc_array_of(heap, bytes).size +
           table.node_count * table.node_size + (has_head ? sizeof(uint64_t) : 0);
}

static uint64_t closure_size(const struct puc_heap *heap, const uint8_t *closure)
{
    const struct puc_layout *layout = heap->vm.layout;
    return layout->closure.target + sizeof(uint64_t) +
           closure[layout->closure.upvalue_count] *
               (puc_is_c_closure(layout, closure) ? PUC_VALUE_SIZE : sizeof(uint64_t));
}

static uint64_t userdata_size(const struct puc_heap *heap, const uint8_t *userdata)
{
    uint64_t values = heap->version >= 504 ? bytes_u16(userdata, PUC_USER_VALUE_COUNT) : 0;
    return (values ? heap->layout->userdata.value + values * PUC_VALUE_SIZE
                   : heap->layout->userdata.size) +
           bytes_u64(userdata, heap->layout->userdata.length);
}

static uint64_t proto_size(const struct puc_heap *heap, const uint8_t *proto)
{
    const struct puc_layout *layout = heap->vm.layout;
    const struct {
        unsigned count;
        unsigned item_size;
        bool may_be_static;
    } arrays[] = {
        {layout->proto.constant_count, PUC_VALUE_SIZE, false},
        {puc_child_count(layout), sizeof(uint64_t), false},
        {layout->proto.local_count, PUC_LOCAL_SIZE, false},
        {layout->proto.upvalue_count, layout->proto.upvalue_size, false},
        {layout->proto.code_count, sizeof(uint32_t), true},
        {layout->proto.line_count, layout->proto.anchors ? 1 : sizeof(uint32_t), true},
        {layout->proto.anchor_count, layout->proto.anchors ? ANCHOR_SIZE : 0, true},
    };
    /* After the last field that the walker reads: a link, and up to 5.2 a few bytes. */
    uint64_t size = heap->version < 503 ? layout->proto.size + 2 * sizeof(uint64_t)
                                        : layout->proto.source + 2 * sizeof(uint64_t);
    bool is_static = heap->version >= 505 && proto[PROTO_FLAGS] & PROTO_IS_STATIC;
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        if (!is_static || !arrays[i].may_be_static)
            size += (uint64_t)bytes_u32(proto, arrays[i].count) * arrays[i].item_size;
    return size;
}

static uint64_t count_calls(struct puc_heap *heap, uint64_t address, const uint8_t *state)
{
    const struct puc_layout *layout = heap->vm.layout;
    if (heap->layout->state.call_count)
        return bytes_u32(state, heap->layout->state.call_count);
    uint64_t count = 0, call = address + layout->state.base_call, before = call;
    while (heap->link_budget &&
           (call = image_u64(heap->script.image, call + layout->call.previous + sizeof call)) &&
           image_u64(heap->script.image, call + layout->call.previous) == before) {
        before = call;
        heap->link_budget--;
        count++;
    }
    return count;
}

static uint64_t thread_size(struct puc_heap *heap, uint64_t address, const uint8_t *state)
{
    const struct puc_layout *layout = heap->vm.layout;
    uint64_t stack = bytes_u64(state, layout->state.stack);
    uint64_t slack = ((uint64_t)EXTRA_SLOTS + (heap->version == 501)) * PUC_VALUE_SIZE;
    return heap->layout->state.extra + heap->state_size +
           (stack ? bytes_u64(state, layout->state.stack_last) - stack + slack : 0) +
           count_calls(heap, address, state) * layout->call.size;
}

static enum script_kind kind_of(const struct puc_heap *heap, uint8_t tag)
{
    static const uint8_t kinds[] = {SCRIPT_STRING, SCRIPT_TABLE, SCRIPT_FUNCTION, SCRIPT_USERDATA,
                                    SCRIPT_THREAD};
    unsigned place = (tag & PUC_TYPE_MASK) - (unsigned)PUC_TYPE_STRING;
    if (place < sizeof kinds)
        return kinds[place];
    if (tag == heap->vm.layout->proto.tag)
        return SCRIPT_PROTO;
    return tag && tag == heap->layout->upvalue_tag ? SCRIPT_UPVALUE : SCRIPT_KINDS;
}

static uint64_t size_of(struct puc_heap *heap, const struct puc_vm *vm, struct object object,
                        const uint8_t *bytes)
{
    switch (object.kind) {
    case SCRIPT_STRING:
        return string_size(heap, vm, bytes);
    case SCRIPT_TABLE:
        return table_size(heap, object.address, bytes);
    case SCRIPT_FUNCTION:
        return closure_size(heap, bytes);
    case SCRIPT_USERDATA:
        return userdata_size(heap, bytes);
    case SCRIPT_THREAD:
        return thread_size(heap, object.address, bytes);
    case SCRIPT_PROTO:
        return proto_size(heap, bytes);
    default:
        return heap->layout->upvalue_size;
    }
}

static bool add_upvalue(const struct puc_heap *heap, const struct puc_vm *vm, uint64_t address)
{
    return objects_add(heap->script.objects, (struct object){address, heap->layout->upvalue_size,
                                                             vm->number, SCRIPT_UPVALUE});
}

static void add_counted_upvalues(const struct puc_heap *heap, const struct puc_vm *vm,
                                 uint64_t address, const uint8_t *closure)
{
    const struct puc_layout *layout = heap->vm.layout;
    for (uint64_t i = 1; i <= closure[layout->closure.upvalue_count]; i++)
        add_upvalue(heap, vm,
                    image_u64(heap->script.image, address + layout->closure.target + i * sizeof i));
}

/* In 5.3 one may outlive its closures. The list's head follows the stack's address. */
static void add_open_upvalues(struct puc_heap *heap, const struct puc_vm *vm, const uint8_t *state)
{
    uint64_t at = bytes_u64(state, heap->vm.layout->state.stack + sizeof at);
    for (; at && heap->link_budget; at = image_u64(heap->script.image, at + OPEN_NEXT)) {
        add_upvalue(heap, vm, at);
        heap->link_budget--;
    }
}

/* The newest object may be only half made. So one that makes no sense does not end its list. */
static bool add_object(struct puc_heap *heap, const struct puc_vm *vm, uint64_t address)
{
    const uint8_t *bytes = image_at(heap->script.image, address, OBJECT_HEAD);
    enum script_kind kind = bytes ? kind_of(heap, bytes[PUC_OBJECT_TAG]) : SCRIPT_KINDS;
    if (kind == SCRIPT_KINDS || !(bytes = puc_object_at(heap, address, kind)))
        return false;
    struct object object = {address, .vm = vm->number, .kind = (uint8_t)kind};
    object.size = size_of(heap, vm, object, bytes);
    if (object.size > vm->count + heap->external_bytes)
        object.size = OBJECT_HEAD;
    if (!objects_add(heap->script.objects, object))
        return false;
    if (heap->version == 503 && kind == SCRIPT_FUNCTION &&
        !puc_is_c_closure(heap->vm.layout, bytes))
        add_counted_upvalues(heap, vm, address, bytes);
    if (heap->version == 503 && kind == SCRIPT_THREAD)
        add_open_upvalues(heap, vm, bytes);
    return true;
}

static void add_list(struct puc_heap *heap, const struct puc_vm *vm, uint64_t address)
{
    while (address && add_object(heap, vm, address))
        address = image_u64(heap->script.image, address + PUC_OBJECT_NEXT);
}

static void add_string_table(struct puc_heap *heap, const struct puc_vm *vm, const uint8_t *global)
{
    uint64_t count = bytes_u32(global, heap->layout->global.strings + (unsigned)STRINGS_SIZE);
    const uint8_t *chains =
        image_array(heap->script.image, bytes_u64(global, heap->layout->global.strings), count,
                    sizeof(uint64_t));
    objects_add_overhead(heap->script.objects, vm->number, RETAINED_STRINGS,
                         chains ? count * sizeof(uint64_t) : 0);
    for (uint64_t i = 0; chains && heap->version < 503 && i < count; i++)
        add_list(heap, vm, bytes_u64(chains, i * sizeof(uint64_t)));
}

void puc_list_objects(struct puc_heap *heap, const struct puc_vm *vm)
{
    const struct puc_heap_layout *layout = heap->layout;
    struct image *image = heap->script.image;
    const uint8_t *global = image_at(image, vm->global, PUC_GLOBAL_HEAD);
    for (unsigned i = 0; i < PUC_MAX_LISTS && layout->global.lists[i]; i++)
        add_list(heap, vm, bytes_u64(global, layout->global.lists[i]));
    add_object(heap, vm, vm->main_state);
    add_string_table(heap, vm, global);
    uint64_t ring = vm->global + layout->global.upvalues;
    for (uint64_t at = ring; layout->global.upvalues &&
                             (at = image_u64(image, at + RING_NEXT)) != ring &&
                             add_upvalue(heap, vm, at);) {
    }
    uint64_t buffer = layout->global.buffer ? bytes_u64(global, layout->global.buffer) : 0;
    objects_add_overhead(heap->script.objects, vm->number, SCRIPT_VM,
                         vm->global_size + (buffer < vm->count ? buffer : 0));
}
