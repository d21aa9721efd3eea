#include "agent/run/member.h"

#include "agent/run/library.h"
#include "agent/source/ptrace.h"
#include "agent/target/access.h"
#include "agent/target/inject.h"
#include "agent/target/inject_adopt.h"
#include "agent/target/inject_port.h"
#include "agent/target/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"
#include "preload/wire/region.h"

#include <stdlib.h>
#include <string.h>

/* Long enough for process_update to read the maps again. */
#define LOADER_PATIENCE (1500 * MILLISECOND)
#define LOADER_REST (5 * MILLISECOND)

enum {
    MAX_TRIES = 3 /* of a process that calls exec under our hands */
};

static void pass_warning(void *session, const char *text)
{
    session_warn(session, "%s", text);
}

/* False if it is no use waiting any longer. */
static bool wait_for_start(uint64_t began_ns)
{
    const struct timespec rest = clock_timespec(LOADER_REST);
    nanosleep(&rest, NULL);
    return clock_now() - began_ns < LOADER_PATIENCE;
}

struct member *member_open(struct session *session, pid_t pid, struct error *error)
{
    const struct observer observer = {.resolver = session_resolver(session),
                                      .settings = &session_options(session)->settings,
                                      .warn = pass_warning,
                                      .context = session};
    struct process *process;
    /* In the middle of an exec, a process has nothing to read yet. */
    for (uint64_t began = clock_now(); !(process = process_open(pid, &observer, error));)
        if (!access_may_read(pid, error) || !wait_for_start(began))
            return NULL;
    struct member *member = alloc_zeroed(1, sizeof *member);
    member->process = process;
    member->threads = (struct threads){.pid = pid, .data_size = sizeof(struct adoptee)};
    return member;
}

void member_close(struct member *member, struct session *session)
{
    size_t missed = 0;
    for (size_t i = 0; i < member->threads.count; i++) {
        const struct adoptee *adoptee = member->threads.items[i]->data;
        missed += adoptee->misses && !adoptee->is_done;
    }
    if (missed)
        session_remark(session,
                       "%zu busy thread%s of process %d could not be stopped safely and went "
                       "unsampled: try --engine ptrace",
                       missed, missed == 1 ? "" : "s", process_pid(member->process));
    threads_free(&member->threads);
    process_close(member->process);
    free(member);
}

/* What the library finds there it need not learn, with a thread of the host kept waiting. */
static void publish_facts(const struct process *process, struct region *region)
{
    const struct facts *facts;
    for (unsigned i = 0; (facts = process_facts(process, i)); i++)
        if (!facts->problem[0] && !region_facts(region, facts->module, NULL))
            region_publish(region, facts);
}

static void greet(void *door, int socket, pid_t pid)
{
    struct proc_status status;
    if (!proc_status(pid, &status) ||
        !door_admit(door, socket, &(struct guest){pid, status.effective_uid, status.effective_gid}))
        door_decline(socket);
}

/* A program that has only just begun may not have its libraries yet. */
static bool survey(struct member *member, struct error *reason)
{
    for (uint64_t began = clock_now(); !inject_survey(member->process, &member->host, reason);)
        if (!member->host.is_starting || !wait_for_start(began))
            return false;
    return true;
}

static bool inject(struct member *member, struct door *door, struct injection *injection,
                   struct error *reason)
{
    for (unsigned i = 0; i < MAX_TRIES; i++) {
        threads_free(&member->threads);
        member->threads = (struct threads){.pid = process_pid(member->process),
                                           .data_size = sizeof(struct adoptee)};
        if (survey(member, reason)) {
            /* A child that was forked during the profile has brought it along. */
            if (port_is_ours(&member->host))
                return true;
            publish_facts(member->process, door_region(door));
            if (inject_start(&member->host, &member->threads, injection, reason))
                return true;
        }
        if (inject_host_is_current(&member->host) || process_has_ended(member->process))
            break;
    }
    return false;
}

/* A server's workers all have the same reason. */
static void announce_ptrace(struct session *session, pid_t pid, const char *reason)
{
    static struct table *reasons;
    bool is_new;
    reasons = reasons ? reasons : table_new(0);
    table_add(reasons, reason, strlen(reason), &is_new);
    if (is_new)
        session_warn(session,
                     "sampling process %d with ptrace, since it cannot be injected into: %s", pid,
                     reason);
    else
        session_remark(session, "further processes were sampled with ptrace too: %s", reason);
}

bool member_start(struct member *member, struct session *session, struct door *door,
                  struct error *error)
{
    const struct options *options = session_options(session);
    struct injection injection = {.greet = greet, .context = door};
    struct error reason;
    pid_t pid = process_pid(member->process);
    member->state = MEMBER_WATCHED;
    inject_identify(member->process, &member->host);
    if (!door) {
        session_follow(session, pid);
        return true;
    }
    if (!access_may_trace(pid, error) || !(injection.library = library_path(error)))
        return false;
    if (inject(member, door, &injection, &reason)) {
        if (options->verbose && injection.pause_ns)
            session_remark(session, "injection held one thread of process %d for %.2f ms", pid,
                           (double)injection.pause_ns / MILLISECOND);
        member->state = MEMBER_INJECTED;
        return true;
    }

    if (injection.is_taken)
        return error_set(error, "%s", reason.text);
    if (!access_may_trace(pid, error))
        return false;
    if (options->engine == ENGINE_SIGNAL)
        return error_set(error, "cannot inject into process %d: %s; use --engine ptrace", pid,
                         reason.text);
    announce_ptrace(session, pid, reason.text);
    ptrace_source_add_one(session, pid);
    session_follow(session, pid);
    member->state = MEMBER_TRACED;
    return true;
}
