#include "preload/signal/sampler.h"

#include "preload/arch/self.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/runtimes.h"
#include "preload/signal/signals.h"
#include "preload/signal/subscribers.h"

#include <sched.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

bool sampler_can_guard(void)
{
    return !(signals_mask(SIG_BLOCK, 0) & SIGNALS_FAULTS) && signals_guard_is_ours();
}

struct walk *sampler_prepare(struct thread *thread, bool guarded)
{
    struct walk *walk = &thread->walk;
    if (subscribers_catch_up())
        emit_forget_names();
    reader_begin(&thread->memory, guarded);
    walk->memory = &thread->memory;
    walk->settings = &process.settings;
    walk->audience = guarded ? process_audience() : 0;
    walk->runtimes = thread->runtimes;
    walk->runtime_count = runtimes_list(&thread->memory, thread->runtimes);
    walk->library = (uint64_t)__ehdr_start;
    walk->thread_pointer = cpu_thread_pointer();
    walk->native = walk->frames;
    return walk;
}

void sampler_describe(struct thread *thread, struct sample *sample, enum sample_kind kind,
                      uint64_t time_ns)
{
    *sample = (struct sample){
        .record.type = RECORD_SAMPLE,
        .kind = (uint8_t)kind,
        .time_ns = time_ns,
        .count = 1,
        .tid = (uint32_t)atomic_load_explicit(&thread->tid, memory_order_relaxed),
        .cpu = (uint32_t)sched_getcpu(),
        .entry = thread->entries.program == process.program ? thread->entries.open : 0,
    };
    /* The main thread's name is the process's, which may change. */
    if (process.settings.thread_names || sample->tid == (uint32_t)process.pid ||
        subscribers_may_want(FEED_SAMPLES))
        thread_name_copy(&thread->name, sample->tid, sample->thread);
}

static struct record *record_of(struct sample *sample)
{
    sample->record.size = record_size(sizeof *sample + sample->depth * sizeof *sample->frames);
    return &sample->record;
}

void sampler_send_to_subscribers(struct sample *sample)
{
    emit_to_subscribers(record_of(sample));
}

bool sampler_send(struct sample *sample)
{
    record_of(sample);
    return emit_sample(sample, NULL);
}

void sampler_send_changes(struct thread *thread, struct sample *sample)
{
    record_of(sample);
    thread->sequel.common_size = thread->walk.last.common_frames * (uint32_t)sizeof *sample->frames;
    emit_sample(sample, &thread->sequel);
}

void sampler_call(struct thread *thread, void (*function)(void *argument), void *argument)
{
    if ((uint64_t)__builtin_frame_address(0) - (uint64_t)thread_stack(thread) < THREAD_STACK_SIZE)
        function(argument);
    else
        cpu_call_on_stack(argument, function, thread);
}
