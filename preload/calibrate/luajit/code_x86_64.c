#include "preload/calibrate/luajit/code.h"

#include <string.h>

enum {
    ANY = -1,
    BRANCH_TARGET_SIZE = 4, /* endbr64, in builds that have it */
};

#define ANY32 ANY, ANY, ANY, ANY

/* From its first byte on: the caller's sp is 80 above; rbp, rbx, r15 and r14 are saved below it. */
const uint8_t luajit_code_rules[] = {0x0e, 80, 0x86, 2, 0x83, 3, 0x8f, 4, 0x8e, 5};
const size_t luajit_code_rules_size = sizeof luajit_code_rules;

/* clang-format off */
static const short prologue[] = {
    0x53, 0x41, 0x57, 0x41, 0x56,             /* push rbx; push r15; push r14 */
    0x48, 0x83, 0xec, 0x28,                   /* sub rsp, 40 */
};
static const short epilogue[] = {
    0x48, 0x83, 0xc4, 0x28,                   /* add rsp, 40 */
    0x41, 0x5e, 0x41, 0x5f, 0x5b, 0x5d, ANY,  /* pop r14; pop r15; pop rbx; pop rbp; ret or jmp */
};
static const short dispatch_setup[] = {
    0x49, 0x81, 0xc6, ANY32,                  /* add r14, dispatch */
    0x48, 0x89,                               /* mov ... */
};
static const short state_switch[] = {
    0x49, 0x89, 0xae, ANY32,                  /* mov [r14 + running], rbp */
    0x41, 0xc7, 0x86, ANY32,                  /* mov dword [r14 + mode], */
    0xff, 0xff, 0xff, 0xff,                   /*     LUAJIT_IN_INTERPRETER */
};
static const short trace_lookup[] = {
    0x49, 0x8b, 0x8e, ANY32,                  /* mov rcx, [r14 + traces] */
    0x48, 0x8b, 0x04, 0xc1,                   /* mov rax, [rcx + rax * 8] */
    0x48, 0x8b, 0x40, offsetof(struct luajit_trace, code),
};
static const short trace_entry[] = {
    0x48, 0x83, 0xec, 0x10,                   /* sub rsp, 16 */
    0x4c, 0x89, 0x64, 0x24, 0x10,             /* mov [rsp + 16], r12 */
    0x4c, 0x89, 0x6c, 0x24, 0x08,             /* mov [rsp + 8], r13 */
    0xff, 0xe0,                               /* jmp rax */
};
static const short exit_start[] = {
    0x41, 0x55, 0x41, 0x54, 0x41, 0x53,       /* push r13; push r12; push r11 */
};
static const short exit_end[] = {
    0x4c, 0x8b, 0x21, 0x48, 0x89, 0xcc,       /* mov r12, [rcx]; mov rsp, rcx */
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
    MODE_OPERAND = 10,
    HEADER_OPERAND = 2,
    ENTRY_MOVED_SP = 4,
    PUSH_RBX = 0x53,
    CLEAR_ECX_SIZE = 2, /* later builds have that between the push and cpuid */
};

struct code {
    uint8_t bytes[LUAJIT_CODE_MAX_SIZE];
    int size;
    unsigned zone_count;
};

#define LENGTH(pattern) ((int)(sizeof(pattern) / sizeof *(pattern)))
#define FIND(code, pattern, from) find(code, pattern, LENGTH(pattern), from)

/* The offset of the first match at or after `from`, or -1. */
static int find(const struct code *code, const short *pattern, int length, int from)
{
    for (int at = from; at >= 0 && at + length <= code->size; at++) {
        int same = 0;
        while (same < length && (pattern[same] == ANY || pattern[same] == code->bytes[at + same]))
            same++;
        if (same == length)
            return at;
    }
    return -1;
}

static int32_t operand(const struct code *code, int at)
{
    return (int32_t)bytes_u32(code->bytes, (size_t)at);
}

