/* LuaJIT 2.1, as the walker sees it.
 *
 * The interpreter is one block of assembler. Every entry from C pushes one fixed-size C frame,
 * which names its state, and all Lua calls then run on that frame. A state has a stack of 8-byte
 * slots, on which a call frame is [function][link][locals...]. `base` points at the locals. The
 * link is the caller's program counter, or else the distance to the caller's base and a kind.
 *
 * Compiled traces run just below the C frame, have no unwind tables, and do not write the frames
 * of the calls that they inline. A trace's snapshots say what those frames would hold.
 *
 * The structs here are the objects of a *wide* build, which LuaJIT calls GC64. A *narrow* one has
 * references of 32 bits, and a frame's function and link in one slot. Its objects and values are
 * widened as they are read: see width.h. The global state differs more: see facts.h. */
#pragma once

#include "preload/arch/arch.h"

#include ARCH_HEADER(machine)

/* In an object's header; a value holds its complement above the address. */
enum luajit_kind {
    LUAJIT_STRING = 4,
    LUAJIT_UPVALUE = 5,
    LUAJIT_STATE = 6,
    LUAJIT_PROTO = 7,
    LUAJIT_FUNCTION = 8,
    LUAJIT_TRACE = 9,
    LUAJIT_CDATA = 10,
    LUAJIT_TABLE = 11,
    LUAJIT_USERDATA = 12,
    LUAJIT_INTEGER = 13, /* of a value, in builds that keep integers apart */
};

enum {
    LUAJIT_ADDRESS_BITS = 47,
    LUAJIT_SLOT = 8,
    LUAJIT_INSTRUCTION = 4,
    LUAJIT_YIELDED = 1,     /* a state's status */
    LUAJIT_RESUMED = 1,     /* in a pointer to a C frame: it is the first of a coroutine */
    LUAJIT_CFRAME_BITS = 3, /* all the flags of such a pointer */
};

#define LUAJIT_NIL UINT64_MAX
#define LUAJIT_FALSE (~(UINT64_C(1) << LUAJIT_ADDRESS_BITS))
#define LUAJIT_TRUE (~(UINT64_C(2) << LUAJIT_ADDRESS_BITS))

/* The low bits of a link. With neither of the low two set, it is a program counter. */
enum luajit_link {
    LUAJIT_LINK_LUA = 0,
    LUAJIT_LINK_C = 1,
    LUAJIT_LINK_CONTINUATION = 2,
    LUAJIT_LINK_VARARG = 3,
    LUAJIT_LINK_KIND = 3,
    LUAJIT_LINK_BITS = 7, /* the third bit marks a protected call */
};

/* The global state's `vmstate`, outside traces. */
enum luajit_mode {
    LUAJIT_IN_INTERPRETER = -1,
    LUAJIT_IN_C = -2,
    LUAJIT_IN_COLLECTOR = -3,
    LUAJIT_IN_EXIT = -4, /* this and all below belong to the compiler */
};

/* The recorder's profiling mode, if not 0: before what it puts a guard and a snapshot. Only
 * the second will do: with the first, a caller gets no snapshot of its own after a return. */
enum {
    LUAJIT_MARK_FUNCTIONS = 'f',
    LUAJIT_MARK_LINES = 'l',
};

enum {
    LUAJIT_WHITES = 3,
    LUAJIT_GC_ATOMIC = 2, /* of the collector's states; it rests in 0 */
    LUAJIT_GC_FINALIZE = 5,
};

/* A function's `builtin`. Higher numbers are the functions of LuaJIT's own libraries. */
enum {
    LUAJIT_LUA_FUNCTION = 0,
    LUAJIT_C_FUNCTION = 1,
};

/* An instruction is, from its low byte: the opcode, A, then C and B, which together are D. */
enum luajit_opcode {
    LUAJIT_OP_MOVE = 18,
    LUAJIT_OP_GET_UPVALUE = 45,
    LUAJIT_OP_CLOSE = 50,
    LUAJIT_OP_CLOSURE = 51,
    LUAJIT_OP_GET_GLOBAL = 54,
    LUAJIT_OP_GET_FIELD = 57,
    LUAJIT_OP_SET_RESULTS = 63,
    LUAJIT_OP_FIRST_CALL = 65,
    LUAJIT_OP_LAST_CALL = 68,
    LUAJIT_OP_ITERATE = 69,
    LUAJIT_OP_NEXT = 70,
    LUAJIT_OP_VARARGS = 71,
    LUAJIT_OP_CHECK_NEXT = 72,
    LUAJIT_OP_FOR_LOOP = 79, /* each of these three has the forms of enum luajit_form */
    LUAJIT_OP_ITERATOR_LOOP = 82,
    LUAJIT_OP_LOOP = 85,
    LUAJIT_OP_JUMP = 88,
};

