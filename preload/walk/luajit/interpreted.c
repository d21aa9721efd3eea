/* The interpreter keeps the base and the program counter in registers. Around a call to C it
 * may park the base in a third, or in the state. While it calls and returns, the two registers
 * describe different frames and results overwrite the function's slot, so a frame is believed only
 * when something else agrees with it. */
#include "preload/walk/luajit/cframe.h"
#include "preload/walk/luajit/top.h"

enum {
    HOT_CALL = 1, /* set in the program counter on the way to the compiler */
};

static bool has_caller(const struct luajit *vm, const struct luajit_cursor *cursor)
{
    struct luajit_cursor caller = *cursor;
    return luajit_cursor_next(vm, &caller) != LUAJIT_LOST;
}

/* Whether the function at `base` is the one that `pc` runs. Others than Lua functions have one
 * instruction. */
static bool is_running(const struct luajit *vm, struct luajit_cursor *cursor, uint64_t base,
                       uint64_t pc)
{
    if (!luajit_cursor_load(vm, cursor, base, 0) || !cursor->has_function)
        return false;
    if (!luajit_is_lua(&cursor->function))
        return pc - cursor->function.closure.code <= LUAJIT_INSTRUCTION;
    cursor->pc = pc;
    return luajit_holds_pc(&cursor->function, pc);
}

static bool returns_to(const struct luajit *vm, struct luajit_cursor *cursor, uint64_t base,
                       uint64_t pc)
{
    return pc % LUAJIT_INSTRUCTION == 0 && !luajit_cursor_reaches(cursor, pc & ~7ull) &&
           luajit_cursor_follow(vm, cursor, base, pc) == LUAJIT_MOVED;
}

/* On entry from C, the pc goes from the kind of the new link to the whole link. A return to C has
 * such a link there too, but it is that of the frame at `base`. */
static bool is_entering(const struct luajit *vm, const struct luajit_state *state, uint64_t base,
                        uint64_t pc)
{
    uint64_t distance = pc & ~(uint64_t)LUAJIT_LINK_BITS, link;
    if ((pc & LUAJIT_LINK_KIND) != LUAJIT_LINK_C)
        return false;
    return !distance || base - distance == state->base ||
           (base == state->base && luajit_read_link(vm, base, &link) && link != pc);
}

/* Where the pc keeps the link to the end of a return to C, the base moves with the results. */
static bool is_leaving(const struct luajit *vm, const struct luajit_activation *activation,
                       uint64_t base, uint64_t pc)
{
    uint64_t link;
    return LUAJIT_KEEPS_BASE && (pc & LUAJIT_LINK_KIND) == LUAJIT_LINK_C &&
           activation->mode == LUAJIT_IN_C && luajit_read_link(vm, base, &link) && link != pc;
}

static enum luajit_move cross_to(const struct luajit *vm, struct luajit_cursor *cursor,
                                 uint64_t base)
{
    return luajit_cursor_load(vm, cursor, base, 0) ? LUAJIT_CROSSED : LUAJIT_LOST;
}

/* The base is sound, but the program counter is not this frame's. */
static enum luajit_move in_transit(const struct luajit *vm,
                                   const struct luajit_activation *activation,
                                   struct luajit_cursor *cursor, uint64_t base, uint64_t pc)
{
    uint64_t link;
    if (returns_to(vm, cursor, base, pc))
        return LUAJIT_MOVED;
    if (!luajit_read_link(vm, base, &link))
        return LUAJIT_LOST;
    /* A return takes the link into the pc and strips it bit by bit. */
    bool is_returning = (link ^ pc) <= LUAJIT_LINK_BITS || activation->mode == LUAJIT_IN_C;
    if (!is_returning && luajit_cursor_load(vm, cursor, base, 0) && has_caller(vm, cursor))
        return LUAJIT_MOVED;
    enum luajit_move move = luajit_cursor_follow(vm, cursor, base, link);
    if (move != LUAJIT_LOST)
        return move;
    /* A result has overwritten the link, and the C frame has a copy; or it is not yet stored. */
    uint64_t copy = activation->cframe.pc;
    if (link == LUAJIT_TRUE || link == LUAJIT_FALSE)
        return luajit_cursor_follow(vm, cursor, base, copy);
    if (pc & LUAJIT_LINK_KIND && !is_returning)
        return luajit_cursor_follow(vm, cursor, base, pc);
    return returns_to(vm, cursor, base, copy) ? LUAJIT_MOVED : LUAJIT_LOST;
}

static enum luajit_move from_state(const struct luajit *vm,
                                   const struct luajit_activation *activation,
                                   struct luajit_cursor *cursor)
{
    uint64_t base = activation->state.base;
    if (!luajit_cursor_load(vm, cursor, base, 0))
        return in_transit(vm, activation, cursor, base, activation->cframe.pc);
    if (cursor->has_function && luajit_holds_pc(&cursor->function, activation->cframe.pc))
        cursor->pc = activation->cframe.pc;
    return LUAJIT_MOVED;
}

