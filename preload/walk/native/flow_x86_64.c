/* A *trial* starts at one instruction with a supposed frame, and goes wherever control can. It is
 * dropped at the first contradiction: a return with words still on the stack, or two ways to one
 * place that disagree. From an entry, that is enough. Code that is left over is a case of a switch
 * or a function without an entry, and a trial of it must also come to a return or to known code. */
#include "preload/walk/native/flow_x86_64.h"

#include <string.h>

enum {
    WORD = 8,
    LONGEST_CODE = 32 << 10,
    LARGEST_FRAME = 1 << 24,
    IMPOSSIBLE_DEPTH = -WORD,
    LONGEST_CALLEE = 1024, /* of those that are searched for a way back */
    BUDGET = 40 * FLOW_MOST_STEPS,
};

static const struct frame_state on_entry = {
    WORD, {RULE_SAME, RULE_SAME, RULE_SAME, RULE_SAME, RULE_SAME, RULE_SAME}, false, false};

static struct flow flow;
static uint16_t queue[FLOW_MOST_STEPS];

struct trial {
    const struct stretch *stretch;
    uint32_t budget, function;
    uint16_t number;
    uint16_t head, length; /* of the queue */
    bool is_refuted, is_confirmed, has_strayed;
};

static void set_depth(struct frame_state *state, int64_t depth)
{
    bool shrinks = depth < state->depth || state->depth == FLOW_UNKNOWN_DEPTH;
    state->depth = depth < 0 || depth > LARGEST_FRAME ? IMPOSSIBLE_DEPTH : (int32_t)depth;
    for (unsigned i = 0; i < SAVED_COUNT && shrinks; i++)
        if (state->saved[i] * -WORD > state->depth)
            state->saved[i] = RULE_SAME;
    state->has_fp &= state->depth >= 2 * WORD;
}

static void grow(struct frame_state *state, int64_t size)
{
    if (state->depth != FLOW_UNKNOWN_DEPTH)
        set_depth(state, state->depth + size);
}

/* A register that is not saved yet still holds the caller's value. */
static void save(struct frame_state *state, unsigned reg, int64_t offset)
{
    if (reg == SAVED_COUNT || state->saved[reg] != RULE_SAME)
        return;
    int64_t place = offset - state->depth;
    bool fits = state->depth != FLOW_UNKNOWN_DEPTH && place < 0 && place % WORD == 0 &&
                place / WORD >= INT8_MIN;
    state->saved[reg] = (int8_t)(fits ? place / WORD : RULE_LOST);
}

/* Without a frame pointer the compiler knows the depth, and may take rsp from a copy. */
static void restore_sp(struct frame_state *state, const struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    if (state->has_fp && instruction->reg == SAVED_FP) {
        set_depth(state, 2 * WORD - (int64_t)instruction->value);
        return;
    }
    state->depth = FLOW_UNKNOWN_DEPTH;
    while (!state->has_fp && instruction->reg != SAVED_COUNT && step-- > flow.steps) {
        if (step->instruction.effect != EFFECT_SP_TO || step->instruction.reg != instruction->reg)
            continue;
        if (step->trial && step->before.depth != FLOW_UNKNOWN_DEPTH)
            set_depth(state,
                      (int64_t)step->before.depth - step->instruction.value - instruction->value);
        break;
    }
}

static struct frame_state state_after(const struct step *step)
{
    struct frame_state state = step->before;
    const struct instruction *instruction = &step->instruction;
    switch (state.is_root ? EFFECT_NONE : instruction->effect) {
    case EFFECT_PUSH:
        grow(&state, WORD);
        save(&state, instruction->reg, 0);
        break;
    case EFFECT_POP:
        grow(&state, -WORD);
        break;
    case EFFECT_STORE:
        save(&state, instruction->reg, instruction->value);
        break;
    case EFFECT_LOAD: /* as in longjmp */
        if (instruction->reg < SAVED_COUNT && state.saved[instruction->reg] == RULE_SAME)
            state.saved[instruction->reg] = RULE_LOST;
        break;
    case EFFECT_MOVE_SP:
        grow(&state, -(int64_t)instruction->value);
        break;
    case EFFECT_LEAVE:
        set_depth(&state, state.has_fp ? WORD : IMPOSSIBLE_DEPTH);
        break;
    case EFFECT_SP_FROM:
        restore_sp(&state, step);
        break;
    case EFFECT_LOSE_SP:
        state.depth = FLOW_UNKNOWN_DEPTH;
        break;
    case EFFECT_SP_TO:
        if (instruction->reg == SAVED_FP)
            state.has_fp =
                !instruction->value && state.depth == 2 * WORD && state.saved[SAVED_FP] == -2;
        break;
    case EFFECT_CLEAR_FP: /* without saving it, which marks the outermost frame */
        state.is_root = state.depth == WORD && state.saved[SAVED_FP] == RULE_SAME;
        break;
    default:
        break;
    }
    return state;
}

