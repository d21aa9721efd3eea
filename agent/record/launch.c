#include "agent/record/launch.h"

#include "agent/os/access.h"
#include "agent/os/library_path.h"
#include "agent/record/signal_relay.h"
#include "agent/runtime/go/detect.h"
#include "agent/source/ptrace/ptrace_source.h"
#include "agent/source/signal/signal_source.h"
#include "collapse/base/alloc.h"
#include "preload/arch/arch.h"
#include "preload/wire/clock.h"
#include "preload/wire/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LINGER (200 * MILLISECOND)
#define CHECK_INTERVAL (3 * SECOND)

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/* What the waiting child is told. */
struct orders {
    char library[4096]; /* empty to preload nothing */
    struct invitation invitation;
};

static struct {
    const char *name;
    pid_t self, child;
    int socket; /* closed by the child's exec, which otherwise sends errno */
    bool is_relayed, is_collected, samples_on_sigprof;
    uint64_t ended_ns;
} launch;

static void preload(const struct orders *orders)
{
    const char *others = getenv("LD_PRELOAD");
    char *list = others && *others ? alloc_format("%s:%s", orders->library, others)
                                   : alloc_string(orders->library);
    setenv("LD_PRELOAD", list, true);
    setenv(SESSION_VARIABLE, (const char *)&orders->invitation, true);
    free(list);
}

static void leave_terminal(int held)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(fd == STDIN_FILENO ? nothing : held, fd);
}

