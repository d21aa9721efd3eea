/* `luasamp sidecar`: the agent that a preloaded libluasamp.so starts for its process tree. */
#include "agent/cmd/command.h"
#include "agent/record/sidecar_log.h"
#include "agent/sink/summary.h"
#include "agent/source/offcpu/offcpu_source.h"
#include "agent/source/signal/porter.h"
#include "agent/source/signal/signal_source.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_WRITE (100 * MILLISECOND)
#define EARLY_WRITES_END (10 * SECOND) /* after which the session itself writes */

static struct session *session;
static uint64_t began_ns;
static pid_t running; /* we, while the session is */

static void warn(const char *text)
{
    if (!sidecar_log_say(text))
        command_say("%s", text);
}

static void stop(int number)
{
    (void)number;
    session_stop(session);
}

/* Signal settings and ignored signals come from the host. */
static void take_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = stop}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Also fills a place that the host had left empty, before something of ours lands there. */
static void replace_with_null(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null >= 0 && null != fd) {
        dup2(null, fd);
        close(null);
    }
}

static bool suits_preloading(const struct options *options, struct error *error)
{
    const char *output = options->output ? options->output : "";
    if (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0 ||
        strcmp(output, "/dev/stderr") == 0)
        return error_set(error, "under LD_PRELOAD the profile cannot go to the program's own "
                                "output; set LUASAMP_OUTPUT to a file, or use `luasamp record -f`");
    if (options->pid || options->engine == ENGINE_PTRACE || options->distribution)
        return error_set(error, "LUASAMP_PID, LUASAMP_DISTR and LUASAMP_ENGINE=ptrace do not work "
                                "under LD_PRELOAD; use `luasamp record`");
    return true;
}

/* In a container, the kernel kills the sidecar the moment pid 1 ends. */
static bool shares_fate_of_pid_1(void)
{
    const ino_t first_namespace = 0xeffffffc;
    struct stat own;
    return stat("/proc/self/ns/pid", &own) != 0 || own.st_ino != first_namespace;
}

static void write_again(struct source *source, struct session *own)
{
    session_flush(own);
    uint64_t now = clock_now(), age = now - began_ns;
    source->due_ns = age < EARLY_WRITES_END ? now + FIRST_WRITE + age / 4 : 0;
}

static void leave_be(struct source *source, struct session *own)
{
    (void)source, (void)own;
}

static void write_early(void)
{
    static struct source source = {.fd = -1, .poll = write_again, .close = leave_be};
    began_ns = clock_now();
    source.due_ns = began_ns + FIRST_WRITE;
    session_add_source(session, &source);
}

static bool start(const struct ucred *host, struct error *error)
{
    struct options options;
    options_default(&options);
    if (!options_from_environment(&options, error) || !suits_preloading(&options, error) ||
        !(session = session_new(&options, host->pid, true, warn, error)) ||
        !offcpu_start(session, error))
        return false;
    struct signal_source_request request = {
        .root = host->pid, .root_waits = true, .linger_ns = SECOND};
    struct join_server *server = signal_source_add(session, &request, error);
    if (!server)
        return false;
    porter_add(session, server, false);
    if (shares_fate_of_pid_1())
        write_early();
    take_signals();
    const char *path = session_path(session);
    sidecar_log_start(
        path ? alloc_format("%s.log", path) : alloc_format("luasamp-%d.log", host->pid), host->pid);
    replace_with_null(STDERR_FILENO);
    if (join_server_listener(server) < 0)
        session_warn(session,
                     "local sockets are forbidden here, so only this program and its forks "
                     "are sampled, not those that it runs; allow AF_UNIX");
    join_server_admit(server, SIDECAR_SOCKET, &(struct guest){host->pid, host->uid, host->gid});
    return true;
}

static void report(void)
{
    const struct options *options = session_options(session);
    uint64_t lost = session_totals(session)->lost;
    FILE *log = options->verbose ? sidecar_log_open() : NULL;
    if (log) {
        summary_print(session, log);
        fclose(log);
    } else if (lost) {
        session_warn(session, "%llu samples were lost", (unsigned long long)lost);
    }
}

/* Nothing else calls exit while the session runs. */
static void report_lack_of_memory(void)
{
    if (running == getpid())
        sidecar_log_say(
            "out of memory, so the profile ends here; raise `ulimit -v` or `ulimit -d`");
}

static int sidecar_run(int argc, char **argv)
{
    (void)argc, (void)argv;
    struct ucred host;
    struct error error;
    socklen_t size = sizeof host;
    if (getsockopt(SIDECAR_SOCKET, SOL_SOCKET, SO_PEERCRED, &host, &size) != 0) {
        command_say("the sidecar is started by libluasamp.so; see `luasamp record --help`");
        return EXIT_USAGE;
    }
    replace_with_null(STDIN_FILENO);
    replace_with_null(STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        replace_with_null(STDERR_FILENO);
    bool is_good = start(&host, &error);
    if (!is_good) {
        command_say("%s; the program runs unprofiled", error.text);
        join_server_decline(SIDECAR_SOCKET);
    }
    close(SIDECAR_SOCKET);
    running = getpid();
    atexit(report_lack_of_memory);
    if (is_good && !(is_good = session_run(session, &error)))
        session_warn(session, "%s", error.text);
    running = 0;
    if (is_good)
        report();
    return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
}

COMMAND(sidecar, .name = "sidecar", .run = sidecar_run);