/* What follows a call comes last, since the call may never return and a jump knows better. */
static void enqueue(struct trial *trial, struct step *step)
{
    unsigned effect = step->instruction.effect;
    if (step->is_queued)
        return;
    step->is_queued = true;
    if (effect == EFFECT_CALL || effect == EFFECT_CALL_POINTER || effect == EFFECT_HALT) {
        queue[(trial->head + trial->length) % FLOW_MOST_STEPS] = (uint16_t)(step - flow.steps);
    } else {
        trial->head = (uint16_t)((trial->head + FLOW_MOST_STEPS - 1u) % FLOW_MOST_STEPS);
        queue[trial->head] = (uint16_t)(step - flow.steps);
    }
    trial->length++;
}

/* A way that is doubtful may disagree with what is known. */
static void arrive(struct trial *trial, struct step *step, struct frame_state state,
                   bool is_doubtful)
{
    struct frame_state *known = &step->before;
    if (!step->trial) {
        *known = state;
        step->trial = trial->number;
        enqueue(trial, step);
        return;
    }
    bool is_same = memcmp(known, &state, sizeof state) == 0;
    if (step->trial != trial->number && is_same && !is_doubtful) {
        trial->is_confirmed = true;
        trial->function = step->function;
    }
    if (is_same || state.is_root)
        return;
    if (known->depth != state.depth && !(known->has_fp && state.has_fp)) {
        trial->is_refuted |= !is_doubtful;
        return;
    }
    struct frame_state merged = *known;
    merged.depth = known->depth == state.depth ? state.depth : FLOW_UNKNOWN_DEPTH;
    merged.has_fp &= state.has_fp;
    merged.is_root = false;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (merged.saved[i] != state.saved[i])
            merged.saved[i] = RULE_LOST;
    if (memcmp(known, &merged, sizeof merged) != 0) {
        *known = merged;
        enqueue(trial, step);
    }
}

/* A return, or the way into another function. */
static void depart(struct trial *trial, const struct frame_state *state)
{
    trial->is_confirmed |= state->depth == WORD;
    trial->is_refuted |= state->depth != WORD && state->depth != FLOW_UNKNOWN_DEPTH;
}

static void jump(struct trial *trial, uint64_t target, const struct frame_state *state)
{
    uint32_t low = 0, high = flow.count;
    if (stretch_has_entry(trial->stretch, target)) {
        depart(trial, state);
        return;
    }
    if (target < flow.start || target >= flow.end) {
        trial->has_strayed = true;
        return;
    }
    while (high - low > 1)
        *(flow.start + flow.steps[(low + high) / 2].offset <= target ? &low : &high) =
            (low + high) / 2;
    if (flow.start + flow.steps[low].offset == target)
        arrive(trial, &flow.steps[low], *state, false);
    else
        trial->is_refuted = true;
}

static void take(struct trial *trial, struct step *step)
{
    const struct instruction *instruction = &step->instruction;
    struct frame_state state = state_after(step);
    unsigned effect = instruction->effect;
    bool is_doubtful = effect == EFFECT_CALL || effect == EFFECT_CALL_POINTER ||
                       effect == EFFECT_HALT || effect == EFFECT_PADDING;
    trial->is_refuted |= state.depth == IMPOSSIBLE_DEPTH;
    if (effect == EFFECT_BRANCH || effect == EFFECT_JUMP)
        jump(trial, instruction_target(instruction, flow.start + step->offset + instruction->size),
             &state);
    if (effect == EFFECT_RETURN)
        depart(trial, &state);
    if (effect == EFFECT_JUMP || effect >= EFFECT_JUMP_POINTER || (state.is_root && is_doubtful))
        return;
    if (step + 1 < flow.steps + flow.count)
        arrive(trial, step + 1, state, is_doubtful);
    else if (!is_doubtful)
        trial->has_strayed = true;
}

enum standard {
    UNREFUTED,
    CONTAINED, /* confirmed, unless it stays within this code */
    CONFIRMED,
};

