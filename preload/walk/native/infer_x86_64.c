#include "preload/walk/native/infer.h"

#include "preload/walk/native/flow_x86_64.h"

#include <string.h>

enum {
    SIGNAL_RETURN_SIZE = sizeof CPU_SIGNAL_RETURN - 1,
    SYSCALL_SIZE = 2,
    LONGEST_CALL = 7,
    MAX_EXTRA_RULES = 48, /* of a function, besides the one asked for */
};

/* xor %rbp, %rbp; mov %rsp, %rdi; seven bytes for _DYNAMIC; and $-16, %rsp; call */
static bool has_musl_entry(struct memory *memory, const struct module *module)
{
    static const uint8_t head[] = {0x48, 0x31, 0xed, 0x48, 0x89, 0xe7};
    static const uint8_t tail[] = {0x48, 0x83, 0xe4, 0xf0, 0xe8};
    uint8_t code[sizeof head + 7 + sizeof tail];
    uint64_t entry = entry_of_module(memory, module);
    return entry && memory_read(memory, entry, code, sizeof code) &&
           memcmp(code, head, sizeof head) == 0 &&
           memcmp(code + sizeof code - sizeof tail, tail, sizeof tail) == 0;
}

/* It is looked up a byte early as a return address, and may be interrupted at either instruction.
 */
static uint64_t signal_return_at(struct memory *memory, uint64_t address)
{
    const uint64_t starts[] = {address + 1, address, address - (SIGNAL_RETURN_SIZE - SYSCALL_SIZE)};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (infer_is_signal_return(memory, starts[i]))
            return starts[i];
    return 0;
}

static struct rule rule_of(const struct step *step, uint64_t flow_offset)
{
    const struct frame_state *state = &step->before;
    /* vfork and sigsetjmp take their return address off the stack for a moment. */
    bool has_depth = state->depth >= CPU_CALL_PUSHES;
    struct rule rule = {.kind = RULE_NONE};
    if (!step->trial)
        return rule;
    rule.function = (uint32_t)(flow_offset + step->function);
    rule.kind = state->is_root ? RULE_ROOT : has_depth || state->has_fp ? RULE_INFERRED : RULE_NONE;
    rule.base = has_depth ? CPU_SP : CPU_FP;
    rule.offset = has_depth ? state->depth : 2 * CPU_CALL_PUSHES;
    rule.return_slot = -1;
    memcpy(rule.saved, state->saved, sizeof rule.saved);
    return rule;
}

static bool is_alike(const struct step *one, const struct step *other)
{
    return !one->trial == !other->trial && one->function == other->function &&
           memcmp(&one->before, &other->before, sizeof one->before) == 0;
}

bool infer_rules(struct memory *memory, const struct module *module, uint64_t address,
                 rule_keeper *keep, void *context)
{
    struct stretch stretch;
    if (!has_musl_entry(memory, module))
        return false;
    uint64_t signal_return = signal_return_at(memory, address);
    if (signal_return) {
        struct rule rule = {.kind = RULE_SIGNAL,
                            .function = (uint32_t)(signal_return - 1 - module->start)};
        keep(&rule, signal_return - 1, signal_return + SIGNAL_RETURN_SIZE, context);
        return true;
    }
    const struct flow *flow = stretch_find(memory, module, address, &stretch)
                                  ? flow_follow(memory, &stretch, address)
                                  : NULL;
    for (uint32_t i = 0, next, extra = 0; flow && i < flow->count; i = next) {
        for (next = i + 1; next < flow->count && is_alike(&flow->steps[i], &flow->steps[next]);)
            next++;
        uint64_t start = flow->start + flow->steps[i].offset;
        uint64_t end = next < flow->count ? flow->start + flow->steps[next].offset : flow->end;
        /* The signal return, and the byte before it, may be among these instructions. */
        if (end - start > 1 && infer_is_signal_return(memory, end))
            end--;
        struct rule rule = rule_of(&flow->steps[i], flow->start - module->start);
        if ((start <= address && address < end) ||
            (rule.kind != RULE_NONE && !signal_return_at(memory, start) &&
             extra++ < MAX_EXTRA_RULES))
            keep(&rule, start, end, context);
    }
    return flow;
}

bool infer_is_return_address(struct memory *memory, uint64_t address)
{
    uint8_t code[LONGEST_CALL + INSTRUCTION_ROOM] = {0};
    if (!memory_read(memory, address - LONGEST_CALL, code, LONGEST_CALL))
        return false;
    static const uint8_t sizes[] = {5, 2, 6, 3, 4, 7};
    for (size_t i = 0; i < sizeof sizes; i++) {
        struct instruction call = instruction_decode(code + LONGEST_CALL - sizes[i]);
        if (call.size == sizes[i] &&
            (call.effect == EFFECT_CALL || call.effect == EFFECT_CALL_POINTER))
            return true;
    }
    return infer_is_signal_return(memory, address);
}
