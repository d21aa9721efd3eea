/* What a function's bytecode and the penalties still say about aborts, however long ago. */
#include "preload/walk/luajit/jit.h"

#include "preload/walk/luajit/name.h"
#include "preload/walk/luajit/trace.h"

enum {
    FUNCTIONS = 2,
    MAX_STARTS = 32, /* of one function */
    MAX_SUSPECTS = 3,
    MAX_INSTRUCTIONS = 16384,
    PIECE = 64,
};

struct look {
    struct luajit *vm;
    const struct luajit_cursor *cursor;
    uint8_t penalties[LUAJIT_PENALTIES_SIZE];
    struct jit_vm state;
    uint32_t count; /* of the function's instructions */
    uint32_t piece_start, piece[PIECE];
};

/* Instructions by their index, from `first` to `last`. */
struct range {
    uint32_t first, last;
};

static uint64_t address_of(const struct look *look, uint32_t index)
{
    return look->cursor->function.closure.code + (uint64_t)index * LUAJIT_INSTRUCTION;
}

/* 0, which is a comparison, if it is unreadable. */
static uint32_t instruction_at(struct look *look, uint32_t index)
{
    uint32_t start = index / PIECE * PIECE, left = look->count - start;
    if (start != look->piece_start) {
        look->piece_start = UINT32_MAX;
        if (!memory_read(look->vm->memory, address_of(look, start), look->piece,
                         (left < PIECE ? left : PIECE) * sizeof *look->piece))
            return 0;
        look->piece_start = start;
    }
    return look->piece[index % PIECE];
}

static struct jit_place place_of(const struct look *look, uint32_t index)
{
    return luajit_jit_place(look->vm, &look->cursor->function, address_of(look, index));
}

/* A `for` loop ends with its instruction, which jumps back. Another begins with one that points
 * past its end. */
static struct range range_of(struct look *look, uint32_t index, uint32_t instruction)
{
    if (!index)
        return (struct range){0, look->count - 1};
    if ((uint8_t)instruction == LUAJIT_OP_NEXT && index + 1 < look->count)
        instruction = instruction_at(look, ++index);
    uint32_t target = index + 1 + (instruction >> LUAJIT_OPERAND_SHIFT) - LUAJIT_JUMP_BIAS;
    if (target >= look->count)
        return (struct range){index, index};
    return target <= index ? (struct range){target, index} : (struct range){index, target - 1};
}

static unsigned tell_suspects(struct look *look, const struct jit_record *start, struct range range,
                              enum luajit_opcode opcode)
{
    unsigned told = 0;
    for (uint32_t i = range.first; i <= range.last && told < MAX_SUSPECTS; i++) {
        if ((uint8_t)instruction_at(look, i) != opcode)
            continue;
        struct jit_record record = {.event = JIT_SUSPECT,
                                    .start = start->start,
                                    .origin = start->origin,
                                    .culprit = place_of(look, i),
                                    .construct = (uint8_t)luajit_jit_construct((uint8_t)opcode)};
        luajit_jit_listener(look->vm->walk, &record);
        told++;
    }
    return told;
}

static enum jit_reason reason_at(const struct look *look, uint32_t index)
{
    uint16_t number;
    return luajit_jit_find_penalty(look->vm, look->penalties, address_of(look, index), &number)
               ? luajit_jit_reason(look->vm, number)
               : JIT_REASON_FORGOTTEN;
}

/* JIT_STANDINGS if no trace can begin with that instruction. */
static enum jit_standing standing_of(struct look *look, uint32_t index)
{
    static const enum jit_standing standings[LUAJIT_FORMS] = {
        [LUAJIT_COUNTING] = JIT_WAITING,
        [LUAJIT_BLACKLISTED] = JIT_BLACKLISTED,
        [LUAJIT_COMPILED] = JIT_COMPILED,
    };
    uint8_t opcode = (uint8_t)instruction_at(look, index);
    const struct luajit_proto *proto = &look->cursor->function.proto;
    if (!index && proto->flags & LUAJIT_PROTO_VARARG) /* a main chunk is, and runs only once */
        return proto->first_line ? JIT_VARARG : JIT_STANDINGS;
    if (!index && opcode >= look->vm->facts->first_header)
        return standings[(opcode - look->vm->facts->first_header) % LUAJIT_FORMS];
    if (opcode >= LUAJIT_OP_FOR_LOOP && opcode < LUAJIT_OP_JUMP)
        return standings[(opcode - LUAJIT_OP_FOR_LOOP) % LUAJIT_FORMS];
    return opcode == LUAJIT_OP_NEXT ? JIT_WAITING : JIT_STANDINGS;
}

