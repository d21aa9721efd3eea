/* Suspended coroutines are on no thread's stack. So each VM's walker goes through the collector's
 * list of objects. */
#include "agent/snapshot/snapshot.h"

#include "agent/observe/stack.h"
#include "agent/runtime/go/goroutines.h"
#include "agent/snapshot/machines.h"
#include "agent/snapshot/suspended.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>

/* A running collector may free the object that we are at, which cuts the list short. So a list is
 * read until it has three times led equally far, and the reading with the most coroutines counts.
 */
enum {
    AGREEING = 3,
    MIN_READINGS = 3,
    MAX_READINGS = 30,
    FEWEST_READS = 20, /* even a new VM has more objects */
};

#define REREADING_TIME (250 * MILLISECOND)

struct census {
    struct process *process;
    struct skynet skynet;
    const char *service; /* the one that is wanted; or NULL */
    struct walk *walk;
    clockid_t cpu_clock;
    bool is_busy; /* a thread was running when we began */
    struct program *program;
    struct table *groups; /* from a stack's text to a struct snapshot_group */
};

struct reading {
    struct buffer states;
    uint64_t reads;
};

static void append_name(struct buffer *text, const char *name)
{
    buffer_append(text, name ? name : "", name ? strlen(name) + 1 : 1);
}

/* By text, since two VMs may have different keys for one function or service. */
static void add_to_group(const struct census *census, const struct sample *stack, bool is_idle)
{
    struct buffer text = {0};
    const char *service = program_text(census->program, stack->labels.of[WIRE_LABEL_SERVICE]);
    if (census->service && strcmp(census->service, service ? service : "") != 0)
        return;
    append_name(&text, service);
    for (uint16_t i = 0; i < stack->depth; i++) {
        struct profile_frame inlined[PROGRAM_MAX_INLINED];
        size_t depth = program_resolve(census->program, &stack->frames[i], true, inlined);
        for (size_t j = 0; j < depth; j++) {
            append_name(&text, inlined[j].name);
            append_name(&text, inlined[j].file);
            buffer_append(&text, &inlined[j].line, sizeof inlined[j].line);
        }
    }
    struct snapshot_group *group =
        table_value(census->groups, table_add(census->groups, text.bytes, text.size, NULL));
    group->stack = group->stack ? group->stack : stack_copy(stack);
    group->is_idle = is_idle;
    group->count++;
    free(text.bytes);
}

static void note_state(uint64_t state, void *reading)
{
    buffer_append(&((struct reading *)reading)->states, &state, sizeof state);
}

static struct reading read_list(struct walk *walk, const struct runtime *runtime, uint64_t state)
{
    struct reading reading = {0};
    memory_begin(walk->memory, 0, 0);
    runtime->walker->coroutines->each(walk, runtime, state, note_state, &reading);
    reading.reads = memory_reads(walk->memory);
    memory_end(walk->memory);
    return reading;
}

/* skynet's pool calls a coroutine's first piece of work from one line, and all others from another.
 */
static void forget_pool_line(struct program *program, struct sample *stack)
{
    struct profile_frame named[PROGRAM_MAX_INLINED];
    if (!stack->depth || !stack->labels.of[WIRE_LABEL_SERVICE])
        return;
    struct frame *root = &stack->frames[stack->depth - 1];
    program_resolve(program, root, false, named);
    if (named->file && text_ends_with(named->file, "skynet.lua"))
        root->position = 0;
}

/* A list that has led in a circle has some twice. */
static void count_states(struct census *census, const struct runtime *runtime,
                         const struct buffer *states, bool is_still)
{
    static union sample_buffer buffer;
    struct table *seen = table_new(0);
    for (size_t at = 0; at < states->size; at += sizeof(uint64_t)) {
        uint64_t state = bytes_u64(states->bytes, at);
        bool is_new;
        table_add(seen, &state, sizeof state, &is_new);
        enum coroutine_state found = is_new
                                         ? suspended_read(census->process, &census->skynet, runtime,
                                                          state, is_still, &buffer.sample)
                                         : COROUTINE_GONE;
        buffer.sample.labels.of[WIRE_LABEL_HANDLE] = 0;
        if (found == COROUTINE_WAITING)
            forget_pool_line(census->program, &buffer.sample);
        if (found >= COROUTINE_WAITING)
            add_to_group(census, &buffer.sample, found != COROUTINE_WAITING);
    }
    table_free(seen);
}

