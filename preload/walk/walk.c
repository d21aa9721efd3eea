#include "preload/walk/walker.h"
#include ARCH_HEADER(system_call)

#include <string.h>

extern const struct walker *const __start_luasamp_walkers[] __attribute__((weak));
extern const struct walker *const __stop_luasamp_walkers[] __attribute__((weak));

/* A native walk that failed may have done so in the interpreter's compiled code. */
static void fail_inside(struct walk *walk, const struct runtime *runtime)
{
    bool is_inside = walk->flags & SAMPLE_NATIVE_FAILED;
    for (const struct native_frame *at = walk->native; at < walk->native + walk->native_count; at++)
        is_inside |= module_contains(&runtime->module, at->ip);
    if (is_inside && walk->settings->frames != FRAMES_NATIVE)
        walk->flags |= SAMPLE_SCRIPT_FAILED;
}

const struct walker failing_walker = {.name = WALKER_UNKNOWN, .walk = fail_inside};

__attribute__((cold)) const struct walker *walker_for(const struct facts *facts)
{
    if (facts->problem[0])
        return &failing_walker;
    for (const struct walker *const *at = __start_luasamp_walkers; at < __stop_luasamp_walkers;
         at++)
        if (strncmp((*at)->name, facts->walker, sizeof facts->walker) == 0)
            return *at;
    return NULL;
}

static uint32_t max_depth(const struct walk *walk)
{
    uint32_t depth = walk->settings->max_depth;
    return depth < 3 ? 3 : depth > SAMPLE_MAX_DEPTH ? SAMPLE_MAX_DEPTH : depth;
}

void walk_reset(struct walk *walk)
{
    walk->native = walk->frames;
    walk->native_count = walk->native_new = walk->native_end = walk->native_gap = 0;
    walk->script_count = walk->last.kept_frames = 0;
    walk->last.may_join = walk->last.has_joined = false;
    walk->depends.count = walk->depends.known_from = 0;
    walk->depends.stack_from = 0;
    walk->labels = (struct wire_labels){0};
    walk->activity = ACTIVITY_OUTSIDE;
    walk->flags = 0;
    walk->global = walk->state = 0;
    walk->state_runtime = NULL;
    walk->has_ended_work = false;
}

/* The first max_depth frames stay; the rest go round in as many slots. What that overwrites lies
 * in the middle, which a stack so deep loses anyway. */
static struct placed_frame *script_slot(struct walk *walk, uint32_t number)
{
    if (number < walk->settings->max_depth && number < SAMPLE_MAX_DEPTH)
        return &walk->script[number];
    uint32_t half = max_depth(walk);
    return &walk->script[number < 2 * half ? number : half + number % half];
}

void walk_add(struct walk *walk, struct frame frame, uint32_t at)
{
    if (at > walk->native_count)
        at = walk->native_count;
    *script_slot(walk, walk->script_count++) = (struct placed_frame){frame, at, 0};
}

static struct frame frame_in(const struct module *module, uint64_t address, uint64_t function)
{
    if (!module || address - module->base > UINT32_MAX)
        return (struct frame){.kind = FRAME_ADDRESS, .key = address};
    bool has_start = function && address - function < FRAME_NO_START;
    return (struct frame){
        .kind = FRAME_NATIVE,
        .key = module->fingerprint,
        .position = (uint32_t)(address - module->base),
        .past_start = (has_start ? address - function : FRAME_NO_START) & FRAME_NO_START,
    };
}

struct frame frame_of_function(struct memory *memory, uint64_t address)
{
    return frame_in(module_find(memory, address), address, address);
}

/* Collects frames leaf first, keeping both ends of a stack that is too deep. */
struct collector {
    struct frame *frames;
    uint32_t limit, count;
};

static __attribute__((cold, noinline)) uint32_t place_beyond(uint32_t limit, uint32_t number)
{
    uint32_t leaves = limit / 2;
    return leaves + (number - leaves) % (limit - leaves);
}

static inline void collect(struct collector *collector, struct frame frame)
{
    uint32_t number = collector->count++;
    collector->frames[number < collector->limit ? number : place_beyond(collector->limit, number)] =
        frame;
}

static __attribute__((cold, noinline)) void reverse(struct frame *frames, uint32_t count)
{
    for (uint32_t i = 0; i < count / 2; i++) {
        struct frame kept = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = kept;
    }
}