/* A compiled loop has its trace's number in place of its jump, and the trace has the original. A
 * return can have been made into such a loop too. */
static bool restore_loop(const struct look *look, uint32_t *instruction)
{
    struct luajit_trace trace;
    if (!luajit_read_trace(look->vm, look->cursor->global, *instruction >> LUAJIT_OPERAND_SHIFT,
                           &trace))
        return false;
    *instruction = trace.start_instruction;
    return luajit_jit_origin(look->vm, (uint8_t)*instruction) == JIT_FROM_LOOP;
}

/* False if there is nothing to tell. */
static bool tell_start(struct look *look, uint32_t index)
{
    enum jit_standing standing = standing_of(look, index);
    if (standing == JIT_STANDINGS)
        return false;
    enum jit_reason reason = reason_at(look, index);
    if (reason == JIT_REASON_FORGOTTEN && standing == JIT_WAITING)
        return false;
    uint32_t instruction = instruction_at(look, index);
    if (standing == JIT_COMPILED && index && !restore_loop(look, &instruction))
        return false;
    struct jit_record record = {.event = JIT_START,
                                .start = place_of(look, index),
                                .origin = index ? JIT_FROM_LOOP : JIT_FROM_ENTRY,
                                .reason = (uint8_t)reason,
                                .standing = (uint8_t)standing};
    struct range range = range_of(look, index, instruction);
    uint64_t pc = look->cursor->pc;
    record.is_running =
        index && pc > address_of(look, range.first) && pc <= address_of(look, range.last + 1);
    luajit_jit_listener(look->vm->walk, &record);
    /* Where there is a closure, the closing of its variables is only a consequence. */
    if ((reason == JIT_BYTECODE || reason >= JIT_REASON_FOREIGN || standing == JIT_COMPILED) &&
        !tell_suspects(look, &record, range, LUAJIT_OP_CLOSURE))
        tell_suspects(look, &record, range, LUAJIT_OP_CLOSE);
    return true;
}

static void tell_function(struct look *look)
{
    const struct luajit_proto *proto = &look->cursor->function.proto;
    struct jit_record record = {.event = JIT_FUNCTION,
                                .vm = look->state,
                                .start = place_of(look, 0),
                                .frame = luajit_frame(look->vm, look->cursor),
                                .is_disabled = (proto->flags & LUAJIT_PROTO_DISABLED) != 0};
    luajit_jit_listener(look->vm->walk, &record);
    look->count = proto->code_count < MAX_INSTRUCTIONS ? proto->code_count : MAX_INSTRUCTIONS;
    look->piece_start = UINT32_MAX;
    /* The loops of a disabled function only seem blacklisted. */
    for (uint32_t i = 0, told = 0; !record.is_disabled && i < look->count && told < MAX_STARTS; i++)
        told += tell_start(look, i);
}

void luajit_jit_look(struct luajit *vm, const struct luajit_cursor *top)
{
    const struct luajit_compiler *at = &vm->facts->compiler;
    struct luajit_cursor cursor = *top;
    struct look look = {.vm = vm, .cursor = &cursor};
    struct luajit_trace attempt = {0};
    if (!luajit_jit_listener)
        return;
    if (luajit_jit_read_vm(vm, top->global, &look.state) &&
        (!luajit_read_as(vm, top->global + at->attempt, LUAJIT_TRACE, &attempt, sizeof attempt) ||
         !memory_read(vm->memory, top->global + at->penalties, look.penalties,
                      LUAJIT_PENALTIES * LUAJIT_WIDTH(vm, penalty_size))))
        return;
    /* While a trace is assembled, the code areas may be half changed. */
    if (!attempt.number)
        luajit_jit_listener(vm->walk, &(struct jit_record){.event = JIT_VM, .vm = look.state});
    for (unsigned i = 0; i < FUNCTIONS && luajit_jit_find_script(vm, &cursor); i++) {
        tell_function(&look);
        if (luajit_cursor_next(vm, &cursor) != LUAJIT_MOVED)
            return;
    }
}