static int with_branch_target(const struct code *code, int at)
{
    bool has_one = at >= BRANCH_TARGET_SIZE && memcmp(code->bytes + at - BRANCH_TARGET_SIZE,
                                                      "\xf3\x0f\x1e\xfa", BRANCH_TARGET_SIZE) == 0;
    return has_one ? at - BRANCH_TARGET_SIZE : at;
}

static void add_zone(struct code *code, struct luajit_facts *facts, enum luajit_zone_kind kind,
                     int start, int end)
{
    if (code->zone_count < LUAJIT_ZONES)
        facts->zones[code->zone_count++] =
            (struct luajit_zone){(uint16_t)start, (uint16_t)end, (uint8_t)kind};
}

static void read_frame_zones(struct code *code, struct luajit_facts *facts)
{
    int routines = FIND(code, first_routine, 0), routines_end = code->size;
    /* The byte before is `push rbp`, or for a callback, which has done that, is never run. */
    for (int at = 1; (at = FIND(code, prologue, at)) >= 0; at++) {
        if (at > routines)
            routines_end = at - 1; /* an FFI callback's */
        add_zone(code, facts, LUAJIT_ZONE_PROLOGUE, at - 1, at + LENGTH(prologue));
    }
    for (int at = 0; (at = FIND(code, epilogue, at)) >= 0; at++)
        add_zone(code, facts, LUAJIT_ZONE_EPILOGUE, at, at + LENGTH(epilogue));
    int query = FIND(code, cpuid, routines); /* of overlapping zones, the first counts */
    if (query >= 0)
        add_zone(code, facts, LUAJIT_ZONE_CPUID,
                 code->bytes[query - 1] == PUSH_RBX ? query : query - CLEAR_ECX_SIZE,
                 query + LENGTH(cpuid));
    if (routines >= 0)
        add_zone(code, facts, LUAJIT_ZONE_ROUTINES, with_branch_target(code, routines),
                 routines_end);
}

static bool read_compiler(struct code *code, struct luajit_facts *facts)
{
    int lookup = FIND(code, trace_lookup, 0), entry = FIND(code, trace_entry, lookup);
    int start = FIND(code, exit_start, 0), end = FIND(code, exit_end, start);
    int test = FIND(code, header_test, end);
    if (entry < 0 || test < 0)
        return start < 0; /* a build without the compiler */
    facts->traces = (uint16_t)(facts->dispatch + operand(code, lookup + FIRST_OPERAND));
    facts->trace_caller = (uint16_t)(entry + LENGTH(trace_entry));
    facts->first_header = code->bytes[test + HEADER_OPERAND];
    add_zone(code, facts, LUAJIT_ZONE_TRACE_ENTRY, entry + ENTRY_MOVED_SP, facts->trace_caller);
    add_zone(code, facts, LUAJIT_ZONE_TRACE_EXIT, with_branch_target(code, start),
             end + LENGTH(exit_end));
    return true;
}

bool luajit_code_read(struct memory *memory, const struct module *module,
                      const struct module_function *interpreter, struct luajit_facts *facts)
{
    static struct code code;
    code.size = (int)(interpreter->end - interpreter->start);
    code.zone_count = 0;
    if (!memory_read(memory, interpreter->start, code.bytes, (size_t)code.size))
        return false;
    int setup = FIND(&code, dispatch_setup, 0), change = FIND(&code, state_switch, 0);
    if (setup < 0 || change < 0)
        return false;
    facts->interpreter = (uint32_t)(interpreter->start - module->base);
    facts->interpreter_size = (uint32_t)code.size;
    facts->dispatch = (uint16_t)operand(&code, setup + FIRST_OPERAND);
    facts->running = (uint16_t)(facts->dispatch + operand(&code, change + FIRST_OPERAND));
    facts->mode = (uint16_t)(facts->dispatch + operand(&code, change + MODE_OPERAND));
    if (!read_compiler(&code, facts))
        return false;
    read_frame_zones(&code, facts);
    return true;
}
