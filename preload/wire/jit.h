/* What is learnt of LuaJIT's compiler for `luasamp jit`: as a trace aborts, and from each sample.
 */
#pragma once

#include "preload/wire/record.h"

enum jit_event {
    JIT_LOADED,   /* the library has met a LuaJIT */
    JIT_VM,       /* the state of one VM's compiler */
    JIT_FUNCTION, /* a sample has found this function on top, or as the caller of that one */
    JIT_START,    /* a place in that function at which traces begin, or have failed to */
    JIT_SUSPECT,  /* an instruction which such a trace may have met, and which none compiles */
    JIT_ABORT,
};

/* LuaJIT's reasons for an abort, in the order that calibration checks. */
enum jit_reason {
    JIT_INTERRUPTED,
    JIT_TOO_SHORT,
    JIT_TOO_LONG,
    JIT_TOO_DEEP,
    JIT_TOO_MANY_SNAPSHOTS,
    JIT_MET_BLACKLISTED,
    JIT_RETRY,
    JIT_BYTECODE,
    JIT_LEFT_LOOP,
    JIT_INNER_LOOP,
    JIT_LOOP_UNROLL,
    JIT_BAD_TYPE,
    JIT_MET_DISABLED,
    JIT_CALL_UNROLL,
    JIT_DOWN_RECURSION,
    JIT_BUILTIN_VARIANT,
    JIT_RETURN,
    JIT_BAD_KEY,
    JIT_NO_METAMETHOD,
    JIT_INDEX_CHAIN,
    JIT_MIXED_TABLE,
    JIT_UNCACHED_SYMBOL,
    JIT_C_CONVERSION,
    JIT_C_CALL,
    JIT_FAILING_GUARD,
    JIT_TOO_MANY_CARRIED,
    JIT_UNSTABLE_TYPE,
    JIT_NO_CODE_MEMORY,
    JIT_CODE_TOO_LONG,
    JIT_NEXT_CODE_AREA,
    JIT_TOO_MANY_SPILLS,
    JIT_BAD_REGISTERS,
    JIT_NO_MACHINE_CODE,
    JIT_CARRIED_TOO_COMPLEX,
    JIT_JOIN_TOO_COMPLEX,
    JIT_REASON_FOREIGN,   /* the build numbers its reasons in another way */
    JIT_REASON_FORGOTTEN, /* LuaJIT no longer has it */
    JIT_REASONS
};

/* What a trace begins with. */
enum jit_origin {
    JIT_FROM_LOOP,
    JIT_FROM_ENTRY,
    JIT_FROM_BRANCH, /* a side exit of another trace */
    JIT_FROM_CALL,   /* the return from a function at which another trace had to end */
    JIT_FROM_RETURN,
    JIT_ORIGINS
};

enum jit_standing {
    JIT_WAITING, /* for another try */
    JIT_BLACKLISTED,
    JIT_COMPILED,
    JIT_VARARG, /* the entry of such a function is never tried */
    JIT_STANDINGS
};

/* The instruction of JIT_BYTECODE. */
enum jit_construct {
    JIT_OTHER_CONSTRUCT,
    JIT_CLOSURE,
    JIT_CLOSE_UPVALUES,
    JIT_VARARGS,
    JIT_PAIRS,
    JIT_TABLE_OF_RESULTS,
    JIT_CONSTRUCTS
};

/* `code` is a key that is defined with the function's file and first line, but with no name. It is
 * the same in all processes. */
struct jit_place {
    uint64_t code;
    uint32_t line;
};

struct jit_vm {
    uint64_t identity; /* tells it from others in its process, even from one at the same address */
    uint64_t code_bytes; /* of machine code. Only a flush makes it smaller */
    uint32_t traces, max_traces, max_code_kilobytes;
    uint8_t is_known; /* else the build's compiler cannot be read, and nothing else is set */
    uint8_t is_on;
    uint8_t has_all_slots; /* the table of traces has grown to max_traces */
    uint8_t has_all_code;  /* another area of machine code would exceed the limit */
};

/* A field is 0 in the events that are not named beside it. */
struct jit_record {
    struct record record;
    uint64_t time_ns;
    struct jit_vm vm;         /* VM, FUNCTION, ABORT */
    struct jit_place start;   /* from FUNCTION on */
    struct jit_place culprit; /* SUSPECT, ABORT */
    struct frame frame;       /* FUNCTION: its own. ABORT: of the builtin being called, if any */
    uint8_t event;
    uint8_t origin;      /* from START on */
    uint8_t reason;      /* START, ABORT */
    uint8_t construct;   /* SUSPECT, ABORT */
    uint8_t standing;    /* START */
    uint8_t is_running;  /* START: the sample is within that loop */
    uint8_t is_disabled; /* FUNCTION: by jit.off */
    uint8_t is_hooked;   /* LOADED: its aborts will be told */
};
