#include "agent/record/record.h"

#include "agent/record/attach.h"
#include "agent/record/launch.h"
#include "agent/record/sidecar.h"
#include "agent/session/sample_labels.h"
#include "agent/sink/sinks.h"
#include "agent/source/await/await_source.h"
#include "agent/source/kernel/kernel.h"
#include "agent/source/offcpu/offcpu_source.h"
#include "agent/source/unsampled/cpu_account.h"

#include <stdlib.h>

static struct session *running;

/* These learn of processes through session_follow. They come before the engines, which are then
 * closed first, so that their last samples are still filtered and counted. */
static void add_sources(struct session *session)
{
    const struct options *options = &session->options;
    if (options->mode->unit == UNIT_SAMPLES && !options->settings.time_calls)
        cpu_account_add(session);
    if (options->mode->counts & MODE_COUNTS_CPU && options->kernel)
        kernel_filter_add(session);
    if (options->mode->counts & MODE_COUNTS_WAITS)
        offcpu_source_add(session);
    if (options->mode->counts & MODE_COUNTS_SUSPENDED)
        await_source_add(session);
}

/* All but the engine. The session is made in any case. */
static bool assemble(const struct recording *recording, pid_t pid, struct error *error)
{
    struct session *session = running = session_new(recording->options, pid, recording->say);
    signal(SIGPIPE, SIG_IGN);
    memory_sink_add(session, error);
    stall_sink_add(session, error);
    for (sink_adder *const *add = recording->sinks; *add; add++)
        if (!(*add)(session, error))
            return false;
    sample_labels_choose(session);
    session->options.settings.glimpses_heaps = session->saves_stalls; /* pprof and HTML */
    add_sources(session);
    return true;
}

static void stop(int number)
{
    (void)number;
    session_stop(running);
}

static void on_ending_signals(void (*handler)(int))
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++)
        signal(ending[i], handler);
}

static int record_command(const struct recording *recording)
{
    struct error error;
    char **command = recording->options->command;
    pid_t pid = launch_prepare(command, recording->held_output, &error);
    bool is_done = pid > 0 && assemble(recording, pid, &error) &&
                   launch_start(running, recording->keeps_terminal, &error) &&
                   session_run(running, &error);
    if (!is_done)
        recording->say(error.text);
    if (pid < 0)
        return EXIT_FAILURE;
    bool ends_command = running->ends_command;
    session_free(running);
    if (ends_command)
        kill(pid, SIGTERM);
    int status = launch_wait();
    if (launch_may_have_killed(status)) {
        error_set(&error,
                  "%s died of SIGPROF, the sampling signal; if it resets that by a raw system "
                  "call, record it with --signal URG",
                  command[0]);
        recording->say(error.text);
    }
    return ends_command ? EXIT_SUCCESS : status || is_done ? status : EXIT_FAILURE;
}

static int record_process(const struct recording *recording)
{
    struct error error;
    bool is_done = assemble(recording, recording->options->pid, &error);
    on_ending_signals(stop);
    is_done = is_done && attach_start(running, &error) && session_run(running, &error);
    on_ending_signals(SIG_IGN);
    if (!is_done)
        recording->say(error.text);
    session_free(running);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int record_run(const struct recording *recording)
{
    return (recording->options->command ? record_command : record_process)(recording);
}

int record_as_sidecar(const struct recording *recording, const struct ucred *host)
{
    struct error error;
    bool has_started = assemble(recording, host->pid, &error);
    on_ending_signals(stop);
    if (!has_started || !sidecar_start(running, host, &error)) {
        sidecar_decline(recording->say, &error);
        return EXIT_FAILURE;
    }
    if (session_run(running, &error))
        return EXIT_SUCCESS;
    session_warn(running, "%s", error.text);
    return EXIT_FAILURE;
}
