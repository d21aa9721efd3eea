#include "agent/sink/latency/unfinished.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <stdlib.h>

#define NOTABLE_OUTSIDE (100 * MILLISECOND)

enum {
    MAX_NESTED = 256,
    INSPECTION_GROWTH = 8, /* samples are searched again when a time has grown by one such part */
};

struct watched {
    struct slow_call slow;
    uint64_t began_ns;
    uint64_t inspected_at; /* the duration then */
};

struct thread_calls {
    uint64_t program;     /* its serial */
    struct watched *open; /* outermost first */
    size_t count, capacity;
    uint64_t inside_ns; /* the CPU time of scripts within timed calls */
    struct watched outside;
};

struct unfinished {
    struct table *threads; /* tid -> struct thread_calls */
    struct unfinished_report *report;
    unfinished_inspect *inspect;
    void *context;
};

struct unfinished *unfinished_new(struct unfinished_report *report, unfinished_inspect *inspect,
                                  void *context)
{
    struct unfinished *unfinished = alloc_zeroed(1, sizeof *unfinished);
    *unfinished =
        (struct unfinished){table_new(sizeof(struct thread_calls)), report, inspect, context};
    return unfinished;
}

static void list(struct slow_list *into, const struct slow_call *slow)
{
    struct slow_call *place = slow_place(into, &slow->call);
    if (place)
        *place = *slow;
}

void unfinished_list(struct unfinished_report *report, const struct slow_call *slow)
{
    if (slow->row && slow->call.duration_ns >= UNFINISHED_SHORTEST) {
        report->count++;
        list(&report->open, slow);
    }
}

/* Nothing more will be heard of the thread. */
static void settle(struct unfinished_report *report, struct thread_calls *thread)
{
    for (size_t i = thread->count; i-- > 0;)
        unfinished_list(report, &thread->open[i].slow);
    uint64_t outside_ns = thread->outside.slow.call.duration_ns;
    if (outside_ns >= NOTABLE_OUTSIDE && outside_ns > thread->inside_ns)
        list(&report->outside, &thread->outside.slow);
    free(thread->open);
}

void unfinished_close(struct unfinished *unfinished)
{
    for (uint32_t i = 0; i < table_count(unfinished->threads); i++)
        settle(unfinished->report, table_value(unfinished->threads, i));
    table_free(unfinished->threads);
    free(unfinished);
}

static struct thread_calls *thread_of(struct unfinished *unfinished, const struct program *program,
                                      uint32_t tid)
{
    struct thread_calls *thread =
        table_value(unfinished->threads, table_add(unfinished->threads, &tid, sizeof tid, NULL));
    if (thread->program != program->serial) {
        settle(unfinished->report, thread);
        *thread = (struct thread_calls){.program = program->serial};
    }
    return thread;
}

void unfinished_take_call(struct unfinished *unfinished, struct program *program,
                          const struct call *call, struct timings_row *row)
{
    struct thread_calls *thread = thread_of(unfinished, program, call->tid);
    /* Whatever lay as deep in the stack is over, even if its own record was lost. */
    while (thread->count && thread->open[thread->count - 1].slow.call.sp <= call->sp)
        thread->count--;
    if (call->outcome != CALL_BEGAN || thread->count == MAX_NESTED)
        return;
    thread->open =
        alloc_grow(thread->open, &thread->capacity, thread->count + 1, sizeof *thread->open);
    thread->open[thread->count++] = (struct watched){
        .slow = {.row = row, .call = *call, .pid = (uint32_t)program->identity.pid},
        .began_ns = call->time_ns};
}

void unfinished_take_silence(struct unfinished *unfinished, const struct program *program,
                             const struct call *call)
{
    for (uint32_t i = 0; i < table_count(unfinished->threads); i++) {
        struct thread_calls *thread = table_value(unfinished->threads, i);
        if (thread->program != program->serial)
            continue;
        if (call->outcome == CALL_UNHEARD) {
            settle(unfinished->report, thread);
            *thread = (struct thread_calls){0};
        }
        while (thread->count && thread->open[thread->count - 1].began_ns >= call->time_ns)
            thread->count--;
    }
}

static void extend(struct watched *watched, uint64_t time_ns)
{
    if (time_ns <= watched->slow.call.time_ns)
        return;
    watched->slow.call.time_ns = time_ns;
    watched->slow.call.duration_ns = time_ns - watched->began_ns;
}

/* Now, since a program may be gone by the time of the report. */
static void inspect_if_grown(struct unfinished *unfinished, struct watched *watched,
                             struct program *program)
{
    struct call span = watched->slow.call;
    if (span.duration_ns < UNFINISHED_SHORTEST ||
        span.duration_ns <= watched->inspected_at + watched->inspected_at / INSPECTION_GROWTH)
        return;
    watched->inspected_at = span.duration_ns;
    span.duration_ns = span.time_ns - watched->began_ns;
    unfinished->inspect(&watched->slow, &span, program, unfinished->context);
}

void unfinished_take_sample(struct unfinished *unfinished, struct program *program,
                            const struct sample *sample, uint64_t cpu_ns)
{
    struct thread_calls *thread = thread_of(unfinished, program, sample->tid);
    for (size_t i = 0; i < thread->count; i++) {
        extend(&thread->open[i], sample->time_ns);
        inspect_if_grown(unfinished, &thread->open[i], program);
    }
    if (thread->count) {
        thread->inside_ns += cpu_ns;
        return;
    }
    struct watched *outside = &thread->outside;
    outside->began_ns = outside->began_ns ? outside->began_ns : sample->time_ns;
    outside->slow.pid = (uint32_t)program->identity.pid;
    outside->slow.call.tid = sample->tid;
    outside->slow.call.time_ns = sample->time_ns;
    outside->slow.call.duration_ns += cpu_ns;
    inspect_if_grown(unfinished, outside, program);
}

void unfinished_look(struct unfinished *unfinished)
{
    uint64_t now = clock_now();
    for (uint32_t i = 0; i < table_count(unfinished->threads); i++) {
        struct thread_calls *thread = table_value(unfinished->threads, i);
        struct proc_status status;
        if (!thread->count || !proc_status((pid_t)thread->open->slow.call.tid, &status) ||
            status.process != (pid_t)thread->open->slow.pid || status.state == 'Z')
            continue;
        for (struct watched *open = thread->open; open < thread->open + thread->count; open++) {
            extend(open, now);
            open->slow.is_asleep = status.state == 'S' || status.state == 'D';
        }
    }
}
