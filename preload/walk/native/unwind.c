/* The native walk: replays cached rules, or follows frame pointers, from the leaf to the root. */
#include "preload/walk/native/unwind.h"

#include "preload/walk/links.h"
#include "preload/walk/native/code.h"
#include "preload/walk/native/infer.h"
#include "preload/walk/native/places.h"
#include "preload/walk/native/rules.h"
#include "preload/walk/walker.h"

#include <string.h>

enum {
    FRAME_BUDGET = 200000,
    /* When the frames no longer fit, the newest move down to here. */
    GAP_AT = WALK_MAX_NATIVE / 2,
    GAP_KEPT = SAMPLE_MAX_DEPTH,
    /* In closing a gap that generated code has left. */
    GENERATED_FRAME_SIZE = 8192,
    GENERATED_PIECE = 256,
    GENERATED_POINTERS = 128,
    GENERATED_CALLERS = 12,
};

static bool register_of(struct walk *walk, struct native_frame *frame, unsigned number,
                        uint64_t *value)
{
    if (number == CPU_SP) {
        *value = frame->sp;
        return true;
    }
    if (number == CPU_FP && !(frame->known & 1 << SAVED_FP) && walk->guess_frame_pointer &&
        walk->guess_frame_pointer(walk, frame, &frame->saved[SAVED_FP]))
        frame->known |= 1 << SAVED_FP;
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        if (saved_register_number(i) == number) {
            *value = frame->saved[i];
            return frame->known & 1 << i;
        }
    }
    return native_scratch_register(walk, frame, number, value);
}

static __attribute__((cold, noinline)) enum native_outcome
step_signal(struct walk *walk, const struct native_frame *frame, struct native_frame *caller)
{
    uint64_t context = frame->sp + CPU_SIGNAL_CONTEXT;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (!memory_u64(walk->memory, context + context_offset(saved_register_number(i)),
                        &caller->saved[i]))
            return NATIVE_FAILED;
    if (!memory_u64(walk->memory, context + context_offset(CPU_IP), &caller->ip) ||
        !memory_u64(walk->memory, context + context_offset(CPU_SP), &caller->sp))
        return NATIVE_FAILED;
    caller->known = (1 << SAVED_COUNT) - 1;
    caller->flags = NATIVE_INTERRUPTED;
    return NATIVE_STEPPED;
}

static __attribute__((cold, noinline)) enum native_outcome step_rule(struct walk *walk,
                                                                     const struct rule *rule,
                                                                     struct native_frame *frame,
                                                                     struct native_frame *caller)
{
    uint64_t base;
    if (!register_of(walk, frame, rule->base, &base))
        return NATIVE_FAILED;
    uint64_t sp = base + (uint64_t)(int64_t)rule->offset;
    if (rule->kind == RULE_INDIRECT && !memory_u64(walk->memory, sp, &sp))
        return NATIVE_FAILED;
    if (sp < frame->sp + (rule->return_in_register ? 0 : 8))
        return NATIVE_FAILED;
    caller->sp = sp;
    caller->known = 0;
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        int64_t slot = (int)rule->saved[i];
        bool from_fp = rule->saved_from_fp & 1 << i;
        bool known = slot != RULE_LOST && (!from_fp || frame->known & 1 << SAVED_FP);
        uint64_t origin = from_fp ? frame->saved[SAVED_FP] : rule_slot(rule, sp, 0);
        if (slot == RULE_SAME)
            caller->saved[i] = frame->saved[i], known = frame->known & 1 << i;
        else if (known)
            known = memory_u64(walk->memory, origin + (uint64_t)(slot * 8), &caller->saved[i]);
        if (known)
            caller->known |= (saved_set)(1u << i);
    }
    if (rule->return_in_register
            ? !register_of(walk, frame, rule->return_in_register - 1u, &caller->ip) &&
                  !(frame == walk->native && walk->guess_return &&
                    walk->guess_return(walk, frame, caller))
            : !memory_u64(walk->memory, rule_slot(rule, sp, rule->return_slot), &caller->ip))
        return NATIVE_FAILED;
    caller->ip = cpu_return_address(caller->ip);
    return caller->ip ? NATIVE_STEPPED : NATIVE_AT_ZERO;
}

