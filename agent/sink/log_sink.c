/* Where a sidecar's messages go. It must not hold on to its host's stderr, or a pipe's reader would
 * never see the end. So they go to a file, and if that cannot be written, to the system log and to
 * the stderr that the host started with, as long as it still has that. */
#include "agent/sink/sinks.h"

#include "agent/os/seccomp.h"
#include "agent/sink/destination.h"
#include "agent/sink/summary.h"
#include "collapse/base/alloc.h"
#include "collapse/write/mark.h"
#include "collapse/write/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <unistd.h>

enum {
    MOST_BYTES = 256 << 10
};

struct log_sink {
    struct wakeup wakeup;
    char *path;
    struct stat errors; /* the host's stderr */
    int kept;           /* that, if it is a plain file, for whose end nobody waits; else -1 */
};

static FILE *open_log(const struct log_sink *self)
{
    int fd = open(self->path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                  S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    return fd < 0 ? NULL : fdopen(fd, "a");
}

/* Replaces it with its later half. */
static void shorten(const struct log_sink *self, int log, off_t size)
{
    char *end = alloc_zeroed(MOST_BYTES / 2 + 1, 1);
    struct output output;
    struct error error;
    if (pread(log, end, MOST_BYTES / 2, size - MOST_BYTES / 2) > 0 &&
        output_open_owned(&output, self->path, self->wakeup.session->owner, &error)) {
        fprintf(output.file, "luasamp: earlier lines were dropped, to keep this log short%s",
                strchrnul(end, '\n'));
        output_close(&output, &error);
    }
    free(end);
}

static void close_log(const struct log_sink *self, FILE *log)
{
    const char *owner = self->wakeup.session->owner;
    struct stat file;
    fflush(log);
    bool is_file = fstat(fileno(log), &file) == 0 && S_ISREG(file.st_mode);
    if (is_file && owner)
        mark_put(fileno(log), owner, self->path);
    if (is_file && !file.st_size)
        unlink(self->path);
    if (is_file && file.st_size > MOST_BYTES)
        shorten(self, fileno(log), file.st_size);
    fclose(log);
}

static bool is_hosts_stderr(const struct log_sink *self, const struct stat *file)
{
    return file->st_dev == self->errors.st_dev && file->st_ino == self->errors.st_ino;
}

/* A socket, or another user's pipe, cannot be opened again. */
static int borrow_stderr(const struct log_sink *self)
{
    char path[64];
    struct stat file;
    if (self->kept >= 0)
        return fcntl(self->kept, F_DUPFD_CLOEXEC, 0);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", self->wakeup.session->pid, STDERR_FILENO);
    if (stat(path, &file) != 0 || !is_hosts_stderr(self, &file))
        return -1;
    int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 || !seccomp_allows(SYS_pidfd_getfd))
        return fd;
    int host = (int)syscall(SYS_pidfd_open, self->wakeup.session->pid, 0);
    fd = (int)syscall(SYS_pidfd_getfd, host, STDERR_FILENO, 0);
    close(host);
    return fd;
}

static void say_elsewhere(const struct log_sink *self, const char *text)
{
    struct stat file;
    struct pollfd errors = {.fd = borrow_stderr(self), .events = POLLOUT};
    if (fstat(errors.fd, &file) == 0 && is_hosts_stderr(self, &file) && poll(&errors, 1, 0) > 0)
        dprintf(errors.fd, "luasamp: %s\n", text);
    close(errors.fd);
    openlog("luasamp", LOG_PID, LOG_USER);
    syslog(LOG_WARNING, "profiling process %d: %s", self->wakeup.session->pid, text);
    closelog();
}

static bool take_warning(void *state, const char *text)
{
    const struct log_sink *self = state;
    FILE *log = open_log(self);
    bool is_written = log && fprintf(log, "luasamp: %s\n", text) > 0 && fflush(log) == 0;
    if (log)
        close_log(self, log);
    if (!is_written)
        say_elsewhere(self, text);
    return true;
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    (void)error;
    const struct log_sink *self = state;
    struct session *session = self->wakeup.session;
    if (moment != PROFILE_LAST || session->has_failed)
        return true;
    FILE *log = session->options.verbose ? open_log(self) : NULL;
    if (log) {
        summary_print(session, log);
        close_log(self, log);
    } else if (session->totals.lost) {
        session_warn(session, "%" PRIu64 " samples were lost", session->totals.lost);
    }
    return true;
}

static void release(void *self)
{
    free(((struct log_sink *)self)->path);
}

bool log_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {
        .take_profile = take_profile, .take_warning = take_warning, .release = release};
    struct log_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->path = session->path ? alloc_format("%s" DESTINATION_LOG, session->path)
                               : alloc_format("luasamp-%d.log", session->pid);
    bool is_file = fstat(STDERR_FILENO, &self->errors) == 0 && S_ISREG(self->errors.st_mode);
    self->kept = is_file ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    unlink(self->path);
    return true;
}
