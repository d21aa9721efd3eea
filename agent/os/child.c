#include "agent/os/child.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool keep_only_its_files(const struct child *child, int reply)
{
    int null = open("/dev/null", O_RDWR), count = CHILD_REPLY + 1 + child->file_count;
    int fds[CHILD_REPLY + 1 + CHILD_MAX_FILES] = {
        null, null, child->messages < 0 ? null : child->messages, reply};
    memcpy(fds + CHILD_REPLY + 1, child->files, sizeof child->files);
    for (int fd = 0; fd < count; fd++)
        fds[fd] = fcntl(fds[fd], F_DUPFD, count);
    for (int fd = 0; fd < count; fd++)
        if (dup2(fds[fd], fd) < 0)
            return false;
    if (syscall(SYS_close_range, count, ~0u, 0) != 0)
        for (int fd = count, end = getdtablesize(); fd < end; fd++)
            close(fd);
    return true;
}

static void __attribute__((noreturn)) become_child(const struct child *child, int reply)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    if (keep_only_its_files(child, reply) && setsid() >= 0)
        child->work(child->context);
    _exit(CHILD_NOT_STARTED);
}

static enum child_outcome receive(const struct child *child, int fd)
{
    char *reply = alloc_zeroed(1, child->reply_size);
    uint64_t deadline = clock_now() + child->patience_ns;
    ssize_t piece = 1;
    for (size_t size = 0; piece > 0 && clock_now() < deadline;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 100) <= 0 ||
            (piece = read(fd, reply + size, child->reply_size - size)) <= 0)
            continue;
        size = (size + (size_t)piece) % child->reply_size;
        if (!size)
            child->take(reply, child->context);
    }
    free(reply);
    return piece > 0 ? CHILD_LATE : CHILD_ENDED;
}

enum child_outcome child_run(const struct child *child, int *status)
{
    int ends[2];
    *status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return CHILD_FAILED;
    pid_t pid = fork();
    if (pid == 0)
        become_child(child, ends[1]);
    close(ends[1]);
    enum child_outcome outcome = pid < 0 ? CHILD_FAILED : receive(child, ends[0]);
    close(ends[0]);
    /* The pipe ends when the child exits, so this changes the status only of one that hangs. */
    if (pid > 0) {
        if (kill(-pid, SIGKILL) != 0 && outcome == CHILD_LATE)
            kill(pid, SIGKILL); /* it has yet to make its group */
        TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
    }
    return outcome;
}