/* What is added to the opcode of a loop, or to that of a function's header. */
enum luajit_form {
    LUAJIT_COUNTING,
    LUAJIT_BLACKLISTED,
    LUAJIT_COMPILED,
    LUAJIT_FORMS
};

enum {
    LUAJIT_OPERAND_SHIFT = 16, /* of D */
    LUAJIT_JUMP_BIAS = 0x8000,
    LUAJIT_PROTO_VARARG = 2, /* in a prototype's flags */
    LUAJIT_PROTO_DISABLED = 8,
    LUAJIT_LIBRARY_LINE = -1, /* the first line of a library function that is written in Lua */
};

struct luajit_object {
    uint64_t next;
    uint8_t marked, kind;
    uint16_t c_type; /* of cdata */
};

struct luajit_state {
    uint64_t next;
    uint8_t marked, kind, builtin, status;
    uint64_t global, gray, base, top, limit, stack, open_upvalues, environment, cframe;
    uint32_t stack_slots;
};

struct luajit_closure {
    uint64_t next;
    uint8_t marked, kind, builtin, upvalue_count;
    uint64_t environment, gray, code;
    /* Here follow a C function's address and upvalues, or pointers to a Lua function's. */
};

/* Its bytecode follows it. */
struct luajit_proto {
    uint64_t next;
    uint8_t marked, kind, parameters, frame_slots;
    uint32_t code_count;
    uint64_t unused, gray, constants, upvalues;
    uint32_t object_count, number_count, size;
    uint8_t upvalue_count, flags;
    uint16_t trace;
    uint64_t chunk;
    int32_t first_line, line_count;
    uint64_t lines, upvalue_names, local_names;
};

struct luajit_table {
    uint64_t next;
    uint8_t marked, kind, unused;
    int8_t inline_slots; /* negative once the array has moved out */
    uint64_t array, gray, metatable, nodes;
    uint32_t array_count, node_mask;
};

struct luajit_node {
    uint64_t value, key, next;
};

struct luajit_userdata {
    uint64_t next;
    uint8_t marked, kind, type;
    uint64_t environment;
    uint32_t size;
    uint64_t metatable;
};

struct luajit_trace {
    uint64_t next;
    uint8_t marked, kind;
    uint16_t snapshot_count;
    uint32_t instruction_end;
    uint64_t unused, gray, instructions;
    uint32_t first_constant, map_count;
    uint64_t snapshots, map, start_proto, start_pc;
    uint32_t start_instruction, code_size;
    uint64_t code;
    uint32_t loop_offset;
    uint16_t children, stack_size;
    uint16_t number; /* in the one that is being recorded, 0 between traces */
};

/* `code_offset` counts in units of CPU_NOP_SIZE. Builds from before March 2021 lack it. */
struct luajit_snapshot {
    uint32_t map_index;
    uint16_t first_instruction, code_offset;
    uint8_t slot_count, top_slot, entry_count, exits;
};

/* One of a trace's instructions. An operand is a small number, or else a reference: an index into
 * the instructions, which have the constants below LUAJIT_FIRST_NON_CONSTANT. */
struct luajit_ir {
    uint16_t first, second;
    uint8_t type, opcode;
    uint16_t place;
};

enum {
    LUAJIT_FIRST_NON_CONSTANT = 0x8000,
    LUAJIT_IR_TYPE_MASK = 0x1f, /* for an object, an enum luajit_kind */
    LUAJIT_IR_OBJECT = 24,      /* a constant: see luajit_constant_at */
    LUAJIT_IR_FIRST_CALL = 94,  /* in every build at or just below the first, of the last opcodes */
};

struct luajit_traces {
    uint64_t array;
    uint32_t first_free, count;
};

struct luajit_recorder {
    uint64_t state, pc, function, proto, base;
    uint32_t flags;
};

/* Machine code fills the newest area from its top. */
struct luajit_code_areas {
    uint64_t newest, top, bottom, size, total_size;
};

enum {
    LUAJIT_JIT_ON = 1, /* in the recorder's flags */
    /* A penalty is the place where an aborted trace began, then a delay and the reason in 16 bits
     * each. The oldest gives way, and a flush clears them all. */
    LUAJIT_PENALTIES = 64,
    LUAJIT_PENALTIES_SIZE = LUAJIT_PENALTIES * 16, /* at most */
};

/* What the walker needs of a C frame. */
struct luajit_cframe {
    uint64_t state, pc;
    uint64_t previous; /* the previous C frame of the same state */
    int32_t results;   /* negative if it protects C code and has no Lua frames */
};

_Static_assert(sizeof(struct luajit_proto) == 104, "LuaJIT computes with this size");
