#include "preload/calibrate/luajit/global.h"

#include <string.h>

enum {
    STRINGS_BEFORE_MODE = 32, /* with the new strings; the old begin the global state */
    BUFFER_POINTERS = 24,     /* before the buffer's state */
    SCRATCH_SIZE = 40,        /* two values and a node */
    FLAGS_SIZE = 4,
};

/* By width, and then old and new. */
static const struct {
    uint8_t length, text;
} strings[2][2] = {{{16, 24}, {20, 24}}, {{12, 16}, {16, 20}}};

static uint16_t aligned(uint64_t offset, uint64_t size)
{
    return (uint16_t)((offset + size - 1) / size * size);
}

/* Upstream's two orders, for hosts in which no scratch state can be made. What reads these fields
 * checks them.
 *   new: mode, main state, buffer, scratch, registry, open upvalues
 *   old: mode, buffer, the empty string, flags, main state, registry, scratch, open upvalues */
static void assume_roots(struct luajit_facts *facts)
{
    uint64_t size = LUAJIT_WIDTH(facts, reference), buffer = facts->buffer_state;
    if (luajit_has_new_strings(facts)) {
        facts->main_state = (uint16_t)(facts->mode + size);
        buffer = buffer ? buffer : facts->main_state + size + BUFFER_POINTERS;
        facts->registry = aligned(buffer + size + SCRATCH_SIZE, LUAJIT_SLOT);
        facts->open_upvalues = facts->registry + LUAJIT_SLOT;
    } else if (buffer) {
        facts->main_state = aligned(buffer + size + facts->string_text + FLAGS_SIZE, size);
        facts->registry = aligned(facts->main_state + size, LUAJIT_SLOT);
        facts->open_upvalues = facts->registry + LUAJIT_SLOT + SCRATCH_SIZE;
    }
}

void luajit_global_assume(struct luajit_facts *facts)
{
    bool is_narrow = facts->is_narrow, is_new = luajit_has_new_strings(facts);
    facts->string_length = strings[is_narrow][is_new].length;
    facts->string_text = strings[is_narrow][is_new].text;
    facts->strings = is_new ? (uint16_t)(facts->mode - STRINGS_BEFORE_MODE) : 0;
    if (!facts->trace_base)
        facts->trace_base = (uint16_t)(facts->running + LUAJIT_WIDTH(facts, reference));
    assume_roots(facts);
}

static uint64_t reference_at(const struct luajit *vm, uint64_t address)
{
    uint64_t reference;
    return luajit_read_reference(vm, address, &reference) ? reference : 0;
}

static bool agrees_on_strings(const struct luajit *vm, uint64_t global, const char *text)
{
    struct {
        uint64_t chains;
        uint32_t mask, count;
    } table;
    uint32_t length;
    return text && luajit_read_string(vm, (uint64_t)text - vm->facts->string_text, &length) &&
           length == strlen(text) &&
           memory_read(vm->memory, global + vm->facts->strings, &table, sizeof table) &&
           memory_is_pointer(table.chains) && table.count && !(table.mask & (table.mask + 1));
}

bool luajit_global_learn(const struct luajit *vm, const struct luajit_landmarks *landmarks,
                         struct luajit_facts *facts)
{
    uint64_t size = LUAJIT_WIDTH(vm, reference), value;
    uint64_t global = reference_at(vm, landmarks->main_state + LUAJIT_WIDTH(vm, state_global));
    facts->main_state = facts->registry = facts->open_upvalues = 0;
    /* Other fields have the main state for a while. Its own follows the mode, or with the old
     * strings is the last before the registry. */
    for (uint64_t at = size; at < facts->running; at += size) {
        uint64_t address = global + at, next = address + LUAJIT_WIDTH(vm, upvalue_next);
        bool may_be_main =
            luajit_has_new_strings(facts) ? at == facts->mode + size : !facts->registry;
        if (may_be_main && reference_at(vm, address) == landmarks->main_state)
            facts->main_state = (uint16_t)at;
        if (!facts->registry && at % LUAJIT_SLOT == 0 && luajit_read_value(vm, address, &value) &&
            value == luajit_box(landmarks->registry, LUAJIT_TABLE))
            facts->registry = (uint16_t)at;
        if (reference_at(vm, next) == address && reference_at(vm, next - size) == address)
            facts->open_upvalues = (uint16_t)at;
    }
    /* Without the compiler, the code does not show that Tarantool has a state here. */
    if (!facts->traces && reference_at(vm, global + facts->trace_base))
        facts->trace_base = (uint16_t)(facts->trace_base + size);
    return !reference_at(vm, global + facts->trace_base) &&
           reference_at(vm, global + facts->collector + LUAJIT_WIDTH(vm, objects)) ==
               landmarks->newest_object &&
           agrees_on_strings(vm, global, landmarks->text);
}
