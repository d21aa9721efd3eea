#include "agent/os/access.h"

#include "agent/os/proc.h"
#include "agent/os/seccomp.h"
#include "collapse/base/text.h"
#include "preload/arch/arch.h"

#include <elf.h>
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_started_command;

void access_note_command(void)
{
    has_started_command = true;
}

static const char *start_it(void)
{
    return has_started_command
               ? "use the signal engine and cpu mode, if it is a dynamic glibc program"
               : "start it with `luasamp record -- COMMAND`";
}

int access_yama_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (!file)
        return 0;
    int digit = fgetc(file);
    fclose(file);
    return digit >= '0' && digit <= '9' ? digit - '0' : 0;
}

static bool refuse_user(pid_t pid, uid_t uid, struct error *error)
{
    const struct passwd *user = getpwuid(uid);
    return error_set(error,
                     "process %d belongs to another user, %s (uid %u): run luasamp as that "
                     "user, or as root",
                     pid, user ? user->pw_name : "unnamed", uid);
}

static bool refuse_yama(pid_t pid, int scope, struct error *error)
{
    const char *other = scope == 1 ? ", have it call prctl(PR_SET_PTRACER), or run luasamp as root"
                        : scope == 2 ? ", or run luasamp as root"
                                     : "";
    return error_set(error,
                     "Yama forbids attaching to process %d (kernel.yama.ptrace_scope is "
                     "%d): %s%s",
                     pid, scope, start_it(), other);
}

/* The kernel gives the /proc files of any other process to root. */
static bool is_dumpable(pid_t id, const struct proc_status *status)
{
    struct stat file;
    return stat(proc_path(id, "status").text, &file) != 0 || file.st_uid == status->effective_uid;
}

enum {
    FLAG_EXITING = 0x4,
    FLAG_KERNEL_THREAD = 0x200000,
};

/* An ending process refuses as a shielded one does, from the moment it gives up its memory. */
static bool is_ending(pid_t id)
{
    struct proc_status status;
    return proc_stat(id, STAT_FLAGS) & FLAG_EXITING || !proc_status(id, &status);
}

static bool explain(pid_t pid, pid_t id, const struct proc_status *status, struct error *error)
{
    int cause = errno, scope = access_yama_scope();
    bool is_root = geteuid() == 0;
    if (!is_root && status->uid != geteuid())
        return refuse_user(pid, status->uid, error);
    if (!is_root && (status->effective_uid != geteuid() || !is_dumpable(id, status)))
        return error_set(error,
                         "process %d is not dumpable (it changed its user, is setuid, or called "
                         "prctl): %s, or run luasamp as root",
                         pid, start_it());
    if (!is_root && status->gid != getegid())
        return error_set(error,
                         "process %d runs in another group (gid %u): run luasamp in that "
                         "group, or as root",
                         pid, status->gid);
    if (scope > (is_root ? 2 : 0))
        return refuse_yama(pid, scope, error);
    return error_set(error,
                     "may not look into process %d (%s): in a container, add the capability "
                     "SYS_PTRACE; or %s",
                     pid, strerror(cause), start_it());
}

static bool is_32_bit(pid_t id)
{
    unsigned char identity[EI_NIDENT] = {0};
    int fd = proc_open(id, "exe");
    if (fd < 0)
        return false;
    bool is_read = read(fd, identity, sizeof identity) == sizeof identity;
    close(fd);
    return is_read && identity[EI_CLASS] == ELFCLASS32;
}

bool access_may_read(pid_t pid, struct error *error)
{
    struct proc_status status;
    if (pid <= 0 || !proc_status(pid, &status))
        return error_set(error, "no such process: %d; `ps -e` lists those that run", pid);
    if (status.process != pid)
        return error_set(error, "%d is a thread of process %d: give that id", pid, status.process);
    if (pid == getpid())
        return error_set(error, "process %d is luasamp itself", pid);
    if (proc_stat(pid, STAT_FLAGS) & FLAG_KERNEL_THREAD)
        return error_set(error, "process %d is a kernel thread: it runs no program", pid);
    pid_t id = proc_live_thread(pid);
    /* Opening this file takes the same right as attaching. */
    int fd = id ? proc_open(id, "mem") : -1;
    if (fd < 0) {
        explain(pid, id, &status, error);
        return id && !is_ending(id) ? false : error_set(error, "process %d has already ended", pid);
    }
    close(fd);
    if (is_32_bit(id))
        return error_set(error,
                         "process %d is a 32-bit program: luasamp profiles only " CPU_NAME
                         " ones, so use a 64-bit build",
                         pid);
    return true;
}

bool access_is_refused(pid_t pid, struct error *error)
{
    if (access_may_read(pid, error))
        return false;
    pid_t id = proc_live_thread(pid);
    return id && !is_ending(id);
}

bool access_has_ptrace(struct error *error)
{
    return seccomp_allows(SYS_ptrace) ||
           error_set(
               error,
               "luasamp runs under a seccomp filter that forbids ptrace: run it outside, "
               "or allow that call (in systemd, SystemCallFilter=ptrace); " ACCESS_PRELOAD_IT);
}

bool access_may_trace(pid_t pid, struct error *error)
{
    struct proc_status status;
    if (!access_may_read(pid, error) || !access_has_ptrace(error))
        return false;
    if (!proc_status(proc_live_thread(pid), &status) || !status.tracer)
        return true;
    char *raw = proc_name(status.tracer), *name = raw ? text_printable(raw, strlen(raw)) : NULL;
    error_set(error, "process %d is already traced by %s (pid %d): detach or end that first", pid,
              name ? name : "another program", status.tracer);
    free(name);
    free(raw);
    return false;
}
