/* Keeps the list of processes: finds children, and notices exec, ends and new threads. */
#include "agent/run/attach.h"

#include "agent/run/member.h"
#include "agent/source/drain.h"
#include "agent/source/porter.h"
#include "agent/source/ptrace.h"
#include "agent/target/access.h"
#include "agent/target/inject_adopt.h"
#include "agent/target/inject_port.h"
#include "agent/target/proc.h"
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
    struct source source;
    struct door *door; /* NULL if no CPU samples are wanted */
    struct member *members;
    /* Children that are not members, by pid. One joins when it is seen again, since most that were
     * just forked are about to call exec, or to end. */
    struct table *candidates;
    bool has_scanned;
};

static bool is_member(const struct attachment *self, pid_t pid)
{
    for (const struct member *member = self->members; member; member = member->next)
        if (process_pid(member->process) == pid)
            return true;
    return false;
}

static bool is_wanted(const struct options *options, pid_t child, pid_t parent)
{
    return options->all_children ? !proc_same_executable(child, getpid())
                                 : proc_same_executable(child, parent);
}

/* New members come right after their parent, so that the same scan reaches them. */
static void find_children(struct attachment *self, struct session *session, struct member *parent,
                          struct table *candidates)
{
    struct pid_list children = {0};
    struct error error;
    proc_children(process_pid(parent->process), &children);
    for (size_t i = 0; i < children.count; i++) {
        pid_t pid = children.ids[i];
        if (is_member(self, pid) ||
            !is_wanted(session_options(session), pid, process_pid(parent->process)))
            continue;
        table_add(candidates, &pid, sizeof pid, NULL);
        if (self->has_scanned && table_find(self->candidates, &pid, sizeof pid) == TABLE_ABSENT)
            continue;
        struct member *child = member_open(session, pid, &error);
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
static bool has_left(const struct member *member, const struct options *options)
{
    return process_has_ended(member->process) ||
           (process_pid(member->process) != options->pid && member->state != MEMBER_NEW &&
            member->state != MEMBER_TRACED && !inject_host_is_current(&member->host));
}

/* Returns true if there is more to do soon. */
static bool tend(struct attachment *self, struct session *session, struct member *member)
{
    struct error error;
    if (member->state == MEMBER_TRACED)
        return false;
    if (member->state == MEMBER_NEW) {
        if (!member_start(member, session, self->door, &error) &&
            !process_has_ended(member->process))
            session_warn(session, "%s", error.text);
    } else if (!inject_host_is_current(&member->host) ||
               (member->state == MEMBER_INJECTED && !port_is_ours(&member->host))) {
        /* The library gives up by itself if we are suspended for long. */
        member->state = MEMBER_NEW;
    }
    return member->state == MEMBER_INJECTED && inject_adopt(&member->host, &member->threads);
}

static void drop_departed(struct attachment *self, struct session *session)
{
    for (struct member **link = &self->members, *member; (member = *link);) {
        if (has_left(member, session_options(session))) {
            *link = member->next;
            member_close(member, session);
        } else {
            link = &member->next;
        }
    }
}

static uint64_t period_after(uint64_t cost_ns)
{
    uint64_t period = COST_LIMIT * cost_ns;
    return period < SCAN_PERIOD ? SCAN_PERIOD : period < LONGEST_PERIOD ? period : LONGEST_PERIOD;
}

static void scan(struct source *source, struct session *session)
{
    struct attachment *self = (struct attachment *)source;
    struct table *candidates = table_new(0);
    uint64_t deadline = clock_now() + SCAN_SLICE, began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_more = false, has_started_one = false;
    drop_departed(self, session);
    for (struct member *member = self->members; member; member = member->next) {
        bool is_new = member->state == MEMBER_NEW;
        if (!is_new || !has_started_one || clock_now() < deadline)
            has_more |= tend(self, session, member);
        has_started_one |= is_new;
        if (session_options(session)->settings.children)
            find_children(self, session, member, candidates);
    }
    table_free(self->candidates);
    self->candidates = candidates;
    self->has_scanned = true;
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    source->due_ns = clock_now() + (has_more || has_started_one ? SHORT_REST : period_after(cost));
}

static bool is_live(struct source *source)
{
    const struct attachment *self = (const struct attachment *)source;
    for (const struct member *member = self->members; member; member = member->next)
        if (!process_has_ended(member->process))
            return true;
    return false;
}

static void finish(struct source *source, struct session *session)
{
    struct attachment *self = (struct attachment *)source;
    for (struct member *member; (member = self->members);) {
        self->members = member->next;
        member_close(member, session);
    }
    table_free(self->candidates);
    free(self);
}

bool attach_start(struct session *session, struct error *error)
{
    const struct options *options = session_options(session);
    bool samples_cpu = options->mode != MODE_OFFCPU;
    if (samples_cpu && !access_may_trace(options->pid, error))
        return false;
    if (samples_cpu && options->engine == ENGINE_PTRACE) {
        ptrace_source_add(session);
        session_follow(session, options->pid);
        return true;
    }

    struct member *first = member_open(session, options->pid, error);
    if (!first)
        return false;
    struct door *door = samples_cpu ? drain_add(session, &(struct drain_request){0}, error) : NULL;
    if (door)
        porter_add(session, door, true);
    if ((samples_cpu && !door) || !member_start(first, session, door, error)) {
        member_close(first, session);
        return false;
    }
    struct attachment *self = alloc_zeroed(1, sizeof *self);
    *self = (struct attachment){
        .source =
            {.due_ns = clock_now(), .fd = -1, .poll = scan, .is_live = is_live, .close = finish},
        .door = door,
        .members = first,
        .candidates = table_new(0),
    };
    session_add_source(session, &self->source);
    return true;
}
