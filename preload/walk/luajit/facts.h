/* What calibration learns about one build of LuaJIT. */
#pragma once

#include "preload/walk/luajit/layout.h"
#include "preload/wire/facts.h"

/* Offsets from the global state. All are 0 if any is unknown. */
struct luajit_compiler {
    uint16_t attempt, recorder, penalties;
    uint16_t max_traces, max_code;
    uint16_t error_detail;   /* the code areas end here, or two words before */
    uint16_t lasting_string; /* the address of one that lives as long as the VM */
    bool has_usual_reasons;  /* it numbers them as enum jit_reason does */
};

/* The parts of the interpreter in which the stack pointer is not at the C frame. */
enum luajit_zone_kind {
    LUAJIT_ZONE_NONE,
    LUAJIT_ZONE_PROLOGUE,
    LUAJIT_ZONE_EPILOGUE,
    LUAJIT_ZONE_ROUTINES, /* floor, modulo and the like, which have no frame */
    LUAJIT_ZONE_CPUID,    /* within those: where one register is pushed */
    LUAJIT_ZONE_TRACE_ENTRY,
    LUAJIT_ZONE_TRACE_EXIT,
};

struct luajit_zone {
    uint16_t start, end; /* from the start of the interpreter */
    uint8_t kind;
};

/* Offsets in a C frame, as in struct luajit_cframe. */
struct luajit_cframe_layout {
    uint8_t size, state, pc, previous, results;
    uint8_t return_address;
};

enum {
    LUAJIT_BUILTINS = 256,
    LUAJIT_BUILTIN_NAME_SIZE = 32,
};

/* Two builds with the same version string can differ in all of these. */
struct luajit_facts {
    /* From the module's base. The collector's two entries are 0 if unknown. */
    uint32_t interpreter, interpreter_size;
    uint32_t collector_step, collector_cycle;

    uint8_t is_narrow;
    uint8_t has_fibers;  /* it is Tarantool's, and runs on many C stacks */
    uint8_t extra_modes; /* Tarantool's has more for the interpreter, ahead of LUAJIT_IN_C */
    uint8_t string_length, string_text; /* in a string */
    struct luajit_cframe_layout cframe;

    /* From the global state. */
    uint16_t dispatch;   /* the table of opcodes, which follows the compiler's fields */
    uint16_t mode;       /* an enum luajit_mode, or on some CPUs the running trace's number */
    uint16_t running;    /* the running state */
    uint16_t trace_base; /* the base of the running trace or 0; then the FFI's state and roots */
    uint16_t collector;  /* its fields, which follow the allocator and its data */
    uint16_t strings;    /* their table, its mask and their number */

    /* The same, but 0 if unknown. */
    uint16_t traces; /* a struct luajit_traces; 0 in a build without the compiler */
    uint16_t registry, main_state;
    uint16_t open_upvalues; /* the head of their ring */
    uint16_t buffer_state;  /* the last field of the VM's string buffer */
    uint16_t markers;       /* the recorder's profiling mode */

    uint32_t cord,
        cord_size; /* the scheduler of Tarantool's fibers, from the module's base; or 0 */

    struct luajit_compiler compiler;

    uint16_t trace_caller; /* from the start of the interpreter: just past its jump into a trace */
    uint8_t first_header;  /* the lowest opcode that opens a function */
    struct luajit_zone zones[LUAJIT_ZONES];
    char builtins[LUAJIT_BUILTINS][LUAJIT_BUILTIN_NAME_SIZE];
} __attribute__((may_alias));

/* In June 2020 the allocator moved to the start of the global state, and strings got a new layout.
 * Tarantool has kept the old. */
enum {
    LUAJIT_ALLOCATOR_SIZE = 16
};

static inline bool luajit_has_new_strings(const struct luajit_facts *facts)
{
    return facts->collector == LUAJIT_ALLOCATOR_SIZE;
}

_Static_assert(sizeof(struct luajit_facts) <= FACTS_DATA_SIZE, "the facts fit");
