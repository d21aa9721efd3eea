#include "agent/source/offcpu/process_waits.h"

#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "preload/wire/clock.h"

enum {
    /* Polls in a row that fail before we ask why: a process is unreadable for a moment in exec, or
     * while it changes user. */
    PATIENCE = 50,
    /* The CPU time of a running thread shows only at the next tick. */
    STILL_POLLS = 3,
};

static void warn(void *context, const char *text)
{
    const struct process_waits *self = context;
    session_warn(self->shared->session, "%s", text);
}

static void close_thread(struct thread *thread, void *context)
{
    (void)context;
    struct thread_waits *waits = thread->data;
    if (waits->shared)
        thread_waits_close(waits);
}

static void close_program(void *context)
{
    struct process_waits *self = context;
    threads_free(&self->threads);
    goroutine_waits_close(&self->waits, self->shared, self->process);
}

void process_waits_open(struct process_waits *self, struct waits_shared *shared, pid_t pid)
{
    self->shared = shared;
    self->threads = (struct threads){
        .pid = pid, .data_size = sizeof(struct thread_waits), .ended = close_thread};
}

static bool open_process(struct process_waits *self)
{
    struct observer observer = {
        .resolver = self->shared->session->resolver,
        .settings = &self->shared->options->settings,
        .warn = warn,
        .leaving = close_program,
        .context = self,
    };
    struct error error;
    if (!self->process)
        self->process = process_open(self->threads.pid, &observer, &error);
    return self->process != NULL;
}

static void meet_threads(struct process_waits *self)
{
    uint32_t wanted = self->shared->options->tid;
    threads_update(&self->threads);
    for (size_t i = 0; i < self->threads.count; i++) {
        struct thread *thread = self->threads.items[i];
        struct thread_waits *waits = thread->data;
        if (!waits->shared && (!wanted || wanted == (uint32_t)thread->tid))
            thread_waits_open(waits, self->shared, self->process, thread);
    }
}

/* Returns false if there is no point in trying again. */
static bool note_failure(struct process_waits *self)
{
    pid_t pid = self->threads.pid;
    if (self->process ? process_has_ended(self->process) : !proc_live_thread(pid))
        return false;
    /* Time in which no stack can be seen must not be shared among those that were. */
    close_program(self);
    struct error error;
    if (++self->failures == PATIENCE && access_is_refused(pid, &error))
        session_warn(self->shared->session, "time off the CPU is missing: %s", error.text);
    return true;
}

/* One call tells that none of a thousand threads has run, and so that none has begun. */
static bool is_still(struct process_waits *self)
{
    clockid_t clock;
    uint64_t cpu_ns = clock_getcpuclockid(self->threads.pid, &clock) ? 0 : clock_read(clock);
    self->still_polls = cpu_ns && cpu_ns == self->cpu_ns ? self->still_polls + 1 : 0;
    self->cpu_ns = cpu_ns;
    return self->still_polls >= STILL_POLLS;
}

bool process_waits_poll(struct process_waits *self)
{
    if (!open_process(self))
        return note_failure(self);
    bool is_asleep = is_still(self);
    /* First, so that blocks are timed while a new runtime is being examined. */
    if (!self->failures && !is_asleep)
        meet_threads(self);
    if (!process_update(self->process))
        return note_failure(self);
    if (self->failures || !self->threads.count)
        meet_threads(self);
    self->failures = 0;
    bool shows_goroutines =
        !self->shared->options->tid &&
        goroutine_waits_poll(&self->waits, self->shared, self->process, self->cpu_ns);
    self->shared->saw_goroutines |= shows_goroutines;
    for (size_t i = 0; i < self->threads.count; i++) {
        struct thread_waits *waits = self->threads.items[i]->data;
        waits->hides_go = shows_goroutines;
        if (waits->shared)
            thread_waits_poll(waits, is_asleep);
    }
    return true;
}

void process_waits_flush(struct process_waits *self)
{
    for (size_t i = 0; i < self->threads.count; i++) {
        struct thread_waits *waits = self->threads.items[i]->data;
        if (waits->shared)
            thread_waits_flush(waits);
    }
    goroutine_waits_flush(&self->waits, self->shared, self->process);
}

void process_waits_close(void *state)
{
    struct process_waits *self = state;
    close_program(self);
    process_close(self->process);
}
