/* Goes up the native stack. Each C frame of the interpreter runs a stretch of its state's frames,
 * down to a link that says it was called from C. The rest of that state waits for its previous C
 * frame, since the C frames of other states may come between. It can stop at a frame of a
 * stretch, if the rest is as in the last sample. */
#include "preload/walk/luajit/running.h"

#include "preload/walk/hash.h"
#include "preload/walk/luajit/cframe.h"
#include "preload/walk/luajit/jit.h"
#include "preload/walk/luajit/name.h"
#include "preload/walk/luajit/pattern.h"
#include "preload/walk/luajit/top.h"
#include "preload/walk/luajit/trace.h"
#include "preload/walk/names.h"

enum {
    MAX_WAITING = 32,
    SEARCH_BUDGET = 256, /* C frames found without the native walk */
};

#define BASE_UNKNOWN 0 /* its newer C frames had no Lua frames */
#define BASE_LOST 1

struct waiting {
    uint64_t cframe; /* with its flags */
    uint64_t base;
};

struct pass {
    struct luajit vm;
    uint32_t budget;
    bool has_top;  /* the innermost Lua frames are done */
    uint64_t last; /* the last C frame that was visited */
    unsigned waiting_count;
    struct waiting waiting[MAX_WAITING];
};

static uint64_t bare(uint64_t cframe)
{
    return cframe & ~(uint64_t)LUAJIT_CFRAME_BITS;
}

static void mark_lost(struct pass *pass, uint32_t at)
{
    pass->vm.walk->flags |= SAMPLE_SCRIPT_FAILED;
    walk_add(pass->vm.walk, frame_marker(MARKER_UNWIND_FAILED), at);
}

static void put_waiting(struct pass *pass, uint64_t cframe, uint64_t base, uint32_t at)
{
    if (bare(cframe) <= pass->last)
        return;
    if (pass->waiting_count < MAX_WAITING)
        pass->waiting[pass->waiting_count++] = (struct waiting){cframe, base};
    else
        mark_lost(pass, at);
}

static bool take_waiting(struct pass *pass, uint64_t cframe, struct waiting *found)
{
    for (unsigned i = 0; i < pass->waiting_count; i++) {
        if (bare(pass->waiting[i].cframe) == cframe) {
            *found = pass->waiting[i];
            pass->waiting[i] = pass->waiting[--pass->waiting_count];
            return true;
        }
    }
    return false;
}

static uint64_t first_waiting(const struct pass *pass)
{
    uint64_t first = UINT64_MAX;
    for (unsigned i = 0; i < pass->waiting_count; i++)
        if (bare(pass->waiting[i].cframe) < first)
            first = bare(pass->waiting[i].cframe);
    return first;
}

/* The native frame that the interpreter at `at` has called or jumped to, or NULL. */
static struct native_frame *callee_of(struct walk *walk, uint32_t at)
{
    return at && at < walk->native_count && at != walk->native_gap ? &walk->native[at - 1] : NULL;
}

static enum activity activity_in_trace(const struct luajit *vm, uint32_t at)
{
    const struct walk *walk = vm->walk;
    bool calls_out = at > 1 && at < walk->native_count && !walk->native[at - 1].module &&
                     !module_contains(&vm->runtime->module, walk->native[at - 2].ip);
    return calls_out || (at && at == walk->native_gap) ? ACTIVITY_C : ACTIVITY_COMPILED;
}

static void set_activity(struct pass *pass, const struct luajit_activation *activation,
                         bool in_trace, bool in_c)
{
    struct walk *walk = pass->vm.walk;
    if (walk->activity != ACTIVITY_OUTSIDE)
        return;
    if (activation->mode == LUAJIT_IN_COLLECTOR) {
        walk->activity = ACTIVITY_GC;
        walk_add(walk, frame_marker(MARKER_GC), activation->at);
    } else if (activation->mode <= LUAJIT_IN_EXIT) {
        walk->activity = ACTIVITY_JIT_COMPILER;
        walk_add(walk, frame_marker(MARKER_JIT_COMPILER), activation->at);
    } else if (in_trace) {
        walk->activity = (uint8_t)activity_in_trace(&pass->vm, activation->at);
    } else {
        walk->activity = in_c ? ACTIVITY_C : ACTIVITY_INTERPRETED;
    }
}

