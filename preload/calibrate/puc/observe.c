/* Learning the interpreter's native frames, by looking at the stack from callbacks that Lua reaches
 * in every way that it has. A compiler may have cloned or inlined any of the functions between. */
#include "preload/calibrate/puc/scratch.h"

enum {
    MIN_COLLECTOR_FRAMES = 3, /* with fewer, the outermost could be a helper that others use */
};

static const char calls[] =
    "local look, look_quietly = ...\n"
    "local function nested() look() end\n"
    "local function tail() return look() end\n"
    "look() nested() tail()\n"
    "for _ in look do end\n"
    "for _ in nested do end\n"
    "if setmetatable then\n"
    "  for i = 1, 2 do\n"
    "    local f = i == 1 and look or nested\n"
    "    local object = setmetatable({}, {__index = f, __newindex = f, __call = f, __add = f})\n"
    "    object.x, object[1] = object.y, object + object[2 and object]\n"
    "    object()\n"
    "  end\n"
    "end\n";

static const char protected_calls[] =
    "local look, look_quietly = ...\n"
    "local function nested() look() end\n"
    "pcall(look) pcall(nested) xpcall(nested, look)\n"
    "xpcall(error, look_quietly)\n"
    "local function body()\n"
    "  look() pcall(nested) coroutine.yield() look()\n"
    "  if _VERSION ~= 'Lua 5.1' then pcall(function() coroutine.yield() look() end) end\n"
    "  pcall(error) look()\n"
    "end\n"
    "local thread = coroutine.create(body)\n"
    "while coroutine.resume(thread) do end\n"
    "coroutine.wrap(body)()\n"
    "pcall(function() coroutine.wrap(look)() end)\n"
    "setmetatable({}, {__gc = look_quietly})\n"
    "collectgarbage()\n";

/* Every mode of the collector, with growth enough for a major collection. */
static const char collections[] = "local arm = ...\n"
                                  "local function churn()\n"
                                  "  local kept\n"
                                  "  for i = 1, 40 do\n"
                                  "    arm()\n"
                                  "    for j = 1, 24 do local _ = {} kept = {kept} end\n"
                                  "  end\n"
                                  "end\n"
                                  "churn()\n"
                                  "if _VERSION >= 'Lua 5.4' then\n"
                                  "  collectgarbage('generational') churn()\n"
                                  "  collectgarbage('incremental')\n"
                                  "end\n";

static struct walk *backtrace; /* the latest */

static void give_role(uint64_t function, enum puc_role role)
{
    puc_facts_give_role(scratch.facts, scratch_offset(function), role);
}

static struct puc_places places_of(const struct native_frame *frame, uint64_t state)
{
    struct puc_places places = {0};
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (native_saved(backtrace, frame, i) == state)
            places.registers |= (saved_set)(1 << i);
    const uint64_t *slots = (const uint64_t *)frame->sp;
    struct native_span saved = native_saved_span(backtrace, frame);
    for (unsigned i = 0; i < PUC_PLACE_SLOTS && (uint64_t)&slots[i] < frame[1].sp; i++)
        if (slots[i] == state && !native_span_holds(saved, (uint64_t)&slots[i]))
            places.slots |= 1u << i;
    return places;
}

static void narrow(struct puc_places *places, struct puc_places seen)
{
    places->registers &= seen.registers;
    places->slots &= seen.slots;
}

static unsigned site_number(const struct native_frame *frame)
{
    return offsets_get(&scratch.facts->site_numbers, scratch_offset(frame->ip));
}

static bool calls_c(const struct native_frame *frame)
{
    unsigned number = site_number(frame);
    return number && scratch.facts->sites[number - 1].kind == PUC_CALLS_C;
}

static void note_site(const struct native_frame *frame, enum puc_anchor_kind kind, uint64_t state)
{
    struct puc_facts *facts = scratch.facts;
    unsigned number = site_number(frame);
    if (number) {
        narrow(&facts->sites[number - 1].places, places_of(frame, state));
    } else if (facts->site_count < PUC_MAX_SITES && scratch_offset(frame->ip)) {
        uint64_t record = native_saved(backtrace, frame, SAVED_FP) - frame->sp;
        facts->sites[facts->site_count++] =
            (struct puc_site){(uint16_t)kind, (uint16_t)record, places_of(frame, state)};
        offsets_set(&facts->site_numbers, scratch_offset(frame->ip), (uint8_t)facts->site_count);
    }
}

/* The frames from the interpreter's newest to its oldest. Each has a caller in the walk. */
struct span {
    const struct native_frame *first, *end;
};

