/* Starting `luasamp sidecar` so that the host never learns of it. */
#include "preload/host/session.h"
#include "preload/loader/next.h"
#include "preload/signal/signals.h"
#include "preload/start/join.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    START_PATIENCE_MS = 10000,
    MOST_DESCRIPTORS = 65536, /* closed one by one where close_range is missing */
};

/* Beside the library, as built, or in ../bin, as installed. */
static bool find_program(char path[PATH_MAX], const char **problem)
{
    static const char *const places[] = {"luasamp", "../bin/luasamp", "../../bin/luasamp"};
    static char text[PATH_MAX + 128];
    char folder[PATH_MAX] = "/";
    Dl_info library;
    if (dladdr(places, &library) && realpath(library.dli_fname, folder))
        *strrchr(folder, '/') = '\0';
    struct stat file;
    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        if (snprintf(path, PATH_MAX, "%s/%s", folder, places[i]) < PATH_MAX &&
            stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
            return true;
    snprintf(text, sizeof text,
             "the sidecar program `luasamp` is neither in %s nor in ../bin from there "
             "(`make install` installs both)",
             folder);
    *problem = text;
    return false;
}

static void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0u, 0) == 0)
        return;
    int limit = getdtablesize();
    for (int fd = first; fd < limit && fd < MOST_DESCRIPTORS; fd++)
        close(fd);
}

/* Unlike fork: runs no fork handler, and sends no SIGCHLD. */
static pid_t quiet_fork(void)
{
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

static void become_sidecar(char *program, int socket, bool has_stderr)
{
    setsid();
    if (socket == SIDECAR_SOCKET)
        fcntl(socket, F_SETFD, 0);
    else
        dup2(socket, SIDECAR_SOCKET);
    if (!has_stderr)
        close(STDERR_FILENO);
    close_from(SIDECAR_SOCKET + 1);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
            *variable = "LD_PRELOAD=";
    NEXT(execve)(program, (char *[]){program, "sidecar", NULL}, environ);
}

/* An orphan goes to init, unless the host itself collects orphans. Then the process in between
 * stays, as a parent that the host's wait does not see. */
static bool spawn(char *program, int socket, bool has_stderr)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    bool collects_orphans = is_subreaper || getpid() == 1;
    uint64_t mask = signals_mask(SIG_SETMASK, ~UINT64_C(0));
    pid_t between = quiet_fork();
    if (between == 0) {
        pid_t sidecar = quiet_fork();
        if (sidecar == 0) {
            become_sidecar(program, socket, has_stderr);
        } else if (collects_orphans) {
            close_from(0);
            waitpid(sidecar, NULL, __WALL);
        }
        syscall(SYS_exit_group, 0);
    }
    if (between > 0 && !collects_orphans)
        waitpid(between, NULL, __WALL);
    signals_mask(SIG_SETMASK, mask);
    return between > 0;
}

enum join_result sidecar_start(struct membership *membership, const char **problem)
{
    char program[PATH_MAX];
    int ends[2];
    bool has_stderr = fcntl(STDERR_FILENO, F_GETFD) >= 0;
    *problem = "the sidecar could not be started; a limit on processes, descriptors or memory may "
               "be too low";
    if (!environ || !find_program(program, problem) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return JOIN_NO_ANSWER;
    join_ask_sender(ends[0]);
    bool spawned = spawn(program, ends[1], has_stderr);
    close(ends[1]);
    struct greeting greeting;
    enum join_result result =
        spawned ? join_receive(ends[0], START_PATIENCE_MS, &greeting, membership) : JOIN_NO_ANSWER;
    close(ends[0]);
    if (result == JOIN_DONE)
        session_export(&greeting.invitation);
    return result;
}