static _Noreturn void run_child(char **command, int socket)
{
    struct orders orders;
    if (recv(socket, &orders, sizeof orders, MSG_WAITALL) != sizeof orders)
        _exit(EXIT_FAILURE);
    if (orders.library[0])
        preload(&orders);
    else /* Under Yama, this admits the helpers that do luasamp's tracing. */
        prctl(PR_SET_PTRACER, (long)getppid(), 0L, 0L, 0L);
    execvp(command[0], command);
    int failure = errno;
    send(socket, &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

/* Nothing of ours may land where the command's own streams would be. */
static void fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

/* Out of memory, luasamp calls exit. Its caller is still waiting for the command. */
static void outlast_command(void)
{
    if (getpid() != launch.self || !launch.is_relayed || launch.is_collected)
        return;
    int status = launch_wait();
    _exit(status ? status : EXIT_FAILURE);
}

pid_t launch_prepare(char **command, FILE *held, struct error *error)
{
    int ends[2];
    sigset_t all, before;
    fill_standard_descriptors();
    /* Until the relay starts. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        (launch.child = fork()) < 0) {
        error_set(error, "cannot start %s: %s", command[0], strerror(errno));
        return -1;
    }
    close(ends[!launch.child ? 0 : 1]);
    if (!launch.child) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (held)
            leave_terminal(fileno(held));
        run_child(command, ends[1]);
    }
    signal(SIGCHLD, SIG_DFL);
    launch.self = getpid();
    atexit(outlast_command);
    access_note_command();
    launch.name = command[0];
    launch.socket = ends[0];
    return launch.child;
}

static void launch_poll(void *state)
{
    struct wakeup *wakeup = state;
    struct session *session = wakeup->session;
    relay_tend();
    uint64_t now = clock_now();
    wakeup->due_ns = now + CHECK_INTERVAL;
    if (!launch.ended_ns && relay_command_has_ended())
        launch.ended_ns = now;
    /* A container ends with its command. */
    if (launch.ended_ns && (relay_was_asked_to_end() || getpid() == 1))
        session_stop(session);
    else if (launch.ended_ns && now - launch.ended_ns > 2 * SECOND && !session->options.quiet)
        session_warn(session, "%s has ended; profiling its children until they end, or Ctrl-C",
                     launch.name);
}

static bool launch_is_live(void *state)
{
    (void)state;
    return !relay_command_has_ended();
}

/* LD_PRELOAD has no way to quote a space or a colon, so such a folder is named by a descriptor. */
static void name_library(const char *library, struct orders *orders)
{
    const char *name = basename(library);
    char *folder = alloc_format("%.*s", (int)(name - library), library);
    if (strpbrk(folder, " :$"))
        snprintf(orders->library, sizeof orders->library, "/proc/%d/fd/%d/%s", getpid(),
                 open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), name);
    else
        snprintf(orders->library, sizeof orders->library, "%s", library);
    free(folder);
}

static bool invite(struct session *session, const char *library, struct orders *orders,
                   struct error *error)
{
    int trial = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (trial < 0)
        return error_set(error, "a local socket cannot be made: %s", strerror(errno));
    close(trial);
    struct join_server *server = signal_source_add(
        session, &(struct signal_source_request){.root = launch.child, .linger_ns = LINGER}, error);
    if (!server)
        return false;
    name_library(library, orders);
    orders->invitation = server->invitation;
    const struct settings *settings = &server->region->settings;
    launch.samples_on_sigprof = settings->frequency && settings->signal != SIGURG;
    return true;
}

static void add_ptrace(struct session *session, const char *reason)
{
    struct error refusal;
    if (session->options.mode->counts & MODE_COUNTS_CPU && !access_has_ptrace(&refusal)) {
        session_warn(session, "%s runs unprofiled: %s%s%s", launch.name, reason,
                     *reason ? ", and " : "", refusal.text);
        return;
    }
    if (*reason)
        session_warn(session, "sampling %s with ptrace: %s", launch.name, reason);
    ptrace_source_add(session);
}

static bool add_engine(struct session *session, struct orders *orders, struct error *error)
{
    enum engine engine = session->options.engine;
    char path[EXECUTABLE_PATH_SIZE];
    executable_find(launch.name, getenv("PATH"), path);
    enum executable_kind kind = executable_judge(AT_FDCWD, path);
    if (kind == EXECUTABLE_OTHER_MACHINE) {
        session_warn(session, "%s runs unprofiled: it is no " CPU_NAME " program", launch.name);
        return true;
    }
    if ((kind == EXECUTABLE_OTHER_LIBC || kind == EXECUTABLE_STATIC) &&
        session->options.settings.alloc_interval)
        return error_set(error,
                         "%s is static, or has an older glibc, and cannot load the library "
                         "that samples allocations; `luasamp heap PID` reads it from outside",
                         launch.name);
    if (kind == EXECUTABLE_OTHER_LIBC && engine == ENGINE_SIGNAL)
        return error_set(
            error,
            "%s has an older glibc or another C library, and cannot load libluasamp.so; use "
            "--engine ptrace",
            launch.name);
    bool needs_ptrace =
        kind == EXECUTABLE_STATIC || kind == EXECUTABLE_OTHER_LIBC || go_is_program(path);
    if (engine == ENGINE_PTRACE || (engine == ENGINE_AUTO && needs_ptrace)) {
        add_ptrace(session, "");
        return true;
    }
    const char *library = executable_loads(kind) ? library_path_for((enum libc_kind)kind, error)
                                                 : library_path(error);
    if (library && invite(session, library, orders, error))
        return true;
    bool lacks_musl = !library && kind == EXECUTABLE_MUSL;
    if (lacks_musl && engine == ENGINE_SIGNAL && !session->options.settings.alloc_interval) {
        struct error missing = *error;
        return error_set(error, "%s; or use --engine ptrace", missing.text);
    }
    if ((!library && !lacks_musl) || engine == ENGINE_SIGNAL ||
        (lacks_musl && session->options.settings.alloc_interval))
        return false;
    add_ptrace(session, error->text);
    return true;
}

bool launch_start(struct session *session, bool keeps_terminal, struct error *error)
{
    struct orders orders = {0};
    if (!add_engine(session, &orders, error))
        return false;
    static const struct source_calls calls = {.poll = launch_poll, .is_live = launch_is_live};
    struct wakeup *wakeup = session_add_source(session, &calls, sizeof *wakeup);
    wakeup->due_ns = clock_now() + CHECK_INTERVAL;

    int failure = 0;
    send(launch.socket, &orders, sizeof orders, MSG_NOSIGNAL);
    wakeup->fd = relay_start(launch.child, keeps_terminal);
    launch.is_relayed = true;
    if (recv(launch.socket, &failure, sizeof failure, MSG_WAITALL) == sizeof failure)
        return error_set(error, "cannot run %s: %s", launch.name,
                         failure == ENOENT ? "no such program" : strerror(failure));
    session_follow(session, launch.child);
    return true;
}

int launch_wait(void)
{
    close(launch.socket);
    if (!launch.is_relayed)
        relay_start(launch.child, true);
    int status = relay_wait();
    launch.is_collected = true;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

bool launch_may_have_killed(int status)
{
    return launch.samples_on_sigprof && status == EXIT_SIGNAL_BASE + SIGPROF;
}