static __attribute__((noinline)) enum native_outcome
step_frame_pointer(struct walk *walk, struct native_frame *frame, struct native_frame *caller)
{
    uint64_t fp, record[2];
    if (!register_of(walk, frame, CPU_FP, &fp))
        return NATIVE_FAILED;
    if (!fp)
        return NATIVE_AT_END;
    if (!memory_is_pointer(fp) || fp < frame->sp ||
        !memory_read(walk->memory, fp, record, sizeof record))
        return NATIVE_FAILED;
    native_from_record(walk, fp, record, caller);
    /* Code built without frame pointers keeps anything in that register. */
    return !caller->ip                             ? NATIVE_AT_END
           : module_find(walk->memory, caller->ip) ? NATIVE_STEPPED
                                                   : NATIVE_FAILED;
}

/* The _start of an old C library has no unwind table. */
static __attribute__((cold, noinline)) bool
is_entry_code(struct walk *walk, const struct module *module, uint64_t address)
{
    const uint64_t size = CPU_HAS_LINK_REGISTER ? 64 : 48;
    uint64_t entry;
    return module &&
           memory_u64(walk->memory, module->start + offsetof(Elf64_Ehdr, e_entry), &entry) &&
           entry && address - module->base - entry < size;
}

static __attribute__((cold, noinline)) enum native_outcome
step_otherwise(struct walk *walk, const struct rule *rule, struct native_frame *frame,
               struct native_frame *caller)
{
    if (rule->kind == RULE_ROOT ||
        (rule->kind == RULE_NONE && is_entry_code(walk, frame->module, native_address(frame))))
        return NATIVE_AT_ROOT;
    native_unlink(walk, frame);
    if (rule->kind == RULE_SIGNAL)
        return step_signal(walk, frame, caller);
    if (rule->kind == RULE_NONE)
        return walk->settings->frame_pointer ? step_frame_pointer(walk, frame, caller)
                                             : NATIVE_FAILED;
    /* An interrupted function may not have set up its frame pointer, and libc keeps none. */
    if (walk->settings->frame_pointer && !(frame->flags & NATIVE_INTERRUPTED) &&
        frame->known & 1 << SAVED_FP && step_frame_pointer(walk, frame, caller) == NATIVE_STEPPED)
        return NATIVE_STEPPED;
    enum native_outcome outcome = step_rule(walk, rule, frame, caller);
    return rule->kind != RULE_INFERRED ||
                   (outcome == NATIVE_STEPPED && infer_is_return_address(walk->memory, caller->ip))
               ? outcome
               : NATIVE_FAILED;
}

static enum native_outcome step(struct walk *walk, struct native_frame *frame,
                                struct native_frame *caller)
{
    uint64_t address = native_address(frame);
    const struct module *module = frame == walk->native ? NULL : frame[-1].module;
    if (!module || !module_contains(module, address))
        module = module_find(walk->memory, address);
    struct rule rule = {.kind = RULE_NONE};
    if (module)
        rule = frame->flags & NATIVE_INTERRUPTED
                   ? rules_find(walk->memory, module, address)
                   : rules_recall(&walk->rules, walk->memory, module, address);
    frame->module = module;
    frame->function = module && rule.function ? module->start + rule.function : 0;

    for (unsigned i = 0; i < walk->runtime_count; i++) {
        const struct runtime *runtime = &walk->runtimes[i];
        if (runtime->walker->step && runtime->walker->step(walk, runtime, frame, caller))
            return NATIVE_STEPPED;
    }
    bool is_inferred = rule.kind == RULE_INFERRED && places_are_plain(&rule);
    if ((rule.kind != RULE_PLAIN && !is_inferred) || walk->settings->frame_pointer ||
        (rule.base != CPU_SP && !(frame->needed_fp = native_saved(walk, frame, SAVED_FP))))
        return step_otherwise(walk, &rule, frame, caller);
    if (!native_link(walk, &rule, rule.base == CPU_SP ? frame->sp : frame->needed_fp, frame,
                     caller) ||
        (is_inferred && !infer_is_return_address(walk->memory, caller->ip)))
        return NATIVE_FAILED;
    return caller->ip ? NATIVE_STEPPED : NATIVE_AT_ZERO;
}

/* A return address of 0 ends the stack of a fiber. It is also what a wrong rule often finds, such
 * as the one rule for all of LuaJIT's interpreter. A fiber's first function starts as any other. */
static __attribute__((cold, noinline)) bool could_be_root(struct walk *walk,
                                                          const struct native_frame *frame)
{
    if (!frame->function)
        return true;
    struct rule entry = rules_find(walk->memory, frame->module, frame->function);
    return (entry.kind != RULE_OFFSET && entry.kind != RULE_PLAIN) ||
           entry.offset == CPU_CALL_PUSHES;
}

