#include "agent/record/attached_process.h"

#include "agent/inject/adopt.h"
#include "agent/inject/inject.h"
#include "agent/inject/port.h"
#include "agent/os/access.h"
#include "agent/os/library_path.h"
#include "agent/os/proc.h"
#include "agent/source/ptrace/ptrace_source.h"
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

/* False if it is no use waiting any longer. */
static bool wait_for_start(uint64_t began_ns)
{
    const struct timespec rest = clock_timespec(LOADER_REST);
    nanosleep(&rest, NULL);
    return clock_now() - began_ns < LOADER_PATIENCE;
}

struct attached_process *attached_process_open(struct session *session, pid_t pid,
                                               struct error *error)
{
    const struct observer observer = session_observer(session);
    struct process *process;
    /* In the middle of an exec, a process has nothing to read yet. */
    for (uint64_t began = clock_now(); !(process = process_open(pid, &observer, error));)
        if (!access_may_read(pid, error) || !wait_for_start(began))
            return NULL;
    struct attached_process *attached = alloc_zeroed(1, sizeof *attached);
    attached->process = process;
    attached->threads = (struct threads){.pid = pid, .data_size = sizeof(struct adoption)};
    return attached;
}

void attached_process_close(struct attached_process *attached, struct session *session)
{
    size_t missed = 0;
    for (size_t i = 0; i < attached->threads.count; i++) {
        const struct adoption *adoption = attached->threads.items[i]->data;
        missed += adoption->misses && !adoption->is_done;
    }
    if (missed)
        session_remark(session,
                       "%zu busy thread%s of process %d could not be stopped safely and went "
                       "unsampled: try --engine ptrace",
                       missed, missed == 1 ? "" : "s", attached->process->pid);
    threads_free(&attached->threads);
    process_close(attached->process);
    free(attached);
}

/* What the library finds there it need not learn, with a thread of the host kept waiting. */
static void publish_facts(const struct process *process, struct region *region)
{
    const struct facts *facts;
    for (unsigned i = 0; (facts = process->facts[i]); i++)
        if (!facts->problem[0] && !region_facts(region, facts->module, NULL))
            region_publish(region, facts);
}

static void greet(void *server, int socket, pid_t pid)
{
    struct proc_status status;
    if (!proc_status(pid, &status) ||
        !join_server_admit(server, socket,
                           &(struct guest){pid, status.effective_uid, status.effective_gid}))
        join_server_decline(socket);
}

/* A program that has only just begun may not have its libraries yet. */
static bool survey(struct attached_process *attached, struct error *reason)
{
    for (uint64_t began = clock_now(); !inject_survey(attached->process, &attached->host, reason);)
        if (!attached->host.is_starting || !wait_for_start(began))
            return false;
    return true;
}

static bool inject(struct attached_process *attached, struct join_server *server,
                   struct injection *injection, struct error *reason)
{
    for (unsigned i = 0; i < MAX_TRIES; i++) {
        threads_free(&attached->threads);
        attached->threads =
            (struct threads){.pid = attached->process->pid, .data_size = sizeof(struct adoption)};
        if (survey(attached, reason)) {
            /* A child that was forked during the profile has brought it along. */
            if (port_is_ours(&attached->host))
                return true;
            publish_facts(attached->process, server->region);
            if (inject_start(&attached->host, &attached->threads, injection, reason))
                return true;
        }
        if (inject_host_is_current(&attached->host) || process_has_ended(attached->process))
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

bool attached_process_start(struct attached_process *attached, struct session *session,
                            struct join_server *server, struct error *error)
{
    const struct options *options = &session->options;
    struct injection injection = {.greet = greet, .context = server};
    struct error reason;
    pid_t pid = attached->process->pid;
    attached->state = ATTACHED_WATCHED;
    inject_identify(attached->process, &attached->host);
    if (!server) {
        session_follow(session, pid);
        return true;
    }
    if (!access_may_trace(pid, error) || !(injection.library = library_path(error)))
        return false;
    if (inject(attached, server, &injection, &reason)) {
        if (options->verbose && injection.pause_ns)
            session_remark(session, "injection held one thread of process %d for %.2f ms", pid,
                           (double)injection.pause_ns / MILLISECOND);
        attached->state = ATTACHED_INJECTED;
        return true;
    }

    if (injection.is_taken)
        return error_set(error, "%s", reason.text);
    if (!access_may_trace(pid, error))
        return false;
    if (options->settings.alloc_interval)
        return error_set(
            error,
            "cannot inject into process %d: %s. Start it with `luasamp record`, or see "
            "what holds its memory with `luasamp heap %d`",
            pid, reason.text, pid);
    if (options->engine == ENGINE_SIGNAL)
        return error_set(error, "cannot inject into process %d: %s; use --engine ptrace", pid,
                         reason.text);
    announce_ptrace(session, pid, reason.text);
    ptrace_source_add_one(session, pid);
    session_follow(session, pid);
    attached->state = ATTACHED_TRACED;
    return true;
}
