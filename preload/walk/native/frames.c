/* What the rules say about one frame of a walk, beyond the way to its caller. */
#include "preload/walk/native/rules.h"
#include "preload/walk/walk.h"

static struct rule rule_of(struct walk *walk, const struct native_frame *frame)
{
    const struct module *module = module_find(walk->memory, native_address(frame));
    return module ? rules_find(walk->memory, module, native_address(frame))
                  : (struct rule){.kind = RULE_NONE};
}

bool native_scratch_register(struct walk *walk, const struct native_frame *frame, unsigned number,
                             uint64_t *value)
{
    if (!(frame->flags & NATIVE_INTERRUPTED))
        return false;
    if (frame == walk->native) {
        *value = walk->registers.value[number];
        return walk->registers.known >> number & 1;
    }
    return rule_of(walk, frame - 1).kind == RULE_SIGNAL &&
           memory_u64(walk->memory, frame[-1].sp + CPU_SIGNAL_CONTEXT + context_offset(number),
                      value);
}

/* With a link register a record lies anywhere in its frame. But the caller's frame pointer leads to
 * the caller's record, and the caller's rule says where in its frame that is. */
void native_from_record(struct walk *walk, uint64_t address, const uint64_t record[2],
                        struct native_frame *caller)
{
    caller->saved[SAVED_FP] = record[0];
    caller->known = 1 << SAVED_FP;
    caller->ip = cpu_return_address(record[1]);
    caller->sp = address + 2 * sizeof *record;
    struct rule rule = CPU_HAS_LINK_REGISTER ? rule_of(walk, caller) : (struct rule){0};
    if (rule.kind != RULE_PLAIN || rule.base != CPU_SP || !(rule.pushed & 1 << SAVED_FP))
        return;
    uint64_t sp = record[0] - rule_slot(&rule, (uint64_t)rule.offset, rule.saved[SAVED_FP]);
    if (record[0] > address && sp > caller->sp)
        caller->sp = sp;
}

struct native_span native_saved_span(struct walk *walk, const struct native_frame *frame)
{
    uint64_t end = frame->sp + native_size(walk, frame);
    struct rule rule = CPU_HAS_LINK_REGISTER ? rule_of(walk, frame) : (struct rule){0};
    if (rule.kind != RULE_PLAIN)
        return (struct native_span){end - (SAVED_COUNT + 1) * sizeof end, end};
    int lowest = (int)rule.return_slot;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        lowest = rule.saved[i] < lowest ? (int)rule.saved[i] : lowest;
    return (struct native_span){rule_slot(&rule, end, lowest), rule_slot(&rule, end, 0)};
}