static void check_markers(const struct luajit *vm, uint64_t global)
{
    if (!luajit_has_markers(vm, global))
        names_warn(vm->walk,
                   vm->facts->markers
                       ? "--jit-exact has no effect on a LuaJIT VM unless it opens its `package` "
                         "library while it is profiled: start the program with `luasamp record`"
                       : "--jit-exact has no effect: this LuaJIT exports no luaJIT_profile_start");
}

static enum luajit_move find_top(struct pass *pass, struct luajit_activation *activation,
                                 struct luajit_cursor *cursor, struct luajit_overlay *overlay)
{
    const struct luajit *vm = &pass->vm;
    uint64_t global = activation->state.global;
    struct luajit_running running;
    if (!luajit_read_mode(vm, global, &activation->mode) ||
        !luajit_read_running(vm, global, &running))
        return LUAJIT_LOST;
    bool in_trace = running.state == activation->cframe.state && running.trace_base;
    enum luajit_move move =
        in_trace ? luajit_top_compiled(vm, activation, running.trace_base, cursor, overlay)
                 : luajit_top_interpreted(vm, activation, cursor);
    if (pass->has_top)
        return move;
    pass->has_top = true;
    luajit_cframe_remember(vm, global);
    if (!vm->walk->global) {
        vm->walk->global = global;
        vm->walk->state = activation->cframe.state;
        vm->walk->state_runtime = vm->runtime;
    }
    if (in_trace && vm->walk->settings->jit_exact)
        check_markers(vm, global);
    bool in_c = move == LUAJIT_MOVED && cursor->has_function && !luajit_is_lua(&cursor->function) &&
                !luajit_in_interpreter(vm, vm->walk->native[0].ip);
    bool is_innermost = vm->walk->activity == ACTIVITY_OUTSIDE;
    set_activity(pass, activation, in_trace, in_c);
    if (is_innermost && move == LUAJIT_MOVED && vm->walk->activity == ACTIVITY_C)
        luajit_add_pattern(vm, activation, cursor);
    if (vm->walk->settings->watches_jit && move == LUAJIT_MOVED)
        luajit_jit_look(&pass->vm, cursor);
    return move;
}

static enum luajit_move resume_waiting(const struct luajit *vm,
                                       const struct luajit_activation *activation, uint64_t base,
                                       struct luajit_cursor *cursor)
{
    if (!luajit_cursor_load(vm, cursor, base, 0))
        return LUAJIT_LOST;
    /* A Lua function has called out to a hook, a finalizer or an error handler. */
    if (cursor->has_function && luajit_holds_pc(&cursor->function, activation->cframe.pc))
        cursor->pc = activation->cframe.pc;
    return LUAJIT_MOVED;
}

static enum luajit_move add_frames(struct pass *pass, struct luajit_cursor *cursor, uint32_t at)
{
    struct luajit *vm = &pass->vm;
    struct native_frame *callee = callee_of(vm->walk, at);
    if (callee && cursor->has_function && !luajit_is_lua(&cursor->function) && callee->function &&
        callee->function == luajit_native_code(vm, &cursor->function))
        callee->flags |= NATIVE_REPLACED;
    return luajit_add_frames(vm, cursor, at, &pass->budget);
}

static void visit(struct pass *pass, uint64_t cframe, uint32_t at)
{
    const struct luajit *vm = &pass->vm;
    struct luajit_activation activation = {.at = at};
    struct waiting place = {.base = BASE_UNKNOWN};
    bool is_waiting = take_waiting(pass, cframe, &place);
    pass->last = cframe;
    /* A state's newest frame is known from registers. */
    if (place.base == BASE_UNKNOWN)
        depend_on_unknown(&vm->walk->depends);
    if (!luajit_read_cframe(vm, cframe, &activation.cframe) ||
        !luajit_read_state(vm, activation.cframe.state, &activation.state))
        return;
    if (!is_waiting)
        place.cframe = activation.state.cframe;
    if (bare(place.cframe) != cframe) /* it is not linked in yet, or no longer */
        return;
    if (activation.cframe.results < 0 || place.base == BASE_LOST) {
        put_waiting(pass, activation.cframe.previous, place.base, at);
        return;
    }

    struct luajit_cursor cursor;
    struct luajit_overlay overlay;
    luajit_cursor_open(vm, &cursor, &activation.state);
    enum luajit_move move = place.base == BASE_UNKNOWN
                                ? find_top(pass, &activation, &cursor, &overlay)
                                : resume_waiting(vm, &activation, place.base, &cursor);
    if (vm->walk->settings->frames == FRAMES_NATIVE)
        return;
    pass->vm.token =
        pass->waiting_count
            ? 0
            : hash_word(hash_join(hash_join(0, place.cframe), activation.cframe.previous),
                        cursor.bottom);
    if (move == LUAJIT_MOVED)
        move = add_frames(pass, &cursor, at);
    if (vm->walk->last.has_joined)
        return;
    /* A state's oldest C frame has all that is left. */
    if (!bare(activation.cframe.previous) && cursor.base != cursor.bottom)
        move = LUAJIT_LOST;
    if (move == LUAJIT_LOST)
        mark_lost(pass, at);
    if (place.cframe & LUAJIT_RESUMED)
        walk_add(vm->walk, frame_marker(MARKER_COROUTINE), at);
    put_waiting(pass, activation.cframe.previous, move == LUAJIT_LOST ? BASE_LOST : cursor.base,
                at);
}

