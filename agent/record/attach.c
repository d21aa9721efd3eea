/* Keeps the list of processes: finds children, and notices exec, ends and new threads. */
#include "agent/record/attach.h"

#include "agent/inject/adopt.h"
#include "agent/os/access.h"
#include "agent/os/proc.h"
#include "agent/record/attached_process.h"
#include "agent/source/ptrace/ptrace_source.h"
#include "agent/source/signal/signal_source.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <unistd.h>

#define SHORT_REST (10 * MILLISECOND)
#define SCAN_PERIOD (100 * MILLISECOND)
#define LONGEST_PERIOD (2 * SECOND)
/* Then the rings are drained before the scan goes on. */
#define SCAN_SLICE (100 * MILLISECOND)

enum {
    COST_LIMIT = 300 /* a scan takes at most one part in so many of the time */
};

struct attachment {
    struct wakeup wakeup;
    struct attached_engines engines;
    struct attached_process *processes;
    /* Children that are not attached, by pid. One joins when it is seen again, since most that were
     * just forked are about to call exec, or to end. */
    struct table *candidates;
    bool has_scanned;
};

static bool is_attached(const struct attachment *self, pid_t pid)
{
    for (const struct attached_process *attached = self->processes; attached;
         attached = attached->next)
        if (attached->process->pid == pid)
            return true;
    return false;
}

static bool is_wanted(const struct options *options, pid_t child, pid_t parent)
{
    return options->all_children ? !proc_same_executable(child, getpid())
                                 : proc_same_executable(child, parent);
}

/* New ones come right after their parent, so that the same scan reaches them. */
static void find_children(struct attachment *self, struct session *session,
                          struct attached_process *parent, struct table *candidates)
{
    struct pid_list children = {0};
    struct error error;
    proc_children(parent->process->pid, &children);
    for (size_t i = 0; i < children.count; i++) {
        pid_t pid = children.ids[i];
        if (is_attached(self, pid) || !is_wanted(&session->options, pid, parent->process->pid))
            continue;
        table_add(candidates, &pid, sizeof pid, NULL);
        if (self->has_scanned && table_find(self->candidates, &pid, sizeof pid) == TABLE_ABSENT)
            continue;
        struct attached_process *child = attached_process_open(session, pid, &error);
        if (child) {
            child->next = parent->next;
            parent->next = child;
        } else if (proc_live_thread(pid)) {
            session_warn(session, "%s", error.text);
        }
    }
    free(children.ids);
}

/* A child that calls exec is a candidate again. */
static bool has_left(const struct attached_process *attached, const struct options *options)
{
    return process_has_ended(attached->process) ||
           (attached->process->pid != options->pid && attached->state != ATTACHED_NEW &&
            attached->state != ATTACHED_TRACED && !inject_host_is_current(&attached->host));
}

static void start(struct attachment *self, struct session *session,
                  struct attached_process *attached)
{
    struct error error;
    bool has_started = attached_process_start(attached, session, &self->engines, &error);
    bool has_lost_recording =
        attached->was_subscribed && attached->process->pid == session->options.pid;
    if (process_has_ended(attached->process))
        return;
    if (has_started && has_lost_recording) {
        session_warn(session, "the recording that was running has ended; this one goes on, after a "
                              "moment's gap");
    } else if (has_lost_recording) {
        session_warn(session,
                     "ending with the recording that was running, since going on alone fails: %s",
                     error.text);
        session_stop(session);
    } else if (!has_started) {
        session_warn(session, "%s", error.text);
    }
}

/* Returns true if there is more to do soon. */
static bool tend(struct attachment *self, struct session *session,
                 struct attached_process *attached)
{
    if (attached->state == ATTACHED_TRACED)
        return false;
    if (attached->state == ATTACHED_NEW) {
        start(self, session, attached);
    } else if (!inject_host_is_current(&attached->host)) {
        attached->state = ATTACHED_NEW;
        attached->was_subscribed = false;
    } else if (!attached_process_is_served(attached, &self->engines)) {
        /* The library gives up by itself if we are suspended for long, and another's recording may
         * end before ours. */
        attached->was_subscribed = attached->state == ATTACHED_SUBSCRIBED;
        attached->state = ATTACHED_NEW;
        return true;
    }
    return attached->state == ATTACHED_INJECTED &&
           adopt_threads(&attached->host, &attached->threads);
}

static void drop_departed(struct attachment *self, struct session *session)
{
    for (struct attached_process **link = &self->processes, *attached; (attached = *link);) {
        if (has_left(attached, &session->options)) {
            *link = attached->next;
            attached_process_close(attached, session);
        } else {
            link = &attached->next;
        }
    }
}

static uint64_t period_after(uint64_t cost_ns)
{
    uint64_t period = COST_LIMIT * cost_ns;
    return period < SCAN_PERIOD ? SCAN_PERIOD : period < LONGEST_PERIOD ? period : LONGEST_PERIOD;
}

static void scan(void *state)
{
    struct attachment *self = state;
    struct session *session = self->wakeup.session;
    struct table *candidates = table_new(0);
    uint64_t deadline = clock_now() + SCAN_SLICE, began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_more = false, has_started_one = false;
    drop_departed(self, session);
    for (struct attached_process *attached = self->processes; attached; attached = attached->next) {
        bool is_new = attached->state == ATTACHED_NEW;
        if (!is_new || !has_started_one || clock_now() < deadline)
            has_more |= tend(self, session, attached);
        has_started_one |= is_new;
        if (session->options.settings.children)
            find_children(self, session, attached, candidates);
    }
    table_free(self->candidates);
    self->candidates = candidates;
    self->has_scanned = true;
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    self->wakeup.due_ns =
        clock_now() + (has_more || has_started_one ? SHORT_REST : period_after(cost));
}

static bool is_live(void *state)
{
    struct attachment *self = state;
    for (const struct attached_process *attached = self->processes; attached;
         attached = attached->next)
        if (!process_has_ended(attached->process))
            return true;
    return false;
}

static void finish(void *state)
{
    struct attachment *self = state;
    for (struct attached_process *attached; (attached = self->processes);) {
        self->processes = attached->next;
        attached_process_close(attached, self->wakeup.session);
    }
    table_free(self->candidates);
}

bool attach_start(struct session *session, struct error *error)
{
    const struct options *options = &session->options;
    bool needs_engine =
        options->mode->counts & MODE_COUNTS_CPU ||
        (settings_wrap_allocators(&options->settings) && options->engine != ENGINE_PTRACE);
    if (needs_engine && options->engine == ENGINE_PTRACE) {
        if (!access_may_trace(options->pid, error))
            return false;
        ptrace_source_add(session);
        session_follow(session, options->pid);
        return true;
    }

    struct attached_process *first = attached_process_open(session, options->pid, error);
    if (!first)
        return false;
    struct attached_engines engines = {
        .server = needs_engine
                      ? signal_source_add(session, &(struct signal_source_request){0}, error)
                      : NULL};
    if ((needs_engine && !engines.server) ||
        !attached_process_start(first, session, &engines, error)) {
        attached_process_close(first, session);
        return false;
    }
    static const struct source_calls calls = {.poll = scan, .is_live = is_live, .close = finish};
    struct attachment *self = session_add_source(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now();
    self->engines = engines;
    self->processes = first;
    self->candidates = table_new(0);
    return true;
}
