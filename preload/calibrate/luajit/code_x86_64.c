#include "preload/calibrate/luajit/code.h"

#include <string.h>

enum {
    ANY = -1,
    REX = -2, /* the prefix for r14, with operands of the build's width */
    WIDE_REX = 0x49,
    NARROW_REX = 0x41,
    BRANCH_TARGET_SIZE = 4, /* endbr64, in builds that have it */
};

#define ANY32 ANY, ANY, ANY, ANY

/* clang-format off */
static const short prologue[] = {
    0x53, 0x41, 0x57, 0x41, 0x56,             /* push rbx; push r15; push r14 */
    0x48, 0x83, 0xec, ANY,                    /* sub rsp, the rest of the C frame */
};
static const short epilogue[] = {
    0x48, 0x83, 0xc4, ANY,                    /* add rsp, the same */
    0x41, 0x5e, 0x41, 0x5f, 0x5b, 0x5d, ANY,  /* pop r14; pop r15; pop rbx; pop rbp; ret or jmp */
};
static const short dispatch_setup[] = {
    REX, 0x81, 0xc6, ANY, ANY, 0, 0,          /* add r14, dispatch */
};
static const short state_switch[] = {
    REX, 0x89, 0xae, ANY32,                   /* mov [r14 + running], rbp */
    0x41, 0xc7, 0x86, ANY32,                  /* mov dword [r14 + mode], */
    0xff, 0xff, 0xff, 0xff,                   /*     LUAJIT_IN_INTERPRETER */
};
static const short mode_change[] = {
    0x41, 0xc7, 0x86, ANY32,                  /* mov dword [r14 + perhaps the mode], */
    ANY, 0xff, 0xff, 0xff,                    /*     an enum luajit_mode */
};
static const short collector_test[] = {
    REX, 0x8b, 0xae, ANY32,                   /* mov rbp, [r14 + the heap's size] */
    REX, 0x3b, 0xae, ANY32,                   /* cmp rbp, [r14 + its threshold] */
};
static const short wide_lookup[] = {
    0x49, 0x8b, 0x8e, ANY32,                  /* mov rcx, [r14 + traces] */
    0x48, 0x8b, 0x04, 0xc1,                   /* mov rax, [rcx + rax * 8] */
    0x48, 0x8b, 0x40, offsetof(struct luajit_trace, code),
};
static const short narrow_lookup[] = {
    0x41, 0x8b, 0x8e, ANY32,                  /* mov ecx, [r14 + traces] */
    0x8b, 0x04, 0x81,                         /* mov eax, [rcx + rax * 4] */
    0x48, 0x8b, 0x40, 64,                     /* mov rax, [rax + code] */
};
static const short trace_setup[] = {
    REX, 0x89, 0x96, ANY32,                   /* mov [r14 + trace_base], rdx */
    REX, 0x89, 0xae, ANY32,                   /* mov [r14 + buffer_state], rbp */
};
static const short wide_entry[] = {
    0x48, 0x83, 0xec, 0x10,                   /* sub rsp, 16 */
    0x4c, 0x89, 0x64, 0x24, 0x10,             /* mov [rsp + 16], r12 */
    0x4c, 0x89, 0x6c, 0x24, 0x08,             /* mov [rsp + 8], r13 */
    0xff, 0xe0,                               /* jmp rax */
};
static const short narrow_entry[] = {
    0x48, 0x83, 0xec, 0x10,                   /* sub rsp, 16 */
    0xff, 0xe0,                               /* jmp rax */
};
static const short exit_start[] = {
    0x41, 0x55, 0x41, 0x54, 0x41, 0x53,       /* push r13; push r12; push r11 */
};
static const short exit_end[] = {
    0x48, 0x89, 0xcc,                         /* mov rsp, rcx */
};
static const short narrow_return[] = {
    0x48, 0x83, 0xc4, 0x10,                   /* add rsp, 16 */
};
static const short header_test[] = {
    0x83, 0xfd, ANY, 0x72,                    /* cmp ebp, first_header; jb */
};
static const short first_routine[] = {
    0x48, 0xb8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, /* mov rax, INT64_MAX */
    0x66, 0x48, 0x0f, 0x6e, 0xd0,             /* movq xmm2, rax */
};
static const short cpuid[] = {
    0x0f, 0xa2, 0x89, 0x06,                   /* cpuid; mov [rsi], eax */
    0x89, 0x5e, 4, 0x89, 0x4e, 8,             /* and ebx, ecx */
    0x89, 0x56, 12, 0x5b,                     /* and edx; pop rbx */
};
/* clang-format on */

