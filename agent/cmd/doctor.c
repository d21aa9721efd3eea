/* `luasamp doctor [PID]`: what works here, and the fix for what does not. */
#include "agent/cmd/command.h"
#include "agent/inject/filters.h"
#include "agent/inject/port.h"
#include "agent/os/access.h"
#include "agent/os/kernel.h"
#include "agent/os/library_path.h"
#include "agent/snapshot/snapshot.h"
#include "agent/source/signal/machine.h"
#include "collapse/base/text.h"
#include "preload/walk/native/learn.h"
#include "preload/walk/walker.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LOOKS = 20,
    BETWEEN_LOOKS_US = 5000,
};

enum grade {
    GOOD,
    NOTE,
    PROBLEM,
};

static bool has_problem;

__attribute__((format(printf, 3, 4))) static void report(enum grade grade, const char *topic,
                                                         const char *format, ...)
{
    static const char *const words[] = {[GOOD] = "ok", [NOTE] = "note", [PROBLEM] = "PROBLEM"};
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *printable = text_printable(text, strlen(text));
    printf("%-8s %-9s %s\n", words[grade], topic, printable);
    free(printable);
    has_problem |= grade == PROBLEM;
}

static void check_installation(void)
{
    struct error error;
    const char *library = library_path(&error);
    report(library ? GOOD : PROBLEM, "library", "%s", library ? library : error.text);
    const char *for_musl = library_path_for(LIBC_MUSL, &error);
    if (for_musl != library)
        report(for_musl ? GOOD : NOTE, "musl", "%s", for_musl ? for_musl : error.text);
    bool unwinds = learn_start();
    report(unwinds ? GOOD : PROBLEM, "unwinder", "%s",
           unwinds ? "libunwind, built in" : LEARN_FAILURE);
}

static void check_kernel(void)
{
    struct error error;
    if (!kernel_suffices(&error) || !machine_spares_system_calls(&error))
        report(PROBLEM, "kernel", "%s", error.text);
    else
        report(GOOD, "kernel", "Linux %s; luasamp needs " KERNEL_OLDEST, kernel_release());
}

static void check_rate(void)
{
    unsigned timer = machine_timer_rate(), event = machine_event_rate();
    if (!timer)
        report(PROBLEM, "rate", "CPU-time timers do not fire here: use --engine ptrace");
    else if (event > timer)
        report(GOOD, "rate", "about %u Hz per thread at most, by perf events; timers reach %u Hz",
               event, timer);
    else
        report(NOTE, "rate",
               "about %u Hz per thread at most, at the kernel's tick, with which a loop may keep "
               "step; more needs perf events: Linux 5.13, kernel.perf_event_paranoid at 2 or less, "
               "and no seccomp filter against them",
               timer);
}

enum finding {
    FOUND_NOTHING,
    FOUND_FAILURE,
    FOUND_FRAMES,
};

/* Looks as `dump` does, until a thread shows whole script frames. */
static enum finding look_at_stacks(struct process *process)
{
    enum finding best = FOUND_NOTHING;
    for (unsigned look = 0; look < MAX_LOOKS && best != FOUND_FRAMES; look++) {
        struct snapshot snapshot = {0};
        snapshot_threads(&snapshot, process);
        for (size_t i = 0; i < snapshot.thread_count; i++) {
            const struct sample *stack = snapshot.threads[i].stack;
            enum finding found = !stack                                ? FOUND_NOTHING
                                 : stack->flags & SAMPLE_SCRIPT_FAILED ? FOUND_FAILURE
                                 : stack->activity != ACTIVITY_OUTSIDE ? FOUND_FRAMES
                                                                       : FOUND_NOTHING;
            best = found > best ? found : best;
        }
        snapshot_free(&snapshot);
        usleep(BETWEEN_LOOKS_US);
    }
    return best;
}

