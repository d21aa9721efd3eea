#include "agent/record/job_control.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WATCH_REST_MS = 100
};

static bool has_lent_terminal;

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

void job_control_stop_self(int number)
{
    struct sigaction before;
    sigset_t set = only(number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigaction(number, &before, NULL);
}

/* The signal that keeps it stopped, or 0. */
static int stop_signal(pid_t command)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)command, &info, WSTOPPED | WNOHANG | WNOWAIT);
    return info.si_pid && info.si_code == CLD_STOPPED ? info.si_status : 0;
}

/* Somebody may continue or kill the command alone, which we would never learn while stopped. */
static pid_t start_waker(pid_t command)
{
    char text[128];
    pid_t parent = getpid(), waker = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (waker != 0)
        return waker;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    snprintf(text, sizeof text, "/proc/%d/stat", command);
    for (int fd = open(text, O_RDONLY); fd >= 0 && getppid() == parent;) {
        poll(NULL, 0, WATCH_REST_MS);
        ssize_t size = pread(fd, text, sizeof text - 1, 0);
        text[size > 0 ? size : 0] = '\0';
        const char *end = strrchr(text, ')');
        if (!end || (end[2] != 'T' && end[2] != 't'))
            kill(parent, SIGCONT);
    }
    _exit(0);
}

static void resume(pid_t command)
{
    kill(getpgid(command) == command ? -command : command, SIGCONT);
}

static void follow_stop(pid_t command, int number)
{
    sigset_t continued = only(SIGCONT);
    siginfo_t info;
    pid_t waker = start_waker(command);
    job_control_stop_self(number);
    if (waker > 0 && kill(waker, SIGKILL) == 0)
        waitpid(waker, NULL, __WALL);
    if (sigtimedwait(&continued, &info, &(struct timespec){0}) == SIGCONT && info.si_pid != waker &&
        stop_signal(command))
        resume(command);
}

/* As the leader of its job, the command would have stayed in the foreground when it made a group of
 * its own. */
static bool lend_terminal(int terminal, pid_t command, int number)
{
    if ((number != SIGTTIN && number != SIGTTOU) || getpgrp() != getpid() ||
        getpgid(command) != command || tcgetpgrp(terminal) != getpgrp() ||
        tcsetpgrp(terminal, command) != 0)
        return false;
    resume(command);
    return has_lent_terminal = true;
}

void job_control_follow(pid_t command)
{
    int number = stop_signal(command);
    if (!number && !has_lent_terminal)
        return;
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    siginfo_t end = {0};
    waitid(P_PID, (id_t)command, &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_pid && tcgetpgrp(terminal) == command)
        tcsetpgrp(terminal, getpgrp());
    /* Without a terminal, SIGSTOP is no job control, and the command's children may be at work. */
    else if (number && !lend_terminal(terminal, command, number) &&
             (number != SIGSTOP || terminal >= 0))
        follow_stop(command, number);
    if (terminal >= 0)
        close(terminal);
}
