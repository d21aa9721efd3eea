/* Code without unwind tables: the stubs of imports, the vDSO, and hand-written code. Any way from
 * an instruction to its function's return puts back the stack pointer and the caller's registers,
 * so following one way gives the rule. A way that makes a call is given up: that may never return.
 */
#include "preload/walk/native/infer.h"

#include "preload/arch/instructions_aarch64.h"
#include "preload/walk/native/places.h"

#include <string.h>

#define PUSH_FOR_RESOLVER 0xa9bf7bf0u /* stp x16, x30, [sp, #-16]! */

enum {
    REACH = 1024, /* instructions, to either side */
    MAX_WAYS = 16,
    KEPT = SAVED_COUNT + 1, /* x19 to x30 */
    KEPT_LINK = SAVED_COUNT,
};

/* Places count from the stack pointer at the start. */
struct way {
    uint64_t at;
    int32_t sp;
    int32_t stored[KEPT], loaded[KEPT];
};

struct search {
    struct memory *memory;
    uint64_t lowest;
    uint64_t seen[2 * REACH / 64];
    unsigned count;
    struct way open[MAX_WAYS];
};

static bool is_new(struct search *search, uint64_t address)
{
    uint64_t index = (address - search->lowest) / A64_SIZE, bit = UINT64_C(1) << index % 64;
    if (index >= 2 * (uint64_t)REACH || search->seen[index / 64] & bit)
        return false;
    search->seen[index / 64] |= bit;
    return true;
}

/* What the way itself has stored, and loads again, was in its register at the start. */
static void follow_access(struct way *way, const struct a64_access *access)
{
    for (unsigned i = 0; i < 2; i++) {
        unsigned kept = access->words[i] - CPU_X19;
        int32_t place = way->sp + access->offset + 8 * (int32_t)i;
        if (kept >= KEPT)
            continue;
        if (access->base != CPU_SP)
            way->loaded[kept] = access->is_load ? PLACE_LOST : way->loaded[kept];
        else if (access->is_load)
            way->loaded[kept] = place == way->stored[kept] ? PLACE_SAME : place;
        else if (way->stored[kept] == PLACE_LOST)
            way->stored[kept] = place;
    }
    way->sp += access->base == CPU_SP ? access->step : 0;
}

static bool may_write_sp(uint32_t instruction)
{
    bool adds =
        (instruction & 0x3f800000) == 0x11000000 || (instruction & 0x3fe00000) == 0x0b200000;
    bool masks = (instruction & 0x1f800000) == 0x12000000 && (instruction >> 29 & 3) != 3;
    bool adds_vectors = (instruction & 0xffa0f800) == 0x04205000;
    return (adds || masks || adds_vectors) && a64_destination(instruction) == CPU_SP;
}

static bool is_dead_end(uint32_t instruction)
{
    bool traps = !(instruction >> 16) || (instruction & 0xffe00000) == 0xd4200000;
    return traps || a64_is_call(instruction) || a64_calls_pointer(instruction) ||
           a64_jumps_to_pointer(instruction) || may_write_sp(instruction);
}

/* A stub ends in a jump through x16 or x17. The one for lazy binding has pushed two words. */
static bool leaves_stub(struct search *search, struct way *way, uint32_t instruction)
{
    uint32_t first;
    if (!a64_jumps_to_pointer(instruction) || a64_source(instruction) - CPU_X16 > 1)
        return false;
    if (memory_u32(search->memory, way->at - 4 * (uint64_t)A64_SIZE, &first) &&
        first == PUSH_FOR_RESOLVER)
        way->sp += 16;
    return true;
}

static bool reaches_return(struct search *search, struct way *way)
{
    uint32_t instruction;
    while (is_new(search, way->at) && memory_u32(search->memory, way->at, &instruction)) {
        uint64_t target = a64_target(instruction, way->at);
        struct a64_access access;
        int32_t amount;
        if (a64_is_return(instruction) || leaves_stub(search, way, instruction))
            return way->sp >= 0 && way->loaded[KEPT_LINK] != PLACE_LOST;
        if (a64_adds(instruction, &amount) && a64_destination(instruction) == CPU_SP &&
            a64_source(instruction) == CPU_SP)
            way->sp += amount;
        else if (is_dead_end(instruction))
            return false;
        else if (a64_accesses(instruction, &access))
            follow_access(way, &access);
        else if (!target && a64_destination(instruction) == CPU_LINK)
            way->loaded[KEPT_LINK] = PLACE_LOST;
        if (target && !a64_is_jump(instruction) && search->count < MAX_WAYS) {
            search->open[search->count] = *way;
            search->open[search->count++].at = target;
        }
        way->at = a64_is_jump(instruction) ? target : way->at + A64_SIZE;
    }
    return false;
}

static struct rule rule_of(const struct way *way)
{
    int32_t from_caller[KEPT];
    for (unsigned i = 0; i < KEPT; i++)
        from_caller[i] = way->loaded[i] - (way->loaded[i] < PLACE_SAME ? way->sp : 0);
    struct places places = {.return_address = from_caller[KEPT_LINK]};
    memcpy(places.saved, from_caller, sizeof places.saved);
    struct rule rule = {
        .base = CPU_SP,
        .offset = way->sp,
        .return_in_register = places.return_address == PLACE_SAME ? 1 + CPU_LINK : 0,
    };
    rule.kind = (uint8_t)places_fill_rule(&places, &rule);
    return rule;
}

/* The address for a frame that has made a call lies within that instruction. */
static struct rule infer(struct memory *memory, uint64_t address)
{
    uint64_t next = (address + A64_SIZE - 1) / A64_SIZE * A64_SIZE;
    if (infer_is_signal_return(memory, next) || infer_is_signal_return(memory, next - A64_SIZE))
        return (struct rule){.kind = RULE_SIGNAL};
    struct search search = {memory, next - (uint64_t)REACH * A64_SIZE, .count = 1};
    search.open[0].at = next;
    for (unsigned i = 0; i < KEPT; i++)
        search.open[0].stored[i] = PLACE_LOST, search.open[0].loaded[i] = PLACE_SAME;
    while (search.count) {
        struct way way = search.open[--search.count];
        if (reaches_return(&search, &way))
            return rule_of(&way);
    }
    return (struct rule){.kind = RULE_NONE};
}

bool infer_rules(struct memory *memory, const struct module *module, uint64_t address,
                 rule_keeper *keep, void *context)
{
    (void)module;
    struct rule rule = infer(memory, address);
    if (rule.kind != RULE_NONE)
        keep(&rule, address, address + 1, context);
    return rule.kind != RULE_NONE;
}

bool infer_is_return_address(struct memory *memory, uint64_t address)
{
    uint32_t call;
    return address % A64_SIZE == 0 && memory_u32(memory, address - A64_SIZE, &call) &&
           (a64_is_call(call) || a64_calls_pointer(call) ||
            infer_is_signal_return(memory, address));
}
