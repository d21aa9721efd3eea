#include "preload/walk/puc/object.h"

enum {
    MAX_LINE_STEPS = 256, /* Lua sets an anchor at least every 128 instructions */
};

bool puc_state_read(const struct puc *vm, uint64_t address, struct puc_state *state)
{
    const struct puc_layout *layout = vm->layout;
    uint8_t bytes[PUC_OBJECT_SIZE];
    if (!memory_is_pointer(address) ||
        !memory_read(vm->memory, address, bytes, layout->state.error_jump + sizeof(uint64_t)) ||
        bytes[PUC_OBJECT_TAG] != PUC_TYPE_THREAD)
        return false;
    *state = (struct puc_state){
        .address = address,
        .global = bytes_u64(bytes, layout->state.global),
        .top = bytes_u64(bytes, PUC_STATE_TOP),
        .stack = bytes_u64(bytes, layout->state.stack),
        .stack_last = bytes_u64(bytes, layout->state.stack_last),
        .call = bytes_u64(bytes, layout->state.call),
        .base_call = layout->version == 501 ? bytes_u64(bytes, layout->state.base_call)
                                            : address + layout->state.base_call,
        .error_jump = bytes_u64(bytes, layout->state.error_jump),
        .pc = layout->state.pc ? bytes_u64(bytes, layout->state.pc) : 0,
        .status = bytes[layout->state.status],
    };
    return memory_is_pointer(state->global) && memory_is_pointer(state->call) &&
           memory_is_pointer(state->stack) && memory_is_pointer(state->stack_last);
}

bool puc_value_read(const struct puc *vm, uint64_t address, struct puc_value *value)
{
    uint8_t bytes[PUC_VALUE_SIZE];
    if (!memory_is_pointer(address) || !memory_read(vm->memory, address, bytes, sizeof bytes))
        return false;
    *value = (struct puc_value){bytes_u64(bytes, 0), bytes[PUC_VALUE_TAG]};
    return true;
}

uint64_t puc_string_text(const struct puc *vm, uint64_t string)
{
    uint8_t tag;
    uint64_t text = string + vm->layout->string_text;
    if (!memory_is_pointer(string) || !memory_u8(vm->memory, string + PUC_OBJECT_TAG, &tag) ||
        (tag != PUC_TYPE_STRING && tag != PUC_TAG_LONG_STRING))
        return 0;
    bool is_behind_pointer = tag == PUC_TAG_LONG_STRING && vm->layout->version >= 505;
    return !is_behind_pointer || memory_u64(vm->memory, text, &text) ? text : 0;
}

uint64_t puc_string_length(const struct puc_layout *layout, const uint8_t *head)
{
    enum {
        SHORT_LENGTH = 11,
        OLD_LENGTH = 16, /* before 5.3.1; then a long string's lies just before its text */
    };
    if (layout->version < 503 ||
        (layout->version == 503 && !layout->is_skynet && !layout->last_patch))
        return bytes_u64(head, OLD_LENGTH);
    return head[PUC_OBJECT_TAG] == PUC_TAG_LONG_STRING
               ? bytes_u64(head, layout->string_text - sizeof(uint64_t))
               : head[SHORT_LENGTH];
}

static bool read_proto(const struct puc *vm, struct puc_function *function)
{
    const struct puc_layout *layout = vm->layout;
    uint8_t bytes[PUC_OBJECT_SIZE];
    if (!memory_is_pointer(function->target) ||
        !memory_read(vm->memory, function->target, bytes, layout->proto.size) ||
        bytes[PUC_OBJECT_TAG] != layout->proto.tag)
        return false;
    function->code = bytes_u64(bytes, layout->proto.code);
    function->source = bytes_u64(bytes, layout->proto.source);
    function->code_count = bytes_u32(bytes, layout->proto.code_count);
    function->constant_count = bytes_u32(bytes, layout->proto.constant_count);
    function->first_line = bytes_u32(bytes, layout->proto.first_line);
    function->last_line = bytes_u32(bytes, layout->proto.last_line);
    return true;
}

bool puc_function_read(const struct puc *vm, struct puc_value value, struct puc_function *function)
{
    const struct puc_layout *layout = vm->layout;
    uint8_t bytes[PUC_OBJECT_SIZE];
    *function = (struct puc_function){.value = value.bits, .target = value.bits};
    if (value.tag == PUC_TAG_LIGHT_C_FUNCTION)
        return true;
    if (!puc_value_is(value, PUC_TYPE_FUNCTION) || !memory_is_pointer(value.bits) ||
        !memory_read(vm->memory, value.bits, bytes, layout->closure.target + sizeof(uint64_t)) ||
        (bytes[PUC_OBJECT_TAG] & PUC_TYPE_MASK) != PUC_TYPE_FUNCTION)
        return false;
    function->target = bytes_u64(bytes, layout->closure.target);
    function->is_lua =
        layout->closure.is_c ? !bytes[layout->closure.is_c] : value.tag == PUC_TAG_LUA_CLOSURE;
    if (function->is_lua)
        return read_proto(vm, function);
    function->upvalue_count = bytes[layout->closure.upvalue_count];
    return layout->closure.is_c || value.tag == PUC_TAG_C_CLOSURE;
}

/* One of a prototype's arrays. */
struct array {
    uint64_t address;
    uint32_t count;
};

static bool read_array(const struct puc *vm, const struct puc_function *function, uint8_t field,
                       uint8_t count_field, struct array *array)
{
    return memory_u64(vm->memory, function->target + field, &array->address) &&
           memory_u32(vm->memory, function->target + count_field, &array->count);
}

/* From 5.4 each instruction has a step from the last one's line, with an anchor now and then. */
static uint32_t add_steps(const struct puc *vm, const struct puc_function *function, uint64_t steps,
                          uint32_t index)
{
    struct {
        uint32_t index, line;
    } anchor;
    struct array anchors;
    if (!read_array(vm, function, vm->layout->proto.anchors, vm->layout->proto.anchor_count,
                    &anchors))
        return 0;
    uint32_t line = function->first_line, from = 0;
    for (uint32_t low = 0, high = anchors.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (!memory_read(vm->memory, anchors.address + middle * sizeof anchor, &anchor,
                         sizeof anchor))
            return 0;
        if (anchor.index > index) {
            high = middle;
        } else {
            low = middle + 1;
            from = anchor.index + 1;
            line = anchor.line;
        }
    }
    int8_t read[MAX_LINE_STEPS];
    uint32_t count = index + 1 - from;
    if (count > MAX_LINE_STEPS || (count && !memory_read(vm->memory, steps + from, read, count)))
        return 0;
    for (uint32_t i = 0; i < count; i++)
        line = (uint32_t)((int64_t)line + read[i]);
    return line;
}

uint32_t puc_function_line(const struct puc *vm, const struct puc_function *function, uint64_t pc)
{
    struct array lines;
    uint32_t index = puc_function_index(function, pc), line;
    if (!read_array(vm, function, vm->layout->proto.lines, vm->layout->proto.line_count, &lines) ||
        index >= lines.count)
        return 0;
    if (vm->layout->proto.anchors)
        return add_steps(vm, function, lines.address, index);
    return memory_u32(vm->memory, lines.address + index * sizeof line, &line) ? line : 0;
}