/* For C frames whose native frames were dropped or never reached. */
static void visit_unplaced(struct pass *pass, uint64_t cframe, uint32_t at)
{
    pass->vm.walk->flags |= SAMPLE_APPROXIMATE;
    visit(pass, cframe, at);
}

static bool enters_collector(const struct luajit *vm, uint32_t at)
{
    uint64_t start = at < vm->walk->native_count ? vm->walk->native[at].function : 0;
    uint64_t offset = start - vm->runtime->module.base;
    return start && offset &&
           (offset == vm->facts->collector_step || offset == vm->facts->collector_cycle);
}

static void visit_native(struct pass *pass, uint32_t at)
{
    const struct luajit *vm = &pass->vm;
    struct walk *walk = vm->walk;
    struct native_frame *frame = &walk->native[at];
    if (enters_collector(vm, at)) {
        frame->flags |= NATIVE_REPLACED;
        /* In a build that has inlined one entry, what stands for it is also called by the other. */
        if (!enters_collector(vm, at + 1))
            walk_add(walk, frame_marker(MARKER_GC), at);
        if (walk->activity == ACTIVITY_OUTSIDE)
            walk->activity = ACTIVITY_GC;
    }
    if (frame->function != vm->interpreter)
        return;
    frame->flags |= NATIVE_DISPATCH;
    if (luajit_zone_of(vm, frame) != LUAJIT_ZONE_NONE)
        return;
    struct native_frame *callee = callee_of(walk, at);
    if (callee && !callee->module)
        callee->flags |= NATIVE_DISPATCH;
    for (uint64_t first; pass->budget && (first = first_waiting(pass)) < frame->sp; pass->budget--)
        visit_unplaced(pass, first, at);
    visit(pass, frame->sp, at);
}

static void visit_beyond(struct pass *pass)
{
    struct walk *walk = pass->vm.walk;
    const struct native_frame *end = &walk->native[walk->native_count - 1];
    for (unsigned i = 0; i < SEARCH_BUDGET; i++) {
        uint64_t sp = pass->last >= end->sp ? pass->last + pass->vm.facts->cframe.size : end->sp;
        uint64_t found = luajit_cframe_search(&pass->vm, end, sp), first = first_waiting(pass);
        if (!found && first == UINT64_MAX)
            return;
        visit_unplaced(pass, found && found < first ? found : first, walk->native_count);
    }
    mark_lost(pass, walk->native_count);
}

void luajit_walk(struct walk *walk, const struct runtime *runtime)
{
    struct pass pass;
    pass.vm = luajit_open(walk, runtime);
    pass.budget = WALK_SCRIPT_BUDGET;
    pass.has_top = false;
    pass.last = pass.waiting_count = 0;
    if (pass.vm.is_narrow) /* its objects are widened as they are read */
        walk->last.may_join = false;
    for (uint32_t at = 0; at < walk->native_end; at++)
        if (module_contains(&runtime->module, walk->native[at].function))
            visit_native(&pass, at);
    /* A fiber may borrow a state on which another sleeps, and whose C frames are on that stack. */
    bool is_unfinished = pass.waiting_count && !pass.vm.facts->has_fibers;
    if (walk->native_count && (walk->flags & SAMPLE_NATIVE_FAILED || is_unfinished))
        visit_beyond(&pass);
}