static void finish(struct collector *collector, struct sample *sample)
{
    sample->depth = (uint16_t)collector->count;
    if (collector->count <= collector->limit)
        return;
    uint32_t leaves = collector->limit / 2, roots = collector->limit - leaves;
    uint32_t oldest = (collector->count - leaves) % roots;
    struct frame *ring = collector->frames + leaves;
    reverse(ring, oldest);
    reverse(ring + oldest, roots - oldest);
    reverse(ring, roots);
    ring[0] = frame_marker(MARKER_TRUNCATED);
    sample->depth = (uint16_t)collector->limit;
    sample->flags |= SAMPLE_TRUNCATED;
}

/* A hook that stays around the call that it passes on is no part of the program's stack. One
 * that times a call into a VM has several frames. */
static __attribute__((cold, noinline)) bool is_hook(const struct walk *walk,
                                                    const struct native_frame *frame)
{
    const struct native_frame *last = frame;
    while (last > walk->native && last[-1].module == frame->module)
        last--;
    if (last == walk->native)
        return false;
    bool is_hidden = last == frame;
    for (unsigned i = 0; i < walk->runtime_count; i++)
        is_hidden |= module_contains(&walk->runtimes[i].module, last[-1].ip);
    return is_hidden;
}

static inline void collect_native(struct collector *collector, const struct walk *walk,
                                  uint32_t index)
{
    const struct native_frame *native = &walk->native[index];
    if (!walk_hides(walk, native) &&
        !(native->module && native->module->start == walk->library && is_hook(walk, native)))
        collect(collector, frame_in(native->module, native_address(native), native->function));
    if (index + 1 == walk->native_gap)
        collect(collector, frame_marker(MARKER_TRUNCATED));
}

static void collect_kept(struct collector *collector, const struct last_stack *last)
{
    const struct frame *end = last->frames + SAMPLE_MAX_DEPTH, *at = end - last->kept_frames;
    if (collector->count + last->kept_frames <= collector->limit) {
        memcpy(collector->frames + collector->count, at, last->kept_frames * sizeof *at);
        collector->count += last->kept_frames;
        return;
    }
    while (at < end)
        collect(collector, *at++);
}

/* Puts the frames of several runtimes in one order. Each runtime's are in order already. */
static void sort_script(struct walk *walk, uint32_t first, uint32_t end)
{
    for (uint32_t i = first + 1; i < end; i++) {
        struct placed_frame moved = *script_slot(walk, i);
        uint32_t to = i;
        for (; to > first && script_slot(walk, to - 1)->at > moved.at; to--)
            *script_slot(walk, to) = *script_slot(walk, to - 1);
        *script_slot(walk, to) = moved;
    }
}

void walk_merge(struct walk *walk, struct sample *sample)
{
    uint32_t limit = max_depth(walk);
    struct collector collector = {.frames = sample->frames, .limit = limit};
    uint32_t scripts = walk->settings->frames == FRAMES_NATIVE ? 0 : walk->script_count;
    uint32_t resume = scripts > 2 * limit ? scripts - limit : limit;
    if (walk->runtime_count > 1)
        sort_script(walk, 0, resume == limit ? scripts : limit);
    /* As under a run loop that a module has brought. */
    if (scripts && script_slot(walk, scripts - 1)->at > walk->native_end) {
        walk->native_end = walk->native_count;
        walk->last.kept_frames = 0;
    }
    uint32_t natives = walk->settings->frames == FRAMES_SCRIPT ? 0 : walk->native_end;

    for (uint32_t i = 0, native = 0;; i = i + 1 == limit ? resume : i + 1) {
        struct placed_frame *placed = i < scripts ? script_slot(walk, i) : NULL;
        for (uint32_t end = placed && placed->at < natives ? placed->at : natives; native < end;)
            collect_native(&collector, walk, native++);
        if (!placed)
            break;
        placed->position = collector.count;
        collect(&collector, placed->frame);
    }
    collect_kept(&collector, &walk->last);
    if (natives && walk->flags & SAMPLE_NATIVE_FAILED)
        collect(&collector, frame_marker(MARKER_UNWIND_FAILED));

    sample->labels = walk->labels;
    sample->activity = walk->activity;
    sample->flags = walk->flags | (walk->native_gap ? SAMPLE_TRUNCATED : 0);
    sample->ip = walk->registers.value[CPU_IP];
    sample->sp = walk->registers.value[CPU_SP];
    if (is_after_system_call(walk))
        sample->flags |= SAMPLE_IN_SYSCALL;
    finish(&collector, sample);
}

void walk_frames(struct walk *walk)
{
    for (unsigned i = 0; i < walk->runtime_count; i++)
        walk->runtimes[i].walker->walk(walk, &walk->runtimes[i]);
}
