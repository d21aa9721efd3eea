/* States are gathered from the registers and the first slots of the module's frames. Much of what
 * lies there is stale, so a state counts only if its jump records are on this stack, or if it has
 * none and is in a call. */
#include "preload/walk/puc/search.h"

enum {
    MAX_STATES = 32,
    SEEN_BITS = 6,
    /* Bounds on a frame that holds a jmp_buf. */
    PROTECT_MIN_SIZE = 200,
    PROTECT_MAX_SIZE = 512,
    LOW_SAVED_SLOTS = CPU_HAS_LINK_REGISTER ? SAVED_COUNT + 1 : 0, /* may lie below the variables */
    PROTECT_SLOTS = 6 + LOW_SAVED_SLOTS,
    EXECUTE_SLOTS = 16 + LOW_SAVED_SLOTS,
    EXECUTE_MAX_SIZE = 8192, /* without optimisation, each opcode has variables of its own */
    MAX_JUMPS = 256,
    MAX_STACK_SIZE = 64 << 20,
    SCAN_WORDS = 64,
    SCAN_SIZE = 64 * 1024,
};

/* Spares most reads: what cannot be a state, and what was just looked at. */
struct sieve {
    uint64_t stack_low, stack_high;
    uint64_t seen[1 << SEEN_BITS];
};

static bool passes(struct sieve *sieve, uint64_t word)
{
    uint64_t *seen = &sieve->seen[word * 0x9e3779b97f4a7c15 >> (64 - SEEN_BITS)];
    if (!memory_is_pointer(word) || *seen == word ||
        (word >= sieve->stack_low && word < sieve->stack_high))
        return false;
    *seen = word;
    return true;
}

struct found {
    uint64_t address, stack, stack_last;
    uint64_t jump; /* the newest that has no anchor yet */
};

struct search {
    const struct puc *vm;
    struct sieve sieve;
    uint64_t top; /* no jump record of this thread lies above */
    unsigned count;
    struct found states[MAX_STATES];
};

static void consider(struct search *search, uint64_t word)
{
    struct puc_state state;
    if (!passes(&search->sieve, word) || search->count == MAX_STATES)
        return;
    for (unsigned i = 0; i < search->count; i++)
        if (search->states[i].address == word)
            return;
    if (puc_state_read(search->vm, word, &state) &&
        (state.error_jump
             ? state.error_jump >= search->sieve.stack_low && state.error_jump < search->top
             : !state.status && state.call != state.base_call))
        search->states[search->count++] =
            (struct found){word, state.stack, state.stack_last, state.error_jump};
}

static void gather(struct search *search, const struct native_frame *frame)
{
    const struct puc *vm = search->vm;
    uint64_t size = native_size(vm->walk, frame), words[EXECUTE_SLOTS];
    unsigned slots = puc_search_executes(vm, frame)                         ? EXECUTE_SLOTS
                     : size >= PROTECT_MIN_SIZE && size <= PROTECT_MAX_SIZE ? PROTECT_SLOTS
                                                                            : 0;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        consider(search, native_saved(vm->walk, frame, i));
    if (slots && memory_read(vm->memory, frame->sp, words, slots * sizeof *words))
        for (unsigned i = 0; i < slots; i++)
            consider(search, words[i]);
}

/* luaV_execute holds its state, and a pointer into that state's stack. */
enum {
    SIGN_STATE = 1,
    SIGN_STACK = 2,
};

static unsigned signs_in(const struct found *state, const uint64_t *words, size_t count)
{
    unsigned signs = 0;
    for (size_t i = 0; i < count; i++)
        signs |= (words[i] == state->address ? SIGN_STATE : 0u) |
                 (words[i] >= state->stack && words[i] <= state->stack_last ? SIGN_STACK : 0u);
    return signs;
}

enum score {
    SCORE_NONE,
    SCORE_STATE,        /* the frame holds the state */
    SCORE_BOTH,         /* and a pointer into its stack */
    SCORE_IN_REGISTERS, /* both, where they are seldom stale */
};

static enum score score(const struct puc *vm, const struct native_frame *frame,
                        const struct found *state)
{
    uint64_t words[SCAN_WORDS], size = native_size(vm->walk, frame);
    native_all_saved(vm->walk, frame, words);
    unsigned in_slots = 0, in_registers = signs_in(state, words, SAVED_COUNT);
    struct native_span saved = native_saved_span(vm->walk, frame);
    size = size <= EXECUTE_MAX_SIZE ? size : 0;
    for (uint64_t at = 0, piece; at < size; at += piece) {
        piece = size - at < sizeof words ? size - at : sizeof words;
        if (!memory_read(vm->memory, frame->sp + at, words, piece))
            continue;
        for (unsigned i = 0; i < piece / sizeof *words; i++)
            if (!native_span_holds(saved, frame->sp + at + i * sizeof *words))
                in_slots |= signs_in(state, &words[i], 1);
    }
    unsigned signs = in_registers | in_slots, both = SIGN_STATE | SIGN_STACK;
    return in_registers == both ? SCORE_IN_REGISTERS
           : signs == both      ? SCORE_BOTH
           : signs & SIGN_STATE ? SCORE_STATE
                                : SCORE_NONE;
}

