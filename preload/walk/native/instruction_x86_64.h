/* Decoding instructions as far as unwinding cares: their size, and what they do to the stack and to
 * the flow of control. */
#pragma once

#include "preload/walk/memory.h"

enum effect {
    EFFECT_NONE,
    EFFECT_PADDING,
    EFFECT_HALT,    /* compilers take it for an instruction like any other */
    EFFECT_PUSH,    /* of `reg` */
    EFFECT_POP,     /* likewise */
    EFFECT_STORE,   /* of `reg`, at rsp + `value` */
    EFFECT_LOAD,    /* of `reg` */
    EFFECT_MOVE_SP, /* by `value` */
    EFFECT_LOSE_SP, /* any other change of rsp */
    EFFECT_SP_FROM, /* rsp becomes `reg` + `value` */
    EFFECT_SP_TO,   /* `reg` becomes rsp + `value` */
    EFFECT_CLEAR_FP,
    EFFECT_LEAVE,
    /* These four have a target, which is `value` bytes from the instruction's end. */
    EFFECT_ADDRESS,
    EFFECT_CALL,
    EFFECT_BRANCH,
    EFFECT_JUMP,
    EFFECT_CALL_POINTER,
    EFFECT_JUMP_POINTER,
    EFFECT_RETURN,
    EFFECT_TRAP, /* also what is no instruction */
};

enum {
    INSTRUCTION_ROOM = 32
};

struct instruction {
    int32_t value;
    uint8_t size, effect;
    uint8_t reg; /* an enum saved_register; SAVED_COUNT for any other */
};

/* `code` has INSTRUCTION_ROOM bytes. */
struct instruction instruction_decode(const uint8_t *code);

/* Reads instructions one after another. Set the first three fields, and zero the rest. */
struct code_reader {
    struct memory *memory;
    uint64_t next, end;
    bool has_failed;
    uint64_t start, filled; /* the addresses that `bytes` holds */
    uint8_t bytes[1024];
};

/* False at the end, or if memory cannot be read. */
bool instruction_read(struct code_reader *reader, struct instruction *instruction);

static inline uint64_t instruction_target(const struct instruction *instruction, uint64_t end)
{
    return end + (uint64_t)(int64_t)instruction->value;
}
