/* At each tick, a thread that is running and has earned a sample is stopped and walked. The sample
 * carries the CPU time that the thread has used since its last one. */
#include "agent/source/ptrace/ptrace_source.h"

#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/source/ptrace/ptrace_thread.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <unistd.h>

#define SEARCH_INTERVAL (50 * MILLISECOND)
/* Of CPU time. A process is unreadable for a moment in exec, or while it changes user. */
#define UNREADABLE_PATIENCE (50 * MILLISECOND)

struct target {
    struct process *process;
    struct threads threads;
    clockid_t cpu_clock;
    uint64_t cpu_ns;  /* by that clock, when the threads were last looked at */
    uint64_t read_ns; /* by the same, when its memory could last be read */
    bool is_busy;     /* some thread was running then */
    struct target *next;
};

struct ptrace_source {
    struct wakeup wakeup;
    struct sampler sampler;
    struct target *targets;
    bool follows;           /* and finds children */
    struct table *children; /* those that have been given to session_follow */
    uint64_t tick_due_ns, search_due_ns;
};

static bool has_target(const struct ptrace_source *self, pid_t pid)
{
    for (const struct target *target = self->targets; target; target = target->next)
        if (target->process->pid == pid)
            return true;
    return false;
}

static void list_threads(struct ptrace_source *self, struct target *target, bool are_new)
{
    threads_update(&target->threads);
    for (size_t i = 0; i < target->threads.count; i++)
        sampler_meet(&self->sampler, target->threads.items[i], are_new);
}

static void add_target(struct ptrace_source *self, pid_t pid, bool is_new)
{
    struct session *session = self->sampler.session;
    struct observer observer = session_observer(session);
    struct error error;
    if (has_target(self, pid))
        return;
    struct process *process = process_open(pid, &observer, &error);
    if (!process) {
        if (proc_live_thread(pid))
            session_warn(session, "%s", error.text);
        return;
    }
    struct target *target = alloc_zeroed(1, sizeof *target);
    *target = (struct target){
        .process = process,
        .threads = {.pid = pid,
                    .data_size = sizeof(struct account),
                    .ended = sampler_part,
                    .context = &self->sampler},
        .is_busy = true,
        .next = self->targets,
    };
    clock_getcpuclockid(pid, &target->cpu_clock);
    if (session->options.mode->counts & MODE_COUNTS_CPU) {
        process_update(process);
        list_threads(self, target, is_new);
    }
    self->targets = target;
}

static void free_target(struct target *target)
{
    threads_free(&target->threads);
    process_close(target->process);
    free(target);
}

static void follow(void *state, pid_t pid)
{
    struct ptrace_source *self = state;
    if (self->follows)
        add_target(self, pid, false);
}

static void find_children(struct ptrace_source *self, pid_t parent, bool are_new)
{
    struct session *session = self->sampler.session;
    const struct options *options = &session->options;
    struct pid_list children = {0};
    proc_children(parent, &children);
    for (size_t i = 0; i < children.count; i++) {
        pid_t child = children.ids[i];
        if (has_target(self, child) || proc_same_executable(child, getpid()) ||
            (options->pid && !options->all_children && !proc_same_executable(child, parent)))
            continue;
        uint64_t identity[] = {(uint64_t)child, proc_stat(child, STAT_START_TIME)};
        bool is_first;
        table_add(self->children, identity, sizeof identity, &is_first);
        if (!is_first)
            continue;
        add_target(self, child, are_new);
        if (!has_target(self, child))
            continue;
        session_follow(session, child);
        find_children(self, child, are_new);
    }
    free(children.ids);
}

static void sample_target(struct ptrace_source *self, struct target *target)
{
    if (!(self->sampler.session->options.mode->counts & MODE_COUNTS_CPU))
        return;
    /* One call tells that none of a thousand threads has run. */
    uint64_t cpu_ns = clock_read(target->cpu_clock);
    if (cpu_ns && cpu_ns == target->cpu_ns && !target->is_busy)
        return;
    target->cpu_ns = cpu_ns;
    target->is_busy = false;
    if (!process_update(target->process)) {
        struct error error;
        if (cpu_ns > target->read_ns + UNREADABLE_PATIENCE &&
            access_is_refused(target->process->pid, &error))
            session_warn(self->sampler.session, "%s", error.text);
        return;
    }
    target->read_ns = cpu_ns;
    list_threads(self, target, true);
    for (size_t i = 0; i < target->threads.count; i++)
        target->is_busy |= sampler_visit(&self->sampler, target->process, target->threads.items[i]);
}

static void poll_targets(void *state)
{
    struct ptrace_source *self = state;
    uint64_t now = clock_now();
    bool is_settled = stop_release_late(0);
    if (now >= self->tick_due_ns) {
        if (self->follows && self->wakeup.session->options.settings.children &&
            now >= self->search_due_ns) {
            for (const struct target *target = self->targets; target; target = target->next)
                find_children(self, target->process->pid, self->search_due_ns != 0);
            self->search_due_ns = now + SEARCH_INTERVAL;
        }
        for (struct target **link = &self->targets, *target; (target = *link);) {
            if (process_has_ended(target->process)) {
                *link = target->next;
                free_target(target);
            } else {
                sample_target(self, target);
                link = &target->next;
            }
        }
        is_settled = stop_release_late(0);
        self->tick_due_ns = sampler_next_tick(&self->sampler);
    }
    uint64_t soon = clock_now() + MILLISECOND;
    self->wakeup.due_ns = is_settled || self->tick_due_ns < soon ? self->tick_due_ns : soon;
}

static bool is_live(void *state)
{
    struct ptrace_source *self = state;
    return self->targets != NULL;
}

static void close_source(void *state)
{
    struct ptrace_source *self = state;
    stop_release_late(SECOND);
    for (struct target *target; (target = self->targets);) {
        self->targets = target->next;
        free_target(target);
    }
    sampler_remark(&self->sampler);
    table_free(self->children);
}

static struct ptrace_source *add_source(struct session *session)
{
    static const struct source_calls calls = {
        .poll = poll_targets, .follow = follow, .is_live = is_live, .close = close_source};
    struct ptrace_source *self = session_add_source(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now();
    self->children = table_new(0);
    sampler_start(&self->sampler, session);
    if (session->options.settings.stall_ms)
        session_warn(session, "--stall sees no stall in a process that is sampled from outside; "
                              "start it with `luasamp record -- COMMAND`");
    return self;
}

void ptrace_source_add(struct session *session)
{
    add_source(session)->follows = true;
}

void ptrace_source_add_one(struct session *session, pid_t pid)
{
    add_target(add_source(session), pid, false);
}