static struct found *nearest_protected(struct search *search)
{
    struct found *nearest = NULL;
    for (struct found *state = search->states; state < search->states + search->count; state++)
        if (state->jump && (!nearest || state->jump < nearest->jump))
            nearest = state;
    return nearest;
}

/* It is the state of the nearest protected call, unless lua_call has gone on to another. One that
 * is protected further out has left its traces all over the stack, and needs most to show. */
static uint64_t state_executed(struct search *search, const struct native_frame *frame)
{
    if (search->count == 1)
        return search->states[0].address;
    const struct found *nearest = nearest_protected(search), *best = nearest;
    enum score most = nearest ? score(search->vm, frame, nearest) : SCORE_NONE;
    for (const struct found *state = search->states; state < search->states + search->count;
         state++) {
        enum score points = state == nearest ? SCORE_NONE : score(search->vm, frame, state);
        enum score needed = !nearest ? SCORE_STATE : state->jump ? SCORE_IN_REGISTERS : SCORE_BOTH;
        if (points > most && points >= needed)
            most = points, best = state;
    }
    return best ? best->address : 0;
}

/* The state whose jump record is in the frame, or 0. */
static uint64_t state_protected(struct search *search, const struct native_frame *frame)
{
    uint64_t end = frame->sp + native_size(search->vm->walk, frame), address = 0;
    struct found *state;
    for (unsigned i = 0; i < MAX_JUMPS && (state = nearest_protected(search)) && state->jump < end;
         i++) {
        uint64_t jump = state->jump;
        address = jump >= frame->sp ? state->address : address;
        if (!memory_u64(search->vm->memory, jump + PUC_JUMP_PREVIOUS, &state->jump) ||
            state->jump <= jump)
            state->jump = 0;
    }
    return address;
}

void puc_search_anchors(const struct puc *vm, struct puc_anchors *anchors)
{
    struct walk *walk = vm->walk;
    if (!walk->native_count)
        return;
    struct native_frame *end = walk->native + walk->native_count;
    struct search search;
    search.vm = vm, search.count = 0;
    search.sieve = (struct sieve){walk->native[0].sp, end[-1].sp, {0}};
    search.top = end[-1].sp + (walk->flags & SAMPLE_NATIVE_FAILED ? MAX_STACK_SIZE : 0);
    for (const struct native_frame *frame = walk->native; frame < end; frame++)
        if (module_contains(vm->module, frame->ip))
            gather(&search, frame);

    for (struct native_frame *frame = walk->native; frame < end && anchors->count < PUC_MAX_ANCHORS;
         frame++) {
        struct puc_anchor anchor = {.at = (uint16_t)(frame - walk->native)};
        if (puc_search_executes(vm, frame)) {
            anchor.kind = PUC_EXECUTES;
            anchor.state = state_executed(&search, frame);
            frame->role |= PUC_DISPATCHES;
        } else if (search.count && (anchor.state = state_protected(&search, frame))) {
            anchor.kind = PUC_PROTECTS;
            frame->role |= PUC_HOLDS_JUMP;
        }
        if (anchor.kind)
            anchors->items[anchors->count++] = anchor;
    }
}

__attribute__((cold)) bool
puc_search_stack(const struct puc *vm, uint64_t sp,
                 bool (*visit)(uint64_t word, uint64_t place, void *context), void *context)
{
    struct sieve sieve = {sp, sp, {0}};
    uint64_t words[SCAN_WORDS];
    bool was_near = true;
    for (uint64_t at = sp / sizeof words * sizeof words;
         at < sp + SCAN_SIZE && memory_read(vm->memory, at, words, sizeof words);
         at += sizeof words) {
        bool is_near = false;
        for (unsigned i = 0; i < SCAN_WORDS; i++)
            is_near |= module_contains(vm->module, cpu_return_address(words[i]));
        sieve.stack_high = at + sizeof words;
        for (unsigned i = 0; i < SCAN_WORDS && (is_near || was_near); i++) {
            uint64_t place = at + i * sizeof *words;
            if (place >= sp && passes(&sieve, words[i]) && visit(words[i], place, context))
                return true;
        }
        was_near = is_near;
    }
    return false;
}