static bool try_from(struct trial *trial, struct step *first, struct frame_state state,
                     uint32_t function, enum standard standard)
{
    *trial = (struct trial){.stretch = trial->stretch,
                            .budget = trial->budget,
                            .function = function,
                            .number = (uint16_t)(trial->number + 1)};
    arrive(trial, first, state, false);
    for (; trial->length && !trial->is_refuted; trial->budget -= !!trial->budget) {
        struct step *step = &flow.steps[queue[trial->head]];
        trial->head = (trial->head + 1u) % FLOW_MOST_STEPS;
        trial->length--;
        step->is_queued = false;
        take(trial, step);
        trial->is_refuted |= !trial->budget;
    }
    bool holds = !trial->is_refuted && (standard == UNREFUTED || trial->is_confirmed ||
                                        (standard == CONTAINED && !trial->has_strayed));
    for (struct step *step = flow.steps; step < flow.steps + flow.count; step++) {
        step->is_queued = false;
        if (step->trial == trial->number) {
            step->trial = holds ? trial->number : 0;
            step->function = trial->function;
        }
    }
    trial->budget -= trial->budget < flow.count / 16 + 8 ? trial->budget : flow.count / 16 + 8;
    return holds;
}

/* A jump through a pointer from inside a frame is a switch. */
static bool try_as_case(struct trial *trial, struct step *first)
{
    const struct step *tried = NULL;
    for (const struct step *step = flow.steps; step < flow.steps + flow.count; step++) {
        if (!step->trial || step->instruction.effect != EFFECT_JUMP_POINTER ||
            (step->before.depth <= WORD && !step->before.has_fp) ||
            (tried && memcmp(&tried->before, &step->before, sizeof step->before) == 0))
            continue;
        tried = step;
        if (try_from(trial, first, step->before, step->function, CONTAINED))
            return true;
    }
    return false;
}

/* False only if that is plain to see. */
static bool may_return(struct memory *memory, const struct stretch *stretch, uint64_t callee)
{
    if (!stretch_has_entry(stretch, callee))
        return true;
    uint64_t end = stretch_next_entry(stretch, callee, callee + LONGEST_CALLEE);
    struct code_reader reader = {.memory = memory, .next = callee, .end = end};
    struct instruction instruction;
    unsigned last = EFFECT_NONE;
    bool has_branched = false;
    while (instruction_read(&reader, &instruction)) {
        unsigned effect = instruction.effect;
        /* __stack_chk_fail begins by halting, and longjmp ends on another stack. */
        if ((effect == EFFECT_HALT && !has_branched) ||
            (effect == EFFECT_JUMP_POINTER && last == EFFECT_LOSE_SP))
            return false;
        if (effect == EFFECT_RETURN || effect == EFFECT_JUMP_POINTER ||
            ((effect == EFFECT_JUMP || effect == EFFECT_BRANCH) &&
             instruction_target(&instruction, reader.next) - callee >= end - callee))
            return true;
        has_branched |= effect == EFFECT_BRANCH || effect == EFFECT_JUMP;
        last = effect == EFFECT_PADDING ? last : effect;
    }
    return reader.has_failed || end == callee + LONGEST_CALLEE ||
           (last != EFFECT_CALL && last != EFFECT_JUMP && last != EFFECT_TRAP);
}

static bool read_steps(struct memory *memory, const struct stretch *stretch)
{
    struct code_reader reader = {.memory = memory, .next = flow.start, .end = flow.end};
    struct instruction instruction;
    for (flow.count = 0; instruction_read(&reader, &instruction);) {
        if (flow.count == FLOW_MOST_STEPS)
            return false;
        if (instruction.effect == EFFECT_CALL &&
            !may_return(memory, stretch, instruction_target(&instruction, reader.next)))
            instruction.effect = EFFECT_TRAP;
        flow.steps[flow.count++] =
            (struct step){.offset = (uint32_t)(reader.next - instruction.size - flow.start),
                          .instruction = instruction};
    }
    return !reader.has_failed && reader.next == flow.end;
}

const struct flow *flow_follow(struct memory *memory, const struct stretch *stretch,
                               uint64_t address)
{
    for (flow.start = address;
         flow.start > stretch->start && !stretch_has_entry(stretch, flow.start); flow.start--)
        if (address - flow.start == LONGEST_CODE)
            return NULL;
    flow.end = stretch_next_entry(stretch, address, stretch->end);
    if (!read_steps(memory, stretch))
        return NULL;
    struct trial trial = {.stretch = stretch, .budget = BUDGET};
    if (stretch_has_entry(stretch, flow.start))
        try_from(&trial, flow.steps, on_entry, 0, UNREFUTED);
    bool is_apart = true; /* no way leads here from the instruction before */
    for (struct step *step = flow.steps; step < flow.steps + flow.count && trial.budget; step++) {
        unsigned effect = step->instruction.effect;
        if (effect == EFFECT_PADDING)
            continue;
        if (!step->trial && is_apart && !try_as_case(&trial, step))
            try_from(&trial, step, on_entry, step->offset, CONFIRMED);
        is_apart = effect == EFFECT_JUMP || effect >= EFFECT_JUMP_POINTER;
    }
    return &flow;
}
