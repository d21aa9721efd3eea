#include "preload/walk/luajit/stack.h"

enum {
    /* A snapshot's entry is a slot number, flags, and the instruction that gives the value. */
    ENTRY_SLOT_SHIFT = 24,
    ENTRY_INSTRUCTION_MASK = 0xffff,
    /* Below a continuation's frame are what to continue with, and the caller's pc. */
    CONTINUATION_SIZE = 2 * LUAJIT_SLOT,
    CONTINUATION_CALLBACK = 1, /* and 0 is a tail call from C; neither has a pc */
};

enum slot_source {
    SLOT_UNREADABLE,
    SLOT_STORED,
    SLOT_CONSTANT, /* a link, or an object's bare address */
    SLOT_IN_REGISTER,
};

static enum slot_source read_slot(const struct luajit *vm, const struct luajit_cursor *cursor,
                                  uint64_t address, uint64_t *value)
{
    const struct luajit_overlay *overlay = cursor->overlay;
    uint64_t slot = overlay ? (address - overlay->first_slot) / LUAJIT_SLOT : 0;
    /* Slot 1, the link of the frame in which the trace began, never changes. */
    for (unsigned i = 0; overlay && slot != 1 && slot <= UINT8_MAX && i < overlay->count; i++) {
        if (overlay->entries[i] >> ENTRY_SLOT_SHIFT != slot)
            continue;
        uint64_t instruction = overlay->entries[i] & ENTRY_INSTRUCTION_MASK;
        if (instruction >= LUAJIT_FIRST_NON_CONSTANT)
            return SLOT_IN_REGISTER;
        address = overlay->instructions + (instruction + 1) * sizeof(struct luajit_ir);
        return memory_u64(vm->memory, address, value) ? SLOT_CONSTANT : SLOT_UNREADABLE;
    }
    return memory_u64(vm->memory, address, value) ? SLOT_STORED : SLOT_UNREADABLE;
}

static bool read_word(const struct luajit *vm, const struct luajit_cursor *cursor, uint64_t address,
                      uint64_t *value)
{
    enum slot_source source = read_slot(vm, cursor, address, value);
    return source == SLOT_STORED || source == SLOT_CONSTANT;
}

uint64_t luajit_cursor_local(const struct luajit *vm, const struct luajit_cursor *cursor,
                             unsigned slot)
{
    uint64_t value;
    if (cursor->overlay && cursor->base > cursor->overlay->first_slot + LUAJIT_FRAME_HEAD)
        return 0;
    return read_slot(vm, cursor, cursor->base + slot * LUAJIT_SLOT, &value) == SLOT_STORED ? value
                                                                                           : 0;
}

void luajit_cursor_open(struct luajit_cursor *cursor, const struct luajit_state *state)
{
    cursor->global = state->global;
    cursor->bottom = state->stack + LUAJIT_FRAME_HEAD;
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
    switch (read_slot(vm, cursor, base - LUAJIT_FRAME_HEAD, &value)) {
    case SLOT_UNREADABLE:
        return false;
    case SLOT_IN_REGISTER:
        cursor->has_function = luajit_function_around(vm, pc, &cursor->function);
        return cursor->has_function || !pc;
    case SLOT_STORED:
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
    return distance >= LUAJIT_FRAME_HEAD && distance < base &&
                   luajit_cursor_load(vm, cursor, base - distance, pc)
               ? LUAJIT_MOVED
               : LUAJIT_LOST;
}

/* The call before the return address says where in the caller's frame the function was put. */
static enum luajit_move follow_call(const struct luajit *vm, struct luajit_cursor *cursor,
                                    uint64_t base, uint64_t pc)
{
    uint8_t call[2];
    if (!memory_is_pointer(pc & ~7ull) ||
        !memory_read(vm->memory, pc - LUAJIT_INSTRUCTION, call, sizeof call))
        return LUAJIT_LOST;
    return move_down(vm, cursor, base, LUAJIT_FRAME_HEAD + call[1] * (uint64_t)LUAJIT_SLOT, pc);
}

static enum luajit_move follow_continuation(const struct luajit *vm, struct luajit_cursor *cursor,
                                            uint64_t base, uint64_t distance)
{
    uint64_t address = base - LUAJIT_FRAME_HEAD - CONTINUATION_SIZE, continuation, pc;
    if (!read_word(vm, cursor, address, &continuation) ||
        !read_word(vm, cursor, address + LUAJIT_SLOT, &pc))
        return LUAJIT_LOST;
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
            !read_word(vm, cursor, base - LUAJIT_SLOT, &link))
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
    if (!read_word(vm, cursor, base - LUAJIT_SLOT, &link))
        return LUAJIT_LOST;
    enum luajit_move move = luajit_cursor_follow(vm, cursor, base, link);
    return cursor->base < base ? move : LUAJIT_LOST;
}
