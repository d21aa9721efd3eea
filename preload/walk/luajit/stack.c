#include "preload/walk/luajit/stack.h"

enum {
    CONTINUATION_CALLBACK = 1, /* and 0 is a tail call from C; neither has a pc */
    FIRST_NARROW_TAG = -0x10000,
};

enum slot_source {
    SLOT_UNREADABLE,
    SLOT_STORED,
    SLOT_CONSTANT, /* a link, or an object's bare address; a narrow frame has both */
    SLOT_IN_REGISTER,
};

/* The index of the slot's entry, or the count of entries. */
static unsigned find_entry(const struct luajit *vm, const struct luajit_overlay *overlay,
                           uint64_t address)
{
    uint64_t slot = (address - overlay->first_slot) / LUAJIT_SLOT;
    unsigned i = 0;
    /* The link of the frame in which the trace began never changes. */
    if (slot == 1 && !vm->is_narrow)
        return overlay->count;
    while (i < overlay->count && overlay->entries[i] >> LUAJIT_ENTRY_SLOT_SHIFT != slot)
        i++;
    return i;
}

static enum slot_source read_slot(const struct luajit *vm, const struct luajit_cursor *cursor,
                                  uint64_t address, uint64_t *value)
{
    const struct luajit_overlay *overlay = cursor->overlay;
    unsigned i = overlay ? find_entry(vm, overlay, address) : 0;
    if (!overlay || i == overlay->count)
        return memory_u64(vm->memory, address, value) ? SLOT_STORED : SLOT_UNREADABLE;
    uint64_t instruction = overlay->entries[i] & LUAJIT_ENTRY_INSTRUCTION;
    if (instruction >= LUAJIT_FIRST_NON_CONSTANT)
        return SLOT_IN_REGISTER;
    address = luajit_constant_at(vm, overlay->instructions, instruction);
    return luajit_read_reference(vm, address, value) ? SLOT_CONSTANT : SLOT_UNREADABLE;
}

static bool read_word(const struct luajit *vm, const struct luajit_cursor *cursor, uint64_t address,
                      uint64_t *value)
{
    enum slot_source source = read_slot(vm, cursor, address, value);
    if (source == SLOT_STORED && vm->walk)
        depend_on_word(&vm->walk->depends, address, *value);
    return source == SLOT_STORED || source == SLOT_CONSTANT;
}

static bool has_narrow_tag(uint64_t slot)
{
    return (uint32_t)(slot >> 32) >= (uint32_t)FIRST_NARROW_TAG;
}

bool luajit_read_link(const struct luajit *vm, uint64_t base, uint64_t *link)
{
    if (!memory_u64(vm->memory, base - LUAJIT_SLOT, link))
        return false;
    if (vm->is_narrow)
        *link = has_narrow_tag(*link) ? luajit_widen_value(*link) : *link >> 32;
    return true;
}

static __attribute__((cold, noinline)) bool read_narrow_link(const struct luajit *vm,
                                                             const struct luajit_overlay *overlay,
                                                             uint64_t base, uint64_t *link)
{
    const uint32_t has_link = LUAJIT_ENTRY_FRAME | LUAJIT_ENTRY_CONTINUATION;
    uint64_t address = overlay->links;
    unsigned i = find_entry(vm, overlay, base - LUAJIT_SLOT);
    if (i == overlay->count || base - LUAJIT_SLOT == overlay->first_slot)
        return luajit_read_link(vm, base, link);
    if (!(overlay->entries[i] & has_link))
        return false;
    while (++i < overlay->count)
        address += overlay->entries[i] & has_link ? sizeof(uint32_t) : 0;
    return luajit_read_reference(vm, address, link);
}

static bool read_link(const struct luajit *vm, const struct luajit_cursor *cursor, uint64_t base,
                      uint64_t *link)
{
    if (!vm->is_narrow)
        return read_word(vm, cursor, base - LUAJIT_SLOT, link);
    return cursor->overlay ? read_narrow_link(vm, cursor->overlay, base, link)
                           : luajit_read_link(vm, base, link);
}

/* A narrow frame's function has no tag. One that has is a result, and the frame is gone. */
static __attribute__((cold, noinline)) uint64_t tag_narrow_function(const struct luajit *vm,
                                                                    uint64_t slot)
{
    struct luajit_object object;
    uint64_t address = (uint32_t)slot;
    if (has_narrow_tag(slot) || !memory_is_pointer(address) ||
        !luajit_read_as(vm, address, LUAJIT_FUNCTION, &object, sizeof object))
        return LUAJIT_NIL;
    return luajit_box(address, object.kind);
}

uint64_t luajit_cursor_local(const struct luajit *vm, const struct luajit_cursor *cursor,
                             unsigned slot)
{
    uint64_t value;
    if (cursor->overlay &&
        cursor->base > cursor->overlay->first_slot + LUAJIT_WIDTH(vm, frame_head))
        return 0;
    return read_slot(vm, cursor, cursor->base + slot * LUAJIT_SLOT, &value) == SLOT_STORED
               ? luajit_value(vm, value)
               : 0;
}

