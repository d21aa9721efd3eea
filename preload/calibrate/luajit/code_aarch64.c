#include "preload/calibrate/luajit/code.h"

#include "preload/walk/memory.h"

#include <string.h>

enum {
    WORD = 4,
    CFRAME_SIZE = 208,
    NEAR = 8 * WORD,
};

/* An instruction, with the bits of it that may be anything. */
struct pattern {
    uint32_t bits, free;
};

#define IMMEDIATE 0x003ffc00u /* of a load, a store or a comparison */
#define PAIR_OFFSET 0x003f8000u
#define NUMBER 0x801fffe0u /* of a move, and its width */

/* clang-format off */
static const struct pattern
    add_opcode = {0x8b300ec9, 0},             /* add x9, x22, w16, uxtb #3 */
    load_handler = {0xf9400128, IMMEDIATE},   /* ldr x8, [x9, dispatch] */
    store_state = {0xf90002d7, IMMEDIATE},    /* str x23, [x22, running or buffer_state] */
    load_frame = {0xa94202f1, 0},             /* ldp x17, x0, [x23, base] */
    store_mode = {0xb90002da, IMMEDIATE},     /* str w26, [x22, mode] */
    load_sizes = {0xa94006c0, PAIR_OFFSET},   /* ldp x0, x1, [x22, collector] */
    compare_sizes = {0xeb01001f, 0},          /* cmp x0, x1 */
    load_traces = {0xf94002c0, IMMEDIATE},    /* ldr x0, [x22, traces] */
    store_base = {0xf90002d3, IMMEDIATE},     /* str x19, [x22, trace_base] */
    open_trace = {0xd10043ff, 0},             /* sub sp, sp, #16 */
    enter_trace = {0xd61f0360, 0},            /* br x27 */
    exit_start = {0xd10803ff, 0},             /* sub sp, sp, #512 */
    exit_mode = {0x12800003, NUMBER},         /* movn w3, ~LUAJIT_IN_EXIT */
    exit_end = {0x927ef43f, 0},               /* and sp, x1, #~3 */
    opcode_test = {0x7100023f, IMMEDIATE},    /* cmp w17, an opcode */
    first_routine = {0x4a010003, 0},          /* eor w3, w0, w1 */
    routine_test = {0x7100007f, 0},           /* cmp w3, #0 */
    branch_target = {0xd503241f, 0xc0},       /* bti */
    leave = {0xd65f03c0, 0};                  /* ret */

/* The C frame since September 2021, and before. */
static const struct frame_kind {
    uint8_t rules[7]; /* with which the unwind entry begins */
    struct pattern open, close;
    int prologue_size;
    struct luajit_cframe_layout layout;
} frame_kinds[] = {
    {{0x9e, 1, 0x9d, 2, 0x93, 3, 0x94},
     {0xd10343ff, 0}, {0x910343ff, 0},        /* sub sp, sp, #208; add sp, sp, #208 */
     12 * WORD,
     {CFRAME_SIZE, .previous = 0, .pc = 8, .state = 16, .results = 40, .return_address = 200}},
    {{0x0e, 0xd0, 1, 0x9d, 26, 0x9e, 25},
     {0xa9b37bfd, 0}, {0xa8cd7bfd, 0},        /* stp x29, x30, [sp, #-208]!; ldp ... [sp], #208 */
     11 * WORD,
     {CFRAME_SIZE, .previous = 160, .pc = 168, .state = 176, .results = 200, .return_address = 8}},
};
/* clang-format on */

enum {
    FRAME_KINDS = sizeof frame_kinds / sizeof *frame_kinds
};

bool luajit_code_has_rules(const uint8_t rules[LUAJIT_CODE_RULES_SIZE])
{
    for (unsigned i = 0; i < FRAME_KINDS; i++)
        if (memcmp(rules, frame_kinds[i].rules, sizeof frame_kinds[i].rules) == 0)
            return true;
    return false;
}

static bool is_at(const struct luajit_code *code, struct pattern pattern, int at)
{
    return at >= 0 && at + WORD <= code->size &&
           (bytes_u32(code->bytes, (size_t)at) & ~pattern.free) == pattern.bits;
}

/* The offset of the first match at or after `from`, or -1. */
static int find(const struct luajit_code *code, struct pattern pattern, int from)
{
    for (int at = from; at >= 0 && at < code->size; at += WORD)
        if (is_at(code, pattern, at))
            return at;
    return -1;
}