static void check_unproven(struct process *process, const char *version, const char *shortfall)
{
    enum finding finding = look_at_stacks(process);
    if (finding == FOUND_FAILURE)
        report(PROBLEM, "runtime", "%s, not supported: its running VM matches no known layout",
               version);
    else if (finding == FOUND_FRAMES)
        report(GOOD, "runtime", "%s, supported: checked against its running VM", version);
    else
        report(NOTE, "runtime", "%s, unchecked: that takes a thread that is running a script",
               version);
    if (finding != FOUND_FAILURE && *shortfall)
        report(NOTE, "runtime", "%s", shortfall);
}

static void check_runtimes(struct process *process)
{
    const struct facts *facts;
    if (!process->facts[0])
        report(NOTE, "runtime",
               "no Lua, LuaJIT or Perl found: stacks will have native frames only");
    for (unsigned i = 0; (facts = process->facts[i]); i++) {
        const char *version = facts->version[0] ? facts->version : "an interpreter";
        const struct walker *walker = walker_for(facts);
        const char *shortfall = walker && walker->shortfall ? walker->shortfall(facts) : NULL;
        if (facts->problem[0])
            report(PROBLEM, "runtime", "%s, not supported: %s", version, facts->problem);
        else if (shortfall)
            check_unproven(process, version, shortfall);
        else
            report(GOOD, "runtime", "%s, supported", version);
    }
}

static void check_recording(const struct port_recording *recording)
{
    const struct settings *settings = &recording->settings;
    const struct port_name who = port_recorder_name(recording);
    if (!recording->identity)
        report(
            NOTE, "engine",
            "ptrace, because %s is recording it and has no room for others, under its `ulimit -f`",
            who.text);
    else if (!settings->frequency)
        report(
            NOTE, "engine",
            "ptrace, because %s is recording it and samples no CPU time; latency works beside it",
            who.text);
    else
        report(GOOD, "engine",
               "signal: %s is recording it at %u Hz, and top, latency and record work beside that",
               who.text, settings->frequency);
}

static void check_engine(struct process *process)
{
    struct inject_host host;
    struct error reason;
    struct port_recording recording;
    bool is_fit = inject_survey(process, &host, &reason);
    if (port_is_taken(&host, &recording))
        check_recording(&recording);
    else if (!is_fit || !filters_permit(&host, CALLS_INJECTING, &reason))
        report(NOTE, "engine", "ptrace, because %s", reason.text);
    else
        report(GOOD, "engine", "signal: the library can be injected, given a safe point");
}

static void check_process(const struct options *options)
{
    struct error error;
    pid_t pid = options->pid;
    bool may_trace = access_may_trace(pid, &error);
    report(may_trace ? GOOD : PROBLEM, "attach", "%s", may_trace ? "allowed" : error.text);

    const struct observer observer = {.resolver = resolver_new(),
                                      .settings = &options->settings,
                                      .trusts_seccomp = options->trusts_seccomp};
    struct process *process = process_open(pid, &observer, &error);
    if (process && process_update(process)) {
        report(GOOD, "process", "%s, pid %d", process->program->identity.name, pid);
        check_runtimes(process);
        check_engine(process);
    } else if (may_trace) {
        report(PROBLEM, "process", "%s", process ? "it has ended" : error.text);
    }
    process_close(process);
    resolver_free(observer.resolver);
}

static int doctor(const struct options *options)
{
    struct error error;
    check_installation();
    check_kernel();
    check_rate();
    if (options->pid)
        check_process(options);
    else if (machine_allows_attach(&error))
        report(GOOD, "attach", "allowed; `luasamp doctor PID` checks one process");
    else
        report(PROBLEM, "attach", "%s", error.text);
    return has_problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(
    doctor_command, .name = "doctor",
    .summary = "check what works here, and how to fix what does not", .order = 80,
    .syntax = {FOR_DOCTOR, OPERANDS_PID}, .usage = "luasamp doctor [PID]\n",
    .description =
        "Checks what luasamp needs on this machine and, given a PID, of that process, which it\n"
        "only reads. To check a seccomp filter, or a Lua that exports no API, it stops threads\n"
        "for some microseconds. Each problem comes with its fix. The exit status is 1 if there\n"
        "is one.\n",
    .complaint = "doctor takes one process id or nothing", .execute = doctor);