/* Whether the unwind tables lead from a return address to `goal`. `frame` is overwritten. */
static __attribute__((cold)) bool leads_to(struct walk *walk, struct native_frame *frame,
                                           const struct native_frame *goal)
{
    for (unsigned i = 0; i < GENERATED_CALLERS && frame->sp < goal->sp; i++) {
        const struct module *module = module_find(walk->memory, native_address(frame));
        if (!module)
            return false;
        struct rule rule = rules_recall(&walk->rules, walk->memory, module, native_address(frame));
        struct native_frame caller = {0};
        if ((rule.kind != RULE_PLAIN && rule.kind != RULE_OFFSET) ||
            step_rule(walk, &rule, frame, &caller) != NATIVE_STEPPED)
            return false;
        *frame = caller;
    }
    return frame->sp == goal->sp && frame->ip == goal->ip;
}

/* A walker has stepped from generated code, such as PCRE's, over C frames to one that it knows. The
 * first of those has left a return address. So have calls that are over, but those lead nowhere. */
static __attribute__((cold, noinline)) bool
close_gap(struct walk *walk, const struct native_frame *frame, struct native_frame *caller)
{
    uint64_t words[GENERATED_PIECE / 8];
    unsigned budget = GENERATED_POINTERS;
    for (uint64_t at = frame->sp; at < caller->sp && at - frame->sp < GENERATED_FRAME_SIZE;
         at += sizeof *words) {
        size_t index = (at - frame->sp) % sizeof words / sizeof *words;
        if (!index && !memory_read(walk->memory, at, words, sizeof words))
            return false;
        struct native_frame first = {.ip = cpu_return_address(words[index]),
                                     .sp = at + sizeof *words};
        /* Two small numbers side by side would cost a fault. */
        if (!memory_is_pointer(first.ip & ~7ull) || (uint32_t)first.ip < CPU_MIN_PAGE ||
            (first.ip >> 32) - 1 < CPU_MIN_PAGE || first.sp >= caller->sp)
            continue;
        if (!budget--)
            return false;
        if (!native_code_may_call_pointer(walk->memory, first.ip))
            continue;
        uint64_t record[2];
        if (CPU_HAS_LINK_REGISTER && memory_read(walk->memory, at - 8, record, sizeof record))
            native_from_record(walk, at - 8, record, &first);
        struct native_frame last = first;
        if (leads_to(walk, &last, caller)) {
            *caller = first;
            return true;
        }
    }
    return false;
}

void native_begin(struct walk *walk)
{
    const struct registers *registers = &walk->registers;
    struct native_frame *frame = walk->native = walk->frames;
    *frame = (struct native_frame){.ip = registers->value[CPU_IP],
                                   .sp = registers->value[CPU_SP],
                                   .flags = NATIVE_INTERRUPTED};
#pragma GCC unroll 16
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        frame->saved[i] = registers->value[saved_register_number(i)];
        frame->known |= (saved_set)((registers->known >> saved_register_number(i) & 1) << i);
    }
    walk->native_count = 1;
    walk->native_steps = 0;
}

static __attribute__((cold, noinline)) void drop_middle(struct walk *walk)
{
    struct native_frame *first = &walk->native[WALK_MAX_NATIVE - GAP_KEPT];
    native_unlink(walk, first);
    memcpy(&walk->native[GAP_AT], first, GAP_KEPT * sizeof *first);
    walk->native_gap = GAP_AT;
    walk->native_count = GAP_AT + GAP_KEPT;
}

enum native_outcome native_advance(struct walk *walk)
{
    if (walk->native_count == WALK_MAX_NATIVE)
        drop_middle(walk);
    struct native_frame *frame = &walk->native[walk->native_count - 1], *caller = frame + 1;
    caller->function = caller->needed_fp = 0, caller->module = NULL;
    caller->known = caller->flags = caller->role = 0;
    enum native_outcome outcome =
        walk->native_steps++ < FRAME_BUDGET ? step(walk, frame, caller) : NATIVE_FAILED;
    if (outcome == NATIVE_STEPPED) {
        if (walk->native_gap == walk->native_count && !frame->module &&
            close_gap(walk, frame, caller))
            walk->native_gap = 0;
        walk->native_count++;
        return outcome;
    }
    if (outcome == NATIVE_AT_ZERO)
        outcome = could_be_root(walk, frame) ? NATIVE_AT_END : NATIVE_FAILED;
    if (outcome == NATIVE_FAILED)
        walk->flags |= SAMPLE_NATIVE_FAILED;
    walk->native_new = walk->native_end = walk->native_count;
    return outcome;
}

void walk_native(struct walk *walk)
{
    walk->last.depth = 0; /* its frames are overwritten */
    native_begin(walk);
    while (native_advance(walk) == NATIVE_STEPPED)
        continue;
}