static enum luajit_move in_own_code(const struct luajit *vm,
                                    const struct luajit_activation *activation,
                                    struct luajit_cursor *cursor)
{
    const uint64_t *saved = vm->walk->native[0].saved;
    const struct luajit_state *state = &activation->state;
    uint64_t base = vm->walk->registers.value[LUAJIT_BASE_REGISTER];
    uint64_t pc = saved[LUAJIT_PC_REGISTER], parked = saved[LUAJIT_PARKED_REGISTER];
    if (is_running(vm, cursor, base, pc & ~(uint64_t)HOT_CALL) && has_caller(vm, cursor))
        return LUAJIT_MOVED;
    if (is_entering(vm, state, base, pc)) /* a resumed coroutine brings its frames along */
        return activation->cframe.previous ? cross_to(vm, cursor, state->base)
                                           : from_state(vm, activation, cursor);
    if (is_leaving(vm, activation, base, pc))
        return cross_to(vm, cursor, state->base);
    /* At the end of a return to C, the pc is the caller's base. */
    if (activation->mode == LUAJIT_IN_C && luajit_cursor_reaches(cursor, pc))
        return cross_to(vm, cursor, pc);
    if (luajit_cursor_reaches(cursor, base) && returns_to(vm, cursor, base, pc))
        return LUAJIT_MOVED;
    /* The base's register is also an argument and a result of calls to C. */
    if (is_running(vm, cursor, parked, pc) || is_running(vm, cursor, state->base, pc))
        return LUAJIT_MOVED;
    if (luajit_cursor_reaches(cursor, base) && base != state->base + LUAJIT_SLOT) {
        enum luajit_move move = in_transit(vm, activation, cursor, base, pc);
        if (move != LUAJIT_LOST)
            return move;
    }
    if (luajit_cursor_reaches(cursor, parked) && returns_to(vm, cursor, parked, pc))
        return LUAJIT_MOVED;
    /* What is left is coroutine.resume, which has other uses for both registers. */
    enum luajit_move move = from_state(vm, activation, cursor);
    return move == LUAJIT_MOVED && !has_caller(vm, cursor) ? LUAJIT_LOST : move;
}

static enum luajit_move in_call(const struct luajit *vm, const struct luajit_activation *activation,
                                const struct native_frame *frame, struct luajit_cursor *cursor)
{
    uint64_t pc = native_saved(vm->walk, frame, LUAJIT_PC_REGISTER) & ~(uint64_t)HOT_CALL;
    uint64_t parked = native_saved(vm->walk, frame, LUAJIT_PARKED_REGISTER);
    if (pc && luajit_cursor_reaches(cursor, parked)) {
        if (is_running(vm, cursor, parked, pc))
            return LUAJIT_MOVED;
        /* A builtin that has stored its base has its link in the pc, and has not returned. */
        if (!(LUAJIT_KEEPS_BASE && parked == activation->state.base) &&
            !is_running(vm, cursor, activation->state.base, pc) &&
            returns_to(vm, cursor, parked, pc))
            return LUAJIT_MOVED;
    }
    enum luajit_move move = from_state(vm, activation, cursor);
    if (move == LUAJIT_MOVED && cursor->has_function && luajit_holds_pc(&cursor->function, pc))
        cursor->pc = pc;
    return move;
}

enum luajit_move luajit_top_interpreted(const struct luajit *vm,
                                        const struct luajit_activation *activation,
                                        struct luajit_cursor *cursor)
{
    const struct walk *walk = vm->walk;
    const struct native_frame *leaf = walk->native;
    uint32_t at = activation->at;
    if (at >= walk->native_count)
        return in_call(vm, activation, &walk->native[walk->native_count - 1], cursor);
    const struct native_frame *frame = &walk->native[at];
    bool in_routine = at == 1 && luajit_in_interpreter(vm, leaf->ip) &&
                      luajit_zone_of(vm, leaf) == LUAJIT_ZONE_ROUTINES;
    if ((at == 0 || in_routine) && walk->registers.known == CPU_ALL_KNOWN)
        return in_own_code(vm, activation, cursor);
    if (!(frame->flags & NATIVE_INTERRUPTED))
        return in_call(vm, activation, frame, cursor);
    /* Under the host's signal handler the base is not known, and the state's may be long stale. */
    return is_running(vm, cursor, activation->state.base,
                      native_saved(vm->walk, frame, LUAJIT_PC_REGISTER))
               ? LUAJIT_MOVED
               : LUAJIT_LOST;
}