static struct span interpreter_frames(void)
{
    const struct walk *walk = backtrace = calibrate_backtrace(scratch.candidate);
    struct span span = {walk->native,
                        walk->native + (walk->native_count ? walk->native_count - 1 : 0)};
    while (span.first < span.end && !scratch_offset(span.first->ip))
        span.first++;
    const struct native_frame *frame = span.first;
    while (frame < span.end && scratch_offset(frame->ip))
        frame++;
    span.end = frame;
    return span;
}

/* It is by far the largest function on the way from a pcall to a C function. */
static void find_execute(struct span span)
{
    uint64_t largest = 0;
    for (const struct native_frame *frame = span.first; frame < span.end; frame++) {
        struct module_function function;
        if (module_function_at(scratch.vm.memory, scratch.vm.module, frame->ip - 1, &function) &&
            function.end - function.start > largest) {
            largest = function.end - function.start;
            scratch.facts->execute = scratch_offset(frame->function);
            scratch.facts->execute_size = (uint32_t)largest;
            scratch.facts->execute_frame_size = (uint32_t)(frame[1].sp - frame->sp);
        }
    }
    scratch.facts->execute_places = (struct puc_places){UINT32_MAX, (saved_set)-1};
}

/* Notes the frames that hold the state's jump records, and returns the oldest. */
static const struct native_frame *note_protection(struct span span, uint64_t address)
{
    struct puc_state state;
    const struct native_frame *oldest = NULL;
    uint64_t jump = puc_state_read(&scratch.vm, address, &state) ? state.error_jump : 0;
    for (const struct native_frame *frame = span.first; frame < span.end; frame++) {
        if (jump < frame->sp || jump >= frame[1].sp)
            continue;
        note_site(frame, PUC_PROTECTS, address);
        oldest = frame;
        if (!memory_u64(scratch.vm.memory, jump + PUC_JUMP_PREVIOUS, &jump))
            break;
    }
    return oldest;
}

static struct span observe(scratch_state *running)
{
    uint64_t state = (uint64_t)running;
    struct span span = interpreter_frames();
    if (span.first == span.end)
        return span;
    if (!scratch.facts->execute)
        find_execute(span);
    note_site(span.first, PUC_CALLS_C, state);
    const struct native_frame *oldest = note_protection(span, state);
    if (running != scratch.state && oldest) {
        give_role(oldest[1].function, PUC_RESUMES);
        note_protection(span, (uint64_t)scratch.state);
    }
    for (const struct native_frame *frame = span.first; oldest && frame < span.end; frame++)
        if (scratch_offset(frame->function) == scratch.facts->execute)
            narrow(&scratch.facts->execute_places,
                   places_of(frame, frame < oldest ? state : (uint64_t)scratch.state));
    return span;
}

static int look_quietly(scratch_state *state)
{
    observe(state);
    return 0;
}

/* All between here and the start is plumbing, but for the library's own functions. */
static int look(scratch_state *state)
{
    struct span span = observe(state);
    for (const struct native_frame *frame = span.first; frame < span.end; frame++)
        if (!calls_c(frame + 1))
            give_role(frame->function, PUC_DISPATCHES);
    return 0;
}

/* In the loop that makes garbage, nothing but the collector frees. */
static void note_collector(void)
{
    scratch.on_free = NULL;
    struct span span = interpreter_frames();
    const struct native_frame *frame = span.first;
    while (frame < span.end && scratch_offset(frame->function) != scratch.facts->execute &&
           !site_number(frame))
        frame++;
    if (frame < span.end && !site_number(frame) && frame - span.first >= MIN_COLLECTOR_FRAMES)
        give_role(frame[-1].function, PUC_COLLECTS);
}

static int arm(scratch_state *state)
{
    (void)state;
    scratch.on_free = note_collector;
    return 0;
}

bool observe_native_frames(void)
{
    static const struct {
        const char *name;
        enum puc_role role;
    } exported[] = {
        {"lua_call", PUC_DISPATCHES},   {"lua_callk", PUC_DISPATCHES},
        {"lua_pcall", PUC_DISPATCHES},  {"lua_pcallk", PUC_DISPATCHES},
        {"lua_resume", PUC_DISPATCHES}, {"lua_resume", PUC_RESUMES},
        {"lua_gc", PUC_COLLECTS},
    };
    for (size_t i = 0; i < sizeof exported / sizeof *exported; i++)
        give_role((uint64_t)scratch_symbol(exported[i].name), exported[i].role);
    scratch_function *lookers[] = {look, look_quietly, NULL};
    scratch_run(calls, lookers);
    /* These fail where the host has left libraries out, which then are not in its stacks either. */
    scratch_run(protected_calls, lookers);
    scratch_run(collections, (scratch_function *[]){arm, NULL});
    scratch.on_free = NULL;
    return scratch.facts->execute;
}