/* Where in the patterns their operands and parts are. */
enum {
    FIRST_OPERAND = 3,
    SECOND_OPERAND = 10,
    MODE_VALUE = 7,
    HEADER_OPERAND = 2,
    ENTRY_MOVED_SP = 4,
    PUSH_RBX = 0x53,
    PUSHED_SIZE = 40,   /* of a C frame, with the return address */
    CLEAR_ECX_SIZE = 2, /* later builds have that between the push and cpuid */
};

/* The caller's sp is a C frame above; rbp, rbx, r15 and r14 are saved below it. Tarantool's C frame
 * has room for the mode. */
bool luajit_code_has_rules(const uint8_t rules[LUAJIT_CODE_RULES_SIZE])
{
    static const uint8_t saves[] = {0x86, 2, 0x83, 3, 0x8f, 4, 0x8e, 5};
    return rules[0] == 0x0e && (rules[1] == 80 || rules[1] == 96) &&
           memcmp(rules + 2, saves, sizeof saves) == 0;
}

#define LENGTH(pattern) ((int)(sizeof(pattern) / sizeof *(pattern)))
#define FIND(code, pattern, from) find(code, pattern, LENGTH(pattern), from)

/* The offset of the first match at or after `from`, or -1. */
static int find(const struct luajit_code *code, const short *pattern, int length, int from)
{
    int rex = code->facts->is_narrow ? NARROW_REX : WIDE_REX;
    for (int at = from; at >= 0 && at + length <= code->size; at++) {
        int same = 0;
        while (same < length &&
               (pattern[same] == ANY ||
                (pattern[same] == REX ? rex : pattern[same]) == code->bytes[at + same]))
            same++;
        if (same == length)
            return at;
    }
    return -1;
}

/* The offset in the global state of an operand that counts from r14. */
static uint16_t field(const struct luajit_code *code, int at)
{
    return (uint16_t)(code->facts->dispatch + bytes_u32(code->bytes, (size_t)at));
}

static int with_branch_target(const struct luajit_code *code, int at)
{
    bool has_one = at >= BRANCH_TARGET_SIZE && memcmp(code->bytes + at - BRANCH_TARGET_SIZE,
                                                      "\xf3\x0f\x1e\xfa", BRANCH_TARGET_SIZE) == 0;
    return has_one ? at - BRANCH_TARGET_SIZE : at;
}

static void read_frame_zones(struct luajit_code *code)
{
    int routines = FIND(code, first_routine, 0), routines_end = code->size;
    /* The byte before is `push rbp`, or for a callback, which has done that, is never run. */
    for (int at = 1; (at = FIND(code, prologue, at)) >= 0; at++) {
        if (at > routines)
            routines_end = at - 1; /* an FFI callback's */
        luajit_code_add_zone(code, LUAJIT_ZONE_PROLOGUE, at - 1, at + LENGTH(prologue));
    }
    for (int at = 0; (at = FIND(code, epilogue, at)) >= 0; at++)
        luajit_code_add_zone(code, LUAJIT_ZONE_EPILOGUE, at, at + LENGTH(epilogue));
    int query = FIND(code, cpuid, routines);
    if (query >= 0)
        luajit_code_add_zone(code, LUAJIT_ZONE_CPUID,
                             code->bytes[query - 1] == PUSH_RBX ? query : query - CLEAR_ECX_SIZE,
                             query + LENGTH(cpuid));
    if (routines >= 0)
        luajit_code_add_zone(code, LUAJIT_ZONE_ROUTINES, with_branch_target(code, routines),
                             routines_end);
}

