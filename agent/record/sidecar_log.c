#include "agent/record/sidecar_log.h"

#include "agent/os/seccomp.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <unistd.h>

static struct {
    char *path;
    pid_t host;
    struct stat errors; /* the host's stderr */
    int kept;           /* that, if it is a plain file, for whose end nobody waits; else -1 */
} logbook;

void sidecar_log_start(char *path, pid_t host)
{
    logbook.path = path;
    logbook.host = host;
    bool is_file = fstat(STDERR_FILENO, &logbook.errors) == 0 && S_ISREG(logbook.errors.st_mode);
    logbook.kept = is_file ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    unlink(path);
}

FILE *sidecar_log_open(void)
{
    int fd = open(logbook.path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                  S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    return fd < 0 ? NULL : fdopen(fd, "a");
}

static bool is_hosts_stderr(const struct stat *file)
{
    return file->st_dev == logbook.errors.st_dev && file->st_ino == logbook.errors.st_ino;
}

/* A socket, or another user's pipe, cannot be opened again. */
static int borrow_stderr(void)
{
    char path[64];
    struct stat file;
    if (logbook.kept >= 0)
        return fcntl(logbook.kept, F_DUPFD_CLOEXEC, 0);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", logbook.host, STDERR_FILENO);
    if (stat(path, &file) != 0 || !is_hosts_stderr(&file))
        return -1;
    int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 || !seccomp_allows(SYS_pidfd_getfd))
        return fd;
    int host = (int)syscall(SYS_pidfd_open, logbook.host, 0);
    fd = (int)syscall(SYS_pidfd_getfd, host, STDERR_FILENO, 0);
    close(host);
    return fd;
}

static void say_elsewhere(const char *text)
{
    struct stat file;
    struct pollfd errors = {.fd = borrow_stderr(), .events = POLLOUT};
    if (fstat(errors.fd, &file) == 0 && is_hosts_stderr(&file) && poll(&errors, 1, 0) > 0)
        dprintf(errors.fd, "luasamp: %s\n", text);
    close(errors.fd);
    openlog("luasamp", LOG_PID, LOG_USER);
    syslog(LOG_WARNING, "profiling process %d: %s", logbook.host, text);
    closelog();
}

bool sidecar_log_say(const char *text)
{
    if (!logbook.path)
        return false;
    struct stat file;
    FILE *log = sidecar_log_open();
    bool is_written = log && fprintf(log, "luasamp: %s\n", text) > 0 && fflush(log) == 0;
    if (log && fstat(fileno(log), &file) == 0 && S_ISREG(file.st_mode) && !file.st_size)
        unlink(logbook.path);
    if (log)
        fclose(log);
    if (!is_written)
        say_elsewhere(text);
    return true;
}
