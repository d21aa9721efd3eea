/* Suspended coroutines are on no thread's stack. So the heap is searched for each VM's main state,
 * and the VM's walker goes through the collector's list of objects from there. */
#include "agent/snapshot/snapshot.h"

#include "agent/observe/memory_scan.h"
#include "agent/observe/stack.h"
#include "agent/runtime/go/goroutines.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/table.h"
#include "preload/walk/walker.h"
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
    struct walk *walk;
    clockid_t cpu_clock;
    bool is_busy; /* a thread was running when we began */
    struct program *program;
    struct table *groups; /* from a stack's text to a struct snapshot_group */
};

struct reading {
    struct table *stacks; /* from a struct sample to its count */
    uint64_t count, reads;
};

static void append_name(struct buffer *text, const char *name)
{
    buffer_append(text, name ? name : "", name ? strlen(name) + 1 : 1);
}

/* By text, since two VMs may have different keys for one function or service. */
static void add_to_group(const struct census *census, const struct sample *stack, uint64_t count)
{
    struct buffer text = {0};
    append_name(&text, stack->labels.of[WIRE_LABEL_SERVICE]
                           ? program_text(census->program, stack->labels.of[WIRE_LABEL_SERVICE])
                           : NULL);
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
    group->count += count;
    free(text.bytes);
}

static void note_coroutine(struct walk *walk, void *context)
{
    static union sample_buffer buffer;
    struct reading *reading = context;
    memset(&buffer.sample, 0, sizeof buffer.sample);
    walk_merge(walk, &buffer.sample);
    buffer.sample.labels.of[WIRE_LABEL_HANDLE] = 0;
    uint32_t number = table_add(reading->stacks, &buffer.sample, stack_size(&buffer.sample), NULL);
    ++*(uint64_t *)table_value(reading->stacks, number);
    reading->count++;
}

static struct reading read_list(struct walk *walk, const struct runtime *runtime, uint64_t state)
{
    struct reading reading = {.stacks = table_new(sizeof(uint64_t))};
    memory_begin(walk->memory, 0, 0);
    runtime->walker->coroutines->each_suspended(walk, runtime, state, note_coroutine, &reading);
    reading.reads = memory_reads(walk->memory);
    memory_end(walk->memory);
    return reading;
}

static void count_machine(struct census *census, const struct runtime *runtime, uint64_t state)
{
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
        agreeing = next.reads == last_reads && next.count == best.count ? agreeing + 1 : 1;
        last_reads = next.reads;
        table_free(next.count > best.count ? best.stacks : next.stacks);
        if (next.count > best.count)
            best = next;
        if (i >= MIN_READINGS && clock_now() > deadline_ns)
            break;
    }
    for (uint32_t i = 0; i < table_count(best.stacks); i++)
        add_to_group(census, table_key(best.stacks, i, NULL),
                     *(uint64_t *)table_value(best.stacks, i));
    table_free(best.stacks);
}

static void search_piece(uint64_t address, const uint8_t *bytes, size_t size, void *context)
{
    struct census *census = context;
    struct walk *walk = census->walk;
    for (unsigned i = 0; i < walk->runtime_count; i++) {
        const struct runtime *runtime = &walk->runtimes[i];
        for (size_t at = 0; runtime->walker->coroutines && at < size; at += sizeof(uint64_t))
            if (runtime->walker->coroutines->is_main_state(walk, runtime, address + at, bytes + at))
                count_machine(census, runtime, address + at);
    }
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
    add_to_group(census, sample, 1);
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

void snapshot_coroutines(struct snapshot *snapshot, struct process *process)
{
    struct census census = {.walk = process_walk_state(process), .program = process->program};
    struct goroutines goroutines = {0};
    bool has_go = goroutines_find(&goroutines, process), has_lua = false;
    for (unsigned i = 0; i < census.walk->runtime_count; i++)
        has_lua |= census.walk->runtimes[i].walker->coroutines != NULL;
    if (!(snapshot->has_coroutines = has_lua || has_go))
        return;
    census.groups = table_new(sizeof(struct snapshot_group));
    census.is_busy =
        clock_getcpuclockid(process->pid, &census.cpu_clock) != 0 || has_running_thread(process);
    uint64_t cpu_ns = clock_read(census.cpu_clock);
    if (has_lua)
        memory_scan(process, search_piece, &census);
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
