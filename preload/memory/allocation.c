#include "preload/memory/allocation.h"

#include "preload/memory/gaps.h"
#include "preload/memory/owner.h"
#include "preload/memory/visit.h"
#include "preload/memory/wrappers.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/signal/subscribers.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <errno.h>

#define GLIMPSE_OVERDUE (100 * MILLISECOND)

enum {
    TYPE_MASK = 0x0f,
    FIRST_TYPE = 4, /* Lua's number for strings; the markers follow its order */
    TYPES = MARKER_THREAD - MARKER_STRING + 1,
    GLIMPSES_A_SECOND = 20, /* of CPU time */
};

bool allocation_is_on(void)
{
    return process_is_profiled() && settings_wrap_allocators(&process.settings);
}

/* Between a script and its allocator the VM's own functions say nothing new. */
static void hide_plumbing(struct walk *walk, uint32_t first)
{
    uint32_t end = walk->script_count ? walk->script->at : 0;
    for (unsigned i = 0; i < walk->runtime_count; i++)
        for (uint32_t at = first;
             at < end && module_contains(&walk->runtimes[i].module, walk->native[at].ip); at++)
            walk->native[at].flags |= NATIVE_DISPATCH;
}

static void add_leaf(struct sample *sample, enum marker marker)
{
    if (sample->depth == SAMPLE_MAX_DEPTH)
        sample->depth--;
    __builtin_memmove(sample->frames + 1, sample->frames, sample->depth++ * sizeof *sample->frames);
    sample->frames[0] = frame_marker(marker);
}

static void take_sample(struct thread *thread, void *context)
{
    struct allocation *allocation = context;
    struct walk *walk = &thread->walk;
    struct sample *sample = thread_allocation(thread);
    struct owner owner;
    walk->is_allocating = true;
    uint32_t first = visit_walk(walk);
    walk->is_allocating = false;
    gaps_stretch(walk->native_count + walk->script_count);
    owner_find(walk, first, allocation, &owner);
    if (owner.is_counted_elsewhere)
        return;
    uint32_t vm = owner.is_known ? vms_notice(walk->memory, &owner.heap, owner.labels) : 0;
    if (owner.is_known && owner.heap.global == walk->global)
        owner.labels.of[WIRE_LABEL_TEXTS] = walk->labels.of[WIRE_LABEL_TEXTS];
    if (owner.labels.of[WIRE_LABEL_SERVICE])
        walk->labels = owner.labels;
    if (allocation->wrapper)
        hide_plumbing(walk, first);
    sampler_describe(thread, sample, SAMPLE_ALLOCATED, clock_now());
    walk_merge(walk, sample);
    size_t type = (allocation->type & TYPE_MASK) - FIRST_TYPE;
    if (!allocation->wrapper)
        add_leaf(sample, MARKER_MALLOC);
    else if (owner.is_known && owner.heap.layout.tells_kind && type < TYPES)
        add_leaf(sample, (enum marker)(MARKER_STRING + type));
    allocation->sampled =
        (struct block){vms_next_serial(), vm, allocation->wrapper ? BLOCK_OF_VM : BLOCK_NATIVE};
    sample->weight = allocation->size;
    sample->count = allocation->interval;
    sample->flags &= (uint16_t)~SAMPLE_IN_SYSCALL;
    sample->block = allocation->sampled.serial;
    sample->global = vm && allocation->wrapper ? owner.heap.global : 0;
}

/* Once the profile is over, each VM gets its own allocator back when it next comes by. */
static void withdraw(struct thread *thread, void *context)
{
    struct walk *walk = &thread->walk;
    struct owner owner;
    owner_find(walk, visit_walk(walk), context, &owner);
    if (owner.is_known)
        vms_release_heap(walk->memory, &owner.heap);
}

struct release {
    struct block block;
    uint64_t data;
};

static bool is_closing(struct walk *walk)
{
    walk_reset(walk);
    walk_native(walk);
    for (unsigned i = 0; i < walk->runtime_count; i++) {
        const struct runtime *runtime = &walk->runtimes[i];
        for (uint32_t at = 0; runtime->facts->closer && at < walk->native_count; at++)
            if (walk->native[at].function == runtime->module.start + runtime->facts->closer)
                return true;
    }
    return false;
}

