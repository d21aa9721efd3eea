#include "agent/record/attached_process.h"

#include "agent/inject/adopt.h"
#include "agent/inject/filters.h"
#include "agent/inject/inject.h"
#include "agent/inject/port.h"
#include "agent/os/access.h"
#include "agent/os/library_path.h"
#include "agent/os/proc.h"
#include "agent/os/trace.h"
#include "agent/source/ptrace/ptrace_source.h"
#include "agent/source/signal/feed/terms.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"
#include "preload/wire/region.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Long enough for process_update to read the maps again. */
#define LOADER_PATIENCE (1500 * MILLISECOND)
#define RIVAL_PATIENCE (5 * SECOND)
#define LOADER_REST (5 * MILLISECOND)

enum {
    MAX_TRIES = 3 /* of a process that calls exec under our hands */
};

/* False if it is no use waiting any longer. */
static bool rest_within(uint64_t began_ns, uint64_t patience_ns)
{
    const struct timespec rest = clock_timespec(LOADER_REST);
    nanosleep(&rest, NULL);
    return clock_now() - began_ns < patience_ns;
}

struct attached_process *attached_process_open(struct session *session, pid_t pid,
                                               struct error *error)
{
    const struct observer observer = session_observer(session);
    struct process *process = process_open(pid, &observer, error);
    if (!process)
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
    if (trace_disturbance())
        session_remark(session, "%s", trace_disturbance());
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

struct attempt {
    struct attached_process *attached;
    struct session *session;
    struct attached_engines *engines;
    struct injection injection;
    struct port_recording recording; /* if `is_recorded` */
    bool is_recorded;                /* by another luasamp */
    bool is_filtered;                /* seccomp stands in the way */
    struct error reason;             /* completes "cannot inject into process N: " */
};

/* A program that has only just begun may not have its libraries yet. */
static bool survey(struct attached_process *attached, struct error *reason)
{
    for (uint64_t began = clock_now(); !inject_survey(attached->process, &attached->host, reason);)
        if (!attached->host.is_starting || !rest_within(began, LOADER_PATIENCE))
            return false;
    return true;
}

/* Another that attaches or adopts threads holds one only for a moment. */
static bool is_held_by_luasamp(pid_t pid)
{
    struct proc_status status;
    if (!proc_status(proc_live_thread(pid), &status) || !status.tracer)
        return false;
    char *name = proc_name(status.tracer);
    bool is_ours = !name || strncmp(name, "luasamp", strlen("luasamp")) == 0;
    free(name);
    return is_ours;
}

static bool try_injection(struct attempt *attempt)
{
    struct attached_process *attached = attempt->attached;
    pid_t pid = attached->process->pid;
    threads_free(&attached->threads);
    attached->threads = (struct threads){.pid = pid, .data_size = sizeof(struct adoption)};
    attempt->injection.is_taken = false;
    bool is_fit = survey(attached, &attempt->reason);
    /* A child that was forked during the profile has brought it along. */
    if (port_is_ours(&attached->host))
        return true;
    if ((attempt->is_recorded = port_is_taken(&attached->host, &attempt->recording)) || !is_fit)
        return false;
    if (!access_may_trace(pid, &attempt->reason)) {
        attempt->injection.is_taken = is_held_by_luasamp(pid);
        return false;
    }
    attempt->is_filtered = !filters_permit(&attached->host, CALLS_INJECTING, &attempt->reason);
    if (attempt->is_filtered)
        return false;
    if (!(attempt->injection.library =
              library_path_for(attached->host.libc.kind, &attempt->reason)))
        return false;
    publish_facts(attached->process, attempt->engines->server->region);
    if (inject_start(&attached->host, &attached->threads, &attempt->injection, &attempt->reason))
        return true;
    attempt->is_recorded = port_is_taken(&attached->host, &attempt->recording);
    return false;
}

/* Of several that come at once, one gets the library and the others find the process recorded. */
static bool inject(struct attempt *attempt)
{
    const struct attached_process *attached = attempt->attached;
    uint64_t began_ns = clock_now();
    for (unsigned tries = 0; !try_injection(attempt);) {
        if (attempt->is_recorded || process_has_ended(attached->process))
            return false;
        if (attempt->injection.is_taken
                ? !rest_within(began_ns, RIVAL_PATIENCE)
                : inject_host_is_current(&attached->host) || ++tries == MAX_TRIES)
            return false;
    }
    return true;
}

/* A server's workers all have the same reason. `how` leads up to it. */
static void start_ptrace(struct attempt *attempt, const char *how, const char *reason)
{
    static struct table *reasons;
    struct session *session = attempt->session;
    pid_t pid = attempt->attached->process->pid;
    bool is_new;
    reasons = reasons ? reasons : table_new(0);
    table_add(reasons, reason, strlen(reason), &is_new);
    if (is_new)
        session_warn(session, "sampling process %d %s%s", pid, how, reason);
    else
        session_remark(session, "further processes were sampled with ptrace too: %s", reason);
    ptrace_source_add_one(session, pid);
    session_follow(session, pid);
    attempt->attached->state = ATTACHED_TRACED;
}

static bool may_trace_soon(pid_t pid, struct error *error)
{
    for (uint64_t began_ns = clock_now(); !access_may_trace(pid, error);)
        if (!is_held_by_luasamp(pid) || !rest_within(began_ns, RIVAL_PATIENCE))
            return access_may_trace(pid, error);
    return true;
}

static const char *remedy_beside(const struct options *options,
                                 const struct port_recording *recording)
{
    if (!recording->identity)
        return "raise that limit, or sample beside it with --engine ptrace";
    if (options->settings.stall_ms)
        return "leave out --stall here, since only a process's first recording can find stalls";
    if (options->settings.alloc_interval)
        return "restart it with these options, or see what holds the memory with `luasamp heap "
               "PID`";
    return "give the options that it has, or sample beside it with --engine ptrace";
}

static bool refuse_beside(const struct attempt *attempt, const char *lack, struct error *error)
{
    return error_set(error, "process %d is already being recorded by %s, and that recording %s: %s",
                     attempt->attached->process->pid, port_recorder_name(&attempt->recording).text,
                     lack, remedy_beside(&attempt->session->options, &attempt->recording));
}

/* What the running recording does not sample may still be had from outside. */
static bool start_beside(struct attempt *attempt, struct error *error)
{
    struct attached_process *attached = attempt->attached;
    const struct options *options = &attempt->session->options;
    pid_t pid = attached->process->pid;
    struct error lack;
    enum terms terms = terms_judge(options, &attempt->recording, &lack);
    if (terms != TERMS_MET && options->engine == ENGINE_AUTO && !options->settings.stall_ms &&
        may_trace_soon(pid, error)) {
        error_set(&attempt->reason, "the recording that is already running %s", lack.text);
        start_ptrace(attempt, "with ptrace, since ", attempt->reason.text);
        return true;
    }
    if (terms == TERMS_UNMET)
        return refuse_beside(attempt, lack.text, error);
    if (!subscription_add(&attempt->engines->subscriptions, attempt->session, attached->process,
                          &attempt->recording))
        return error_set(error, "cannot reach the recording that is running in process %d: %s", pid,
                         strerror(errno));
    attached->state = ATTACHED_SUBSCRIBED;
    return true;
}

static bool start_outside(struct attempt *attempt, struct error *error)
{
    const struct options *options = &attempt->session->options;
    pid_t pid = attempt->attached->process->pid;
    const char *reason = attempt->reason.text;
    if (!may_trace_soon(pid, error) || !library_path(error))
        return false;
    if (options->settings.alloc_interval)
        return error_set(
            error,
            "cannot inject into process %d: %s. Start it with `luasamp record`, or see "
            "what holds its memory with `luasamp heap %d`",
            pid, reason, pid);
    if (options->settings.time_calls && attempt->is_filtered)
        return error_set(error,
                         "cannot inject into process %d: %s. Start it with `luasamp latency -- "
                         "COMMAND`, or with a recording, beside which `latency -p` works",
                         pid, reason);
    if (options->engine == ENGINE_SIGNAL)
        return error_set(error, "cannot inject into process %d: %s; use --engine ptrace", pid,
                         reason);
    start_ptrace(attempt, "with ptrace, since it cannot be injected into: ", reason);
    return true;
}

bool attached_process_start(struct attached_process *attached, struct session *session,
                            struct attached_engines *engines, struct error *error)
{
    struct attempt attempt = {attached, session, engines,
                              .injection = {.greet = greet, .context = engines->server}};
    pid_t pid = attached->process->pid;
    attached->state = ATTACHED_WATCHED;
    inject_identify(attached->process, &attached->host);
    if (!engines->server) {
        session_follow(session, pid);
        return true;
    }
    if (!access_may_read(pid, error))
        return false;
    bool is_injected = inject(&attempt);
    /* Coroutines are read from outside in any case. */
    if (!is_injected && session->options.engine == ENGINE_AUTO &&
        !(options_counts(&session->options) & ~(unsigned)MODE_COUNTS_SUSPENDED)) {
        session_follow(session, pid);
        attached->state = ATTACHED_TRACED;
        return true;
    }
    if (!is_injected)
        return (attempt.is_recorded ? start_beside : start_outside)(&attempt, error);
    if (session->options.verbose && attempt.injection.pause_ns)
        session_remark(session, "injection held one thread of process %d for %.2f ms", pid,
                       (double)attempt.injection.pause_ns / MILLISECOND);
    attached->state = ATTACHED_INJECTED;
    return true;
}

bool attached_process_is_served(const struct attached_process *attached,
                                const struct attached_engines *engines)
{
    struct port_recording recording;
    if (attached->state == ATTACHED_SUBSCRIBED)
        return port_read_recording(&attached->host, &recording) &&
               subscription_serves(engines->subscriptions, &recording);
    return attached->state != ATTACHED_INJECTED || port_is_ours(&attached->host);
}