static bool read_cframe(const struct luajit_code *code)
{
    static const struct luajit_cframe_layout layouts[] = {
        {.results = 8, .state = 16, .pc = 24},
        {.results = 16, .state = 24, .pc = 28},
    };
    struct luajit_cframe_layout *cframe = &code->facts->cframe;
    int at = FIND(code, prologue, 0);
    if (at < 0)
        return false;
    *cframe = layouts[code->facts->is_narrow];
    cframe->size = (uint8_t)(PUSHED_SIZE + code->bytes[at + LENGTH(prologue) - 1]);
    cframe->previous = (uint8_t)(cframe->size - PUSHED_SIZE - sizeof(uint64_t));
    cframe->return_address = (uint8_t)(cframe->size - sizeof(uint64_t));
    return true;
}

static bool read_compiler(struct luajit_code *code)
{
    struct luajit_facts *facts = code->facts;
    bool is_narrow = facts->is_narrow;
    int lookup = is_narrow ? FIND(code, narrow_lookup, 0) : FIND(code, wide_lookup, 0);
    int setup = FIND(code, trace_setup, lookup);
    int entry = is_narrow ? FIND(code, narrow_entry, setup) : FIND(code, wide_entry, setup);
    int start = FIND(code, exit_start, 0), end = FIND(code, exit_end, start);
    int back = is_narrow ? FIND(code, narrow_return, end) : end;
    int test = FIND(code, header_test, back);
    if (entry < 0 || test < 0)
        return start < 0; /* a build without the compiler */
    facts->traces = field(code, lookup + FIRST_OPERAND);
    facts->trace_base = field(code, setup + FIRST_OPERAND);
    facts->buffer_state = field(code, setup + SECOND_OPERAND);
    facts->trace_caller =
        (uint16_t)(entry + (is_narrow ? LENGTH(narrow_entry) : LENGTH(wide_entry)));
    facts->first_header = code->bytes[test + HEADER_OPERAND];
    luajit_code_add_zone(code, LUAJIT_ZONE_TRACE_ENTRY, entry + ENTRY_MOVED_SP,
                         facts->trace_caller);
    luajit_code_add_zone(code, LUAJIT_ZONE_TRACE_EXIT, with_branch_target(code, start),
                         end + LENGTH(exit_end));
    if (is_narrow)
        luajit_code_add_zone(code, LUAJIT_ZONE_TRACE_EXIT, with_branch_target(code, back),
                             back + LENGTH(narrow_return));
    return true;
}

/* By the lowest mode that the interpreter sets. */
static uint8_t count_extra_modes(const struct luajit_code *code)
{
    int usual = code->facts->traces ? LUAJIT_IN_EXIT : LUAJIT_IN_C, lowest = usual;
    for (int at = 0; (at = FIND(code, mode_change, at)) >= 0; at++) {
        int mode = (int32_t)bytes_u32(code->bytes, (size_t)at + MODE_VALUE);
        if (field(code, at + FIRST_OPERAND) == code->facts->mode && mode < lowest)
            lowest = mode;
    }
    return (uint8_t)(usual - lowest);
}

bool luajit_code_decode(struct luajit_code *code)
{
    struct luajit_facts *facts = code->facts;
    facts->is_narrow = false;
    facts->is_narrow = FIND(code, state_switch, 0) < 0;
    int setup = FIND(code, dispatch_setup, 0), change = FIND(code, state_switch, 0);
    int test = FIND(code, collector_test, 0);
    if (setup < 0 || change < 0 || test < 0 || !read_cframe(code))
        return false;
    facts->dispatch = bytes_u16(code->bytes, (size_t)setup + FIRST_OPERAND);
    facts->running = field(code, change + FIRST_OPERAND);
    facts->mode = field(code, change + SECOND_OPERAND);
    facts->collector = field(code, test + FIRST_OPERAND);
    if (!read_compiler(code))
        return false;
    facts->extra_modes = count_extra_modes(code);
    read_frame_zones(code);
    return true;
}