/* `thread` is NULL if nothing may be read. */
static void report_release(struct thread *thread, void *context)
{
    const struct release *release = context;
    const struct block *block = &release->block;
    struct memory *memory = thread ? thread->walk.memory : NULL;
    struct vm *vm = vms_owner(block);
    if (block->kind == BLOCK_OF_VM)
        vms_report(memory, vm, HEAP_BLOCK_FREED, block->serial);
    else if (block->kind == BLOCK_NATIVE && vm && thread && is_closing(&thread->walk))
        vms_report(NULL, vm, HEAP_BLOCK_FINALIZED, block->serial);
    else if (block->kind == BLOCK_NATIVE)
        vms_report(NULL, NULL, HEAP_BLOCK_FREED, block->serial);
    else if (vm && allocation_is_on())
        vms_report(memory, vm, HEAP_CLOSED, 0);
    if (block->kind == BLOCK_REGISTRY && vm)
        vms_release(memory, vm, release->data);
}

static void release(struct block block, uint64_t data)
{
    struct release release = {block, data};
    int saved_errno = errno;
    if (!block.serial || vms_is_stale(&block) ||
        (block.kind != BLOCK_REGISTRY && !allocation_is_on()))
        return;
    if (!block.vm || !visit(report_release, &release))
        report_release(NULL, &release);
    errno = saved_errno;
}

void allocation_release(void *address, uint64_t data)
{
    struct block block;
    if (blocks_take((uint64_t)address, &block))
        release(block, data);
}

void allocation_begin(struct allocation *allocation, bool has_run_out)
{
    if (!allocation->size)
        allocation_release(allocation->old, allocation->data);
    else
        blocks_take((uint64_t)allocation->old, &allocation->released);
    if (!has_run_out)
        return;
    allocation->interval = gaps_renew(allocation->size);
    if (!allocation_is_on()) {
        if (allocation->wrapper)
            visit(withdraw, allocation);
    } else if (allocation->interval && (allocation->wrapper || !wrappers_are_calling) &&
               !visit(take_sample, allocation) && !current_thread) {
        emit_lost();
    }
}

/* Samples take only half of the rings, so that there is room to tell of their release. */
static void send_sample(const struct allocation *allocation, void *address)
{
    struct sample *sample = current_thread ? thread_allocation(current_thread) : NULL;
    struct region *region = process_region();
    struct block block;
    if (!region || !sample || sample->block != allocation->sampled.serial ||
        emit_is_crowded(region)) {
        emit_lost();
        return;
    }
    bool is_tracked = process.settings.tracks_live && !allocation->is_untracked;
    allocation_release(address, allocation->data);
    if (is_tracked && !(is_tracked = blocks_add((uint64_t)address, allocation->sampled)))
        emit_warning("too many sampled blocks are in use, and further ones are missing from the "
                     "live profile; raise --alloc-interval");
    sample->block = is_tracked ? sample->block : 0;
    if (!sampler_send(sample))
        blocks_take((uint64_t)address, &block);
}

void allocation_end(struct allocation *allocation, void *result)
{
    int saved_errno = errno;
    if (allocation->released.serial && !result)
        blocks_add((uint64_t)allocation->old, allocation->released);
    else
        release(allocation->released, allocation->data);
    if (allocation->sampled.serial && result)
        send_sample(allocation, result);
    errno = saved_errno;
}

static void notice_running(struct walk *walk)
{
    vms_notice_at(walk, walk->global);
}

/* A glimpse runs code that is not kept warm, so a busy process takes one at only some samples. */
static void notice_some(struct walk *walk)
{
    static _Atomic uint64_t turns, last_ns; /* relaxed: they order nothing */
    if (!walk->global)
        return;
    uint64_t stride = process.settings.frequency / GLIMPSES_A_SECOND + 1, now = clock_now();
    if (atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed) % stride &&
        now < atomic_load_explicit(&last_ns, memory_order_relaxed) + GLIMPSE_OVERDUE &&
        !subscribers_want(FEED_HEAPS))
        return;
    atomic_store_explicit(&last_ns, now, memory_order_relaxed);
    notice_running(walk);
}

bool allocation_start(void)
{
    if (settings_wrap_allocators(&process.settings) && !vms_start())
        return false;
    wrappers_follow_settings();
    vms_begin_program();
    process.after_walk = process.settings.heap_sizes || process.settings.lists_coroutines
                             ? notice_running
                             : notice_some;
    return true;
}

void allocation_after_fork(void)
{
    vms_begin_program();
    gaps_after_fork();
}

static void report_all(struct thread *thread, void *unused)
{
    (void)unused;
    vms_report_all(thread->walk.memory);
}

void allocation_exit(void)
{
    if (!allocation_is_on())
        return;
    visit(report_all, NULL);
    vms_report(NULL, NULL, HEAP_PROGRAM_ENDS, 0);
}
