#include "agent/inject/load_library.h"

#include "agent/os/proc.h"
#include "collapse/base/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool open_library(const struct inject_host *host, struct remote_thread *thread,
                         const char *path, struct module *loaded, struct error *reason)
{
    struct memory *memory = host->process->memory;
    uint64_t name = remote_push(thread, path, strlen(path) + 1), handle, base, message;
    if (!name ||
        !remote_call(thread, (struct remote_call){host->libc.dlopen, {name, RTLD_NOW}}, &handle))
        return error_set(reason, "dlopen did not return");
    if (handle && host_libc_library_base(memory, handle, &base) &&
        module_describe(memory, base, loaded))
        return true;

    char text[512] = "";
    size_t length = 0;
    if (!host->libc.dlerror ||
        !remote_call(thread, (struct remote_call){host->libc.dlerror, {0}}, &message) ||
        !memory_string(memory, message, text, sizeof text, &length))
        length = 0;
    char *printable = text_printable(text, length);
    error_set(reason, "dlopen failed there: %s", printable);
    free(printable);
    return false;
}

static bool sees_same_file(pid_t tid, const char *path)
{
    char theirs[PATH_MAX + 32];
    snprintf(theirs, sizeof theirs, "/proc/%d/root%s", tid, path);
    return proc_same_file(path, theirs, false);
}

/* The process can put any file under the number that it gives. We open no other kind. */
static bool is_empty_and_nameless(const struct stat *file)
{
    return !file->st_nlink && !file->st_size;
}

static bool fill(pid_t tid, int theirs, const char *path)
{
    int place = open(proc_path(tid, "fd/%d", theirs).text, O_PATH | O_CLOEXEC);
    int to = proc_reopen(place, O_WRONLY, is_empty_and_nameless),
        from = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t copied = -1;
    while (from >= 0 && to >= 0 && (copied = sendfile(to, from, NULL, INT_MAX)) > 0) {
    }
    close(from);
    close(to);
    return copied == 0;
}

static bool open_copy(const struct inject_host *host, struct remote_thread *thread,
                      const char *path, struct module *loaded, struct error *reason)
{
    const char *label = basename(path);
    uint64_t name = remote_push(thread, label, strlen(label) + 1), fd;
    struct remote_call create = {host->libc.syscall, {SYS_memfd_create, name, MFD_CLOEXEC}};
    if (!name || !remote_call(thread, create, &fd) || (int)fd < 0)
        return error_set(reason, "it cannot see %s, and cannot create a file in memory", path);
    if (!remote_defer(thread, (struct remote_call){host->libc.syscall, {SYS_close, fd}}) ||
        !fill(thread->found.tid, (int)fd, path))
        return error_set(reason, "it cannot see %s, and copying that failed", path);
    /* The loader knows a library by its name for good: this is none that the host would use. */
    char copy[64];
    snprintf(copy, sizeof copy, "%s/fd/./%d",
             access("/proc/thread-self", F_OK) == 0 ? "/proc/thread-self" : "/proc/self", (int)fd);
    return open_library(host, thread, copy, loaded, reason);
}

bool load_library(const struct inject_host *host, struct remote_thread *thread, const char *path,
                  struct module *loaded, struct error *reason)
{
    return (sees_same_file(thread->found.tid, path) &&
            open_library(host, thread, path, loaded, reason)) ||
           open_copy(host, thread, path, loaded, reason);
}