static int find_pair(const struct luajit_code *code, struct pattern first, struct pattern second)
{
    int at = find(code, first, 0);
    while (at >= 0 && !is_at(code, second, at + WORD))
        at = find(code, first, at + WORD);
    return at;
}

/* The free bits of the instruction there, as a number. */
static unsigned operand(const struct luajit_code *code, struct pattern pattern, int at)
{
    return (bytes_u32(code->bytes, (size_t)at) & pattern.free) >> __builtin_ctz(pattern.free);
}

/* The same for an offset that counts words of 64 bits. */
static uint16_t field(const struct luajit_code *code, struct pattern pattern, int at)
{
    return (uint16_t)(operand(code, pattern, at) * sizeof(uint64_t));
}

static int with_branch_target(const struct luajit_code *code, int at)
{
    return is_at(code, branch_target, at - WORD) ? at - WORD : at;
}

/* Until a C frame is opened and once it is closed, the code is like a routine's. */
static bool read_frame_zones(struct luajit_code *code, const struct frame_kind *kind)
{
    int routines = find_pair(code, first_routine, routine_test), routines_end = code->size;
    int closing = find_pair(code, kind->close, leave);
    if (closing < 0)
        return false;
    code->facts->cframe = kind->layout;
    luajit_code_add_zone(code, LUAJIT_ZONE_ROUTINES, closing + WORD, closing + 2 * WORD);
    for (int at = 0; (at = find(code, kind->open, at)) >= 0; at += WORD) {
        if (at > routines)
            routines_end = at; /* an FFI callback's */
        luajit_code_add_zone(code, LUAJIT_ZONE_ROUTINES, with_branch_target(code, at), at + WORD);
        luajit_code_add_zone(code, LUAJIT_ZONE_PROLOGUE, at + WORD, at + kind->prologue_size);
    }
    if (routines >= 0)
        luajit_code_add_zone(code, LUAJIT_ZONE_ROUTINES, with_branch_target(code, routines),
                             routines_end);
    return true;
}

/* After an exit the opcode is compared with that of the first builtin, and then the first header.
 */
static bool read_compiler(struct luajit_code *code)
{
    struct luajit_facts *facts = code->facts;
    int entry = find_pair(code, open_trace, enter_trace);
    int lookup = find(code, load_traces, entry - NEAR);
    int start = find(code, exit_start, 0), mode = find(code, exit_mode, start);
    int end = find(code, exit_end, mode), test = find(code, opcode_test, end);
    test = test < 0 ? test : find(code, opcode_test, test + WORD);
    if (test < 0 || lookup < 0 || lookup > entry || !is_at(code, store_state, entry - WORD) ||
        !is_at(code, store_base, entry - 2 * WORD))
        return start < 0; /* a build without the compiler */
    facts->traces = field(code, load_traces, lookup);
    facts->trace_base = field(code, store_base, entry - 2 * WORD);
    facts->buffer_state = field(code, store_state, entry - WORD);
    facts->trace_caller = (uint16_t)(entry + 2 * WORD);
    facts->first_header = (uint8_t)operand(code, opcode_test, test);
    facts->extra_modes = (uint8_t)(operand(code, exit_mode, mode) - (unsigned)~LUAJIT_IN_EXIT);
    luajit_code_add_zone(code, LUAJIT_ZONE_TRACE_ENTRY, entry + WORD, facts->trace_caller);
    luajit_code_add_zone(code, LUAJIT_ZONE_TRACE_EXIT, with_branch_target(code, start), end + WORD);
    return true;
}

bool luajit_code_decode(struct luajit_code *code)
{
    struct luajit_facts *facts = code->facts;
    int handler = find(code, load_handler, find(code, add_opcode, 0));
    int running = find_pair(code, store_state, load_frame), mode = find(code, store_mode, running);
    int sizes = find_pair(code, load_sizes, compare_sizes);
    if (handler < 0 || mode < 0 || sizes < 0 || !read_compiler(code))
        return false;
    facts->dispatch = field(code, load_handler, handler);
    facts->running = field(code, store_state, running);
    facts->mode = (uint16_t)(operand(code, store_mode, mode) * sizeof(uint32_t));
    facts->collector = field(code, load_sizes, sizes);
    for (unsigned i = 0; i < FRAME_KINDS; i++)
        if (read_frame_zones(code, &frame_kinds[i]))
            return true;
    return false;
}
