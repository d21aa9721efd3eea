#include "agent/snapshot/snapshot.h"

#include "agent/observe/stack.h"
#include "agent/observe/stop_and_walk.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A thread may wake while it is read, or be caught with a frame half built. */
enum {
    ATTEMPTS = 8
};

#define BETWEEN_ATTEMPTS (200 * MICROSECOND)

static bool walk_blocked(struct process *process, struct thread *thread, struct sample *sample)
{
    struct thread_times before, after;
    struct thread_block block;
    if (!thread_times(thread, &before) || !thread_block(thread, &block))
        return false;
    process_walk(process, thread->tid, &block.registers, 0, sample);
    return thread_times(thread, &after) && after.runs == before.runs;
}

static bool walk_once(struct process *process, struct thread *thread,
                      const struct thread_state *state, struct sample *sample, struct error *error)
{
    error_set(error, "it kept moving");
    /* A stop costs a process that is stopped anyway nothing, and shows all of its registers. */
    if (state->state == 'R' || state->state == 'T') {
        struct stop_report report;
        enum stop_outcome outcome =
            stop_and_walk(process, thread, state->cpu, sample, &report, error);
        if (outcome == STOP_DONE)
            return true;
        if (outcome == STOP_LATE) {
            error_set(error, "it or another thread is busy in the kernel, or is not given a CPU");
            stop_release_late(0);
        }
    }
    return walk_blocked(process, thread, sample);
}

/* False if the thread has ended. */
static bool take(struct process *process, struct thread *thread, struct snapshot_thread *taken)
{
    static union sample_buffer buffer;
    struct thread_state state;
    struct error error;
    *taken = (struct snapshot_thread){.tid = thread->tid};
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (!thread_state(thread, &state) || state.state == 'Z' || state.state == 'X')
            return taken->stack != NULL;
        if (walk_once(process, thread, &state, &buffer.sample, &error)) {
            free(taken->stack);
            taken->stack = stack_copy(&buffer.sample);
            taken->state = state;
            if (state.state != 'R' ||
                !(buffer.sample.flags & (SAMPLE_NATIVE_FAILED | SAMPLE_SCRIPT_FAILED)))
                break;
        }
        usleep(BETWEEN_ATTEMPTS / MICROSECOND);
    }
    if (!taken->stack) {
        taken->state = state;
        taken->problem = alloc_string(error.text);
    }
    return true;
}

void snapshot_threads(struct snapshot *snapshot, struct process *process)
{
    struct threads threads = {.pid = process->pid};
    threads_update(&threads);
    snapshot->threads = alloc_zeroed(threads.count + 1, sizeof *snapshot->threads);
    for (size_t i = 0; i < threads.count; i++)
        if (take(process, threads.items[i], &snapshot->threads[snapshot->thread_count]))
            snapshot->thread_count++;
    stop_release_late(SECOND);
    threads_free(&threads);
}

void snapshot_services(struct snapshot *snapshot, struct process *process, const char *service)
{
    struct skynet skynet = {0};
    size_t kept = 0;
    if (skynet_find(&skynet, process))
        snapshot->services = skynet_list(&skynet, service, &snapshot->service_count);
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        struct snapshot_thread thread = snapshot->threads[i];
        const char *name = thread.stack ? program_text(process->program,
                                                       thread.stack->labels.of[WIRE_LABEL_SERVICE])
                                        : NULL;
        if (!service || (name && strcmp(name, service) == 0)) {
            snapshot->threads[kept++] = thread;
        } else {
            free(thread.stack);
            free(thread.problem);
        }
    }
    snapshot->thread_count = kept;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        free(snapshot->threads[i].stack);
        free(snapshot->threads[i].problem);
    }
    for (size_t i = 0; i < snapshot->group_count; i++)
        free(snapshot->groups[i].stack);
    free(snapshot->threads);
    free(snapshot->groups);
    free(snapshot->services);
    *snapshot = (struct snapshot){0};
}
