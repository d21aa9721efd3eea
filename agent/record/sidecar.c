#include "agent/record/sidecar.h"

#include "agent/sink/sinks.h"
#include "agent/source/signal/signal_source.h"
#include "preload/wire/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_WRITE (100 * MILLISECOND)
#define EARLY_WRITES_END (10 * SECOND) /* after which the session itself writes */

static struct session *running;
static pid_t own_pid;

/* Also fills a place that the host had left empty, before something of ours lands there. */
static void replace_with_null(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null >= 0 && null != fd) {
        dup2(null, fd);
        close(null);
    }
}

void sidecar_prepare(void)
{
    replace_with_null(STDIN_FILENO);
    replace_with_null(STDOUT_FILENO);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        replace_with_null(STDERR_FILENO);
}

/* Signal settings and ignored signals come from the host. */
static void take_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* In a container, the kernel kills the sidecar the moment pid 1 ends. */
static bool shares_fate_of_pid_1(void)
{
    const ino_t first_namespace = 0xeffffffc;
    struct stat own;
    return stat("/proc/self/ns/pid", &own) != 0 || own.st_ino != first_namespace;
}

static void write_early(void *state)
{
    struct wakeup *wakeup = state;
    session_flush(wakeup->session);
    uint64_t now = clock_now(), age = now - wakeup->session->totals.began_ns;
    wakeup->due_ns = age < EARLY_WRITES_END ? now + FIRST_WRITE + age / 4 : 0;
}

/* Nothing else calls exit while the session runs. */
static void report_lack_of_memory(void)
{
    if (own_pid == getpid() && !running->is_over)
        session_show(running,
                     "out of memory, so the profile ends here; raise `ulimit -v` or `ulimit -d`");
}

bool sidecar_start(struct session *session, const struct ucred *host, struct error *error)
{
    static const struct source_calls early = {.poll = write_early};
    struct signal_source_request request = {
        .root = host->pid, .root_waits = true, .linger_ns = SECOND};
    struct join_server *server = signal_source_add(session, &request, error);
    if (!server || !log_sink_add(session, error))
        return false;
    if (shares_fate_of_pid_1()) {
        struct wakeup *wakeup = session_add_source(session, &early, sizeof *wakeup);
        wakeup->due_ns = clock_now() + FIRST_WRITE;
    }
    take_signals();
    replace_with_null(STDERR_FILENO);
    if (server->listener < 0)
        session_warn(session,
                     "local sockets are forbidden here, so only this program and its forks "
                     "are sampled, not those that it runs; allow AF_UNIX");
    join_server_admit(server, SIDECAR_SOCKET, &(struct guest){host->pid, host->uid, host->gid});
    close(SIDECAR_SOCKET);
    running = session;
    own_pid = getpid();
    atexit(report_lack_of_memory);
    return true;
}

void sidecar_decline(void (*say)(const char *text), const struct error *cause)
{
    struct error message;
    error_set(&message, "%s; the program runs unprofiled", cause->text);
    say(message.text);
    join_server_decline(SIDECAR_SOCKET);
}