void luajit_cursor_open(const struct luajit *vm, struct luajit_cursor *cursor,
                        const struct luajit_state *state)
{
    cursor->global = state->global;
    cursor->bottom = state->stack + LUAJIT_WIDTH(vm, frame_head);
    cursor->end = state->stack + (uint64_t)state->stack_slots * LUAJIT_SLOT;
    cursor->base = cursor->pc = 0;
    cursor->overlay = NULL;
    cursor->has_function = false;
}

bool luajit_cursor_load(const struct luajit *vm, struct luajit_cursor *cursor, uint64_t base,
                        uint64_t pc)
{
    uint64_t value;
    if (!luajit_cursor_reaches(cursor, base))
        return false;
    cursor->base = base;
    cursor->pc = pc;
    cursor->has_function = false;
    if (base == cursor->bottom)
        return !pc;
    switch (read_slot(vm, cursor, base - LUAJIT_WIDTH(vm, frame_head), &value)) {
    case SLOT_UNREADABLE:
        return false;
    case SLOT_IN_REGISTER:
        cursor->has_function = luajit_function_around(vm, pc, &cursor->function);
        return cursor->has_function || !pc;
    case SLOT_STORED:
        if (vm->is_narrow)
            value = tag_narrow_function(vm, value);
        if (luajit_unbox(value, LUAJIT_STATE))
            return !pc;
        value = luajit_unbox(value, LUAJIT_FUNCTION);
        break;
    case SLOT_CONSTANT:
        break;
    }
    cursor->has_function = luajit_read_function(vm, value, &cursor->function);
    return cursor->has_function && (!pc || luajit_holds_pc(&cursor->function, pc));
}

static enum luajit_move move_down(const struct luajit *vm, struct luajit_cursor *cursor,
                                  uint64_t base, uint64_t distance, uint64_t pc)
{
    return distance >= LUAJIT_WIDTH(vm, frame_head) && distance < base &&
                   luajit_cursor_load(vm, cursor, base - distance, pc)
               ? LUAJIT_MOVED
               : LUAJIT_LOST;
}

/* The call before the return address says where in the caller's frame the function was put. */
static enum luajit_move follow_call(const struct luajit *vm, struct luajit_cursor *cursor,
                                    uint64_t base, uint64_t pc)
{
    uint64_t at = pc - LUAJIT_INSTRUCTION, word;
    if (!memory_is_pointer(pc & ~7ull) || !memory_u64(vm->memory, at & ~7ull, &word))
        return LUAJIT_LOST;
    if (vm->walk)
        depend_on_word(&vm->walk->depends, at & ~7ull, word);
    uint64_t slot = (uint8_t)(word >> (at % 8 + 1) * 8 % 64);
    return move_down(vm, cursor, base, LUAJIT_WIDTH(vm, frame_head) + slot * LUAJIT_SLOT, pc);
}

/* Below the frame is the head of another: what to continue with, and the caller's pc. */
static enum luajit_move follow_continuation(const struct luajit *vm, struct luajit_cursor *cursor,
                                            uint64_t base, uint64_t distance)
{
    uint64_t below = base - LUAJIT_WIDTH(vm, frame_head), continuation, pc;
    if (!read_word(vm, cursor, below - LUAJIT_WIDTH(vm, frame_head), &continuation) ||
        !read_link(vm, cursor, below, &pc))
        return LUAJIT_LOST;
    continuation = luajit_reference(vm, continuation);
    enum luajit_move move =
        move_down(vm, cursor, base, distance, continuation > CONTINUATION_CALLBACK ? pc : 0);
    return move == LUAJIT_MOVED && continuation == CONTINUATION_CALLBACK ? LUAJIT_CROSSED : move;
}

enum luajit_move luajit_cursor_follow(const struct luajit *vm, struct luajit_cursor *cursor,
                                      uint64_t base, uint64_t link)
{
    /* A vararg function has a second frame, above its arguments. */
    if ((link & LUAJIT_LINK_BITS) == LUAJIT_LINK_VARARG) {
        base -= link - LUAJIT_LINK_VARARG;
        if (link == LUAJIT_LINK_VARARG || base > cursor->end || base <= cursor->bottom ||
            !read_link(vm, cursor, base, &link))
            return LUAJIT_LOST;
    }
    uint64_t distance = link & ~(uint64_t)LUAJIT_LINK_BITS;
    if ((link & LUAJIT_LINK_KIND) == LUAJIT_LINK_LUA)
        return follow_call(vm, cursor, base, link);
    if ((link & LUAJIT_LINK_BITS) == LUAJIT_LINK_CONTINUATION)
        return follow_continuation(vm, cursor, base, distance);
    enum luajit_move move = move_down(vm, cursor, base, distance, 0);
    return move == LUAJIT_MOVED && (link & LUAJIT_LINK_KIND) == LUAJIT_LINK_C ? LUAJIT_CROSSED
                                                                              : move;
}

enum luajit_move luajit_cursor_next(const struct luajit *vm, struct luajit_cursor *cursor)
{
    uint64_t link, base = cursor->base;
    if (base == cursor->bottom)
        return LUAJIT_CROSSED;
    if (!read_link(vm, cursor, base, &link))
        return LUAJIT_LOST;
    enum luajit_move move = luajit_cursor_follow(vm, cursor, base, link);
    return cursor->base < base ? move : LUAJIT_LOST;
}