static void count_machine(const struct runtime *runtime, uint64_t state, void *context)
{
    struct census *census = context;
    uint64_t cpu_ns = clock_read(census->cpu_clock);
    struct reading best = read_list(census->walk, runtime, state);
    bool was_still = !census->is_busy && clock_read(census->cpu_clock) == cpu_ns;
    unsigned agreeing = was_still ? AGREEING : 1;
    uint64_t deadline_ns = clock_now() + REREADING_TIME, last_reads = best.reads;
    for (unsigned i = 1; agreeing < AGREEING && i < MAX_READINGS; i++) {
        /* A thread that lost its CPU while it linked an object in has left the list headless. */
        if (last_reads < FEWEST_READS) {
            agreeing = 0;
            nanosleep(&(struct timespec){.tv_nsec = REREADING_TIME / MAX_READINGS}, NULL);
        }
        struct reading next = read_list(census->walk, runtime, state);
        bool is_fuller = next.states.size > best.states.size;
        agreeing =
            next.reads == last_reads && next.states.size == best.states.size ? agreeing + 1 : 1;
        last_reads = next.reads;
        free(is_fuller ? best.states.bytes : next.states.bytes);
        if (is_fuller)
            best = next;
        if (i >= MIN_READINGS && clock_now() > deadline_ns)
            break;
    }
    count_states(census, runtime, &best.states, was_still);
    free(best.states.bytes);
}

static int by_count(const void *left, const void *right)
{
    const struct snapshot_group *one = left, *other = right;
    return (one->count < other->count) - (one->count > other->count);
}

static void note_goroutine(struct goroutine *goroutine, void *context)
{
    const struct census *census = context;
    struct sample *sample = goroutine->sample;
    if (goroutine->state != GOROUTINE_PARKED ||
        (goroutine->is_housekeeping && census->walk->settings->frames != FRAMES_ALL))
        return;
    char *reason = alloc_format("[%s]", goroutine->reason);
    struct frame marker = stack_marker(census->program, reason);
    stack_add_leaves(sample, &marker, goroutine->reason[0] ? 1 : 0);
    free(reason);
    add_to_group(census, sample, false);
}

/* The process's CPU clock lags behind such a thread by up to a kernel tick. */
static bool has_running_thread(const struct process *process)
{
    struct threads threads = {.pid = process->pid};
    struct thread_state state;
    bool is_found = false;
    threads_update(&threads);
    for (size_t i = 0; !is_found && i < threads.count; i++)
        is_found = thread_state(threads.items[i], &state) && state.state == 'R';
    threads_free(&threads);
    return is_found;
}

void snapshot_coroutines(struct snapshot *snapshot, struct process *process, const char *service)
{
    struct census census = {.process = process,
                            .service = service,
                            .walk = process_walk_state(process),
                            .program = process->program};
    struct goroutines goroutines = {0};
    bool has_go = goroutines_find(&goroutines, process), has_lua = machines_are_possible(process);
    if (!(snapshot->has_coroutines = has_lua || has_go))
        return;
    census.groups = table_new(sizeof(struct snapshot_group));
    census.is_busy =
        clock_getcpuclockid(process->pid, &census.cpu_clock) != 0 || has_running_thread(process);
    uint64_t cpu_ns = clock_read(census.cpu_clock);
    if (has_lua)
        machines_search(&(struct machine_search){0}, &census.skynet, process, UINT64_MAX,
                        count_machine, &census);
    if (has_go)
        goroutines_each(&goroutines, process, note_goroutine, &census);
    snapshot->is_exact =
        !census.is_busy && !has_running_thread(process) && clock_read(census.cpu_clock) == cpu_ns;

    snapshot->group_count = table_count(census.groups);
    snapshot->groups = alloc_zeroed(snapshot->group_count + 1, sizeof *snapshot->groups);
    for (uint32_t i = 0; i < snapshot->group_count; i++)
        snapshot->groups[i] = *(struct snapshot_group *)table_value(census.groups, i);
    qsort(snapshot->groups, snapshot->group_count, sizeof *snapshot->groups, by_count);
    table_free(census.groups);
}
