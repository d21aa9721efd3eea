#include "agent/source/offcpu/goroutine_waits.h"

#include "agent/os/proc.h"
#include "agent/source/kernel/kernel.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    REST_FACTOR = 9 /* so that censuses take at most a tenth of a core */
};

struct counts {
    uint64_t in[SAMPLE_KINDS];
};

struct census {
    struct goroutine_waits *waits;
    struct waits_shared *shared;
    struct process *process;
};

/* False if its thread is running. One in another pid namespace cannot be told, and counts. */
static bool look_at_thread(const struct census *census, const struct goroutine *goroutine,
                           struct thread *thread, long *call)
{
    *thread = (struct thread){census->process->pid, goroutine->thread, NULL, {-1, -1, -1}};
    struct thread_block block;
    struct thread_state state;
    bool is_blocked = thread_block(thread, &block);
    bool is_running = !is_blocked && thread_state(thread, &state);
    for (unsigned i = 0; i < THREAD_FILES; i++)
        if (thread->fds[i] >= 0)
            close(thread->fds[i]);
    *call = is_blocked ? block.call : -1;
    return !is_running;
}

static void count(struct goroutine *goroutine, void *context)
{
    const struct census *census = context;
    const struct options *options = census->shared->options;
    enum sample_kind state = goroutine->state == GOROUTINE_RUNNABLE ? SAMPLE_READY : SAMPLE_BLOCKED;
    bool in_call = goroutine->state == GOROUTINE_IN_SYSTEM_CALL;
    struct thread thread;
    long call = -1;
    if ((goroutine->is_housekeeping && options->settings.frames != FRAMES_ALL) ||
        (state == SAMPLE_READY && !options->mode->shows_state) || (!in_call && !options->user) ||
        (in_call && !look_at_thread(census, goroutine, &thread, &call)))
        return;

    struct program *program = census->process->program;
    struct sample *sample = goroutine->sample;
    sample->ip = sample->sp = 0;
    if (options->settings.thread_names)
        strcpy(sample->thread, "goroutines");
    if (in_call || goroutine->reason[0]) {
        char text[sizeof goroutine->reason + 2];
        snprintf(text, sizeof text, "[%s]", in_call ? "syscall" : goroutine->reason);
        struct frame reason = stack_marker(program, text);
        stack_add_leaves(sample, &reason, 1);
    }
    if (in_call && options->kernel)
        kernel_add_blocked(census->shared->session, program, &thread, call, sample);
    struct table *stacks = census->waits->stacks;
    struct counts *counts =
        table_value(stacks, table_add(stacks, sample, stack_size(sample), NULL));
    counts->in[state]++;
}

void goroutine_waits_flush(struct goroutine_waits *waits, struct waits_shared *shared,
                           struct process *process)
{
    uint64_t now_ns = clock_now();
    for (uint32_t i = 0; waits->stacks && i < table_count(waits->stacks); i++) {
        const struct counts *counts = table_value(waits->stacks, i);
        for (enum sample_kind state = SAMPLE_BLOCKED; state <= SAMPLE_READY; state++)
            waits_credit(shared->session, process->program, table_key(waits->stacks, i, NULL),
                         state,
                         (struct wait_time){counts->in[state] * (now_ns - waits->paid_ns),
                                            {waits->paid_ns, now_ns}},
                         counts->in[state] * waits->polls);
    }
    waits->paid_ns = now_ns;
    waits->polls = 0;
}

bool goroutine_waits_poll(struct goroutine_waits *waits, struct waits_shared *shared,
                          struct process *process, uint64_t cpu_ns)
{
    if (!goroutines_find(&waits->goroutines, process))
        return false;
    if (clock_now() < waits->rests_until_ns)
        return true;
    if (!cpu_ns || cpu_ns != waits->cpu_ns) {
        uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        goroutine_waits_flush(waits, shared, process);
        if (waits->stacks)
            table_free(waits->stacks);
        waits->stacks = table_new(sizeof(struct counts));
        waits->cpu_ns = cpu_ns;
        goroutines_each(&waits->goroutines, process, count,
                        &(struct census){waits, shared, process});
        waits->rests_until_ns =
            clock_now() + REST_FACTOR * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns);
    }
    waits->polls++;
    shared->sightings += table_count(waits->stacks);
    return true;
}

void goroutine_waits_close(struct goroutine_waits *waits, struct waits_shared *shared,
                           struct process *process)
{
    goroutine_waits_flush(waits, shared, process);
    if (waits->stacks)
        table_free(waits->stacks);
    *waits = (struct goroutine_waits){0};
}
