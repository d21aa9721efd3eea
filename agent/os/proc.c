#include "agent/os/proc.h"

#include "collapse/base/alloc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct proc_path proc_path(pid_t pid, const char *format, ...)
{
    struct proc_path path;
    size_t size = (size_t)snprintf(path.text, sizeof path.text, "/proc/%d/", pid);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + size, sizeof path.text - size, format, arguments);
    va_end(arguments);
    return path;
}

int proc_open(pid_t pid, const char *name)
{
    return open(proc_path(pid, "%s", name).text, O_RDONLY | O_CLOEXEC);
}

struct buffer proc_read(pid_t pid, const char *name)
{
    struct buffer buffer = {0};
    int fd = proc_open(pid, name);
    if (fd < 0)
        return buffer;
    char piece[8192];
    ssize_t size;
    buffer_append_text(&buffer, "");
    while ((size = read(fd, piece, sizeof piece)) > 0)
        buffer_append(&buffer, piece, (size_t)size);
    int cause = errno;
    close(fd);
    if (size < 0) {
        free(buffer.bytes);
        buffer = (struct buffer){0};
    }
    errno = cause;
    return buffer;
}

char *proc_link(pid_t pid, const char *name)
{
    char target[PATH_MAX];
    ssize_t size = readlink(proc_path(pid, "%s", name).text, target, sizeof target);
    return size < 0 ? NULL : alloc_format("%.*s", (int)size, target);
}

char *proc_name(pid_t pid)
{
    struct buffer name = proc_read(pid, "comm");
    if (name.size)
        name.bytes[name.size - 1] = 0;
    return name.bytes;
}

int proc_reopen(int place, int flags, bool (*accepts)(const struct stat *file))
{
    if (place < 0)
        return -1;
    struct stat file;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", place);
    bool is_wanted =
        fstat(place, &file) == 0 && S_ISREG(file.st_mode) && (!accepts || accepts(&file));
    int fd = is_wanted ? open(link, flags | O_CLOEXEC | O_NONBLOCK) : -1;
    close(place);
    return fd;
}

bool proc_same_file(const char *one, const char *other, bool otherwise)
{
    struct stat first, second;
    if (stat(one, &first) != 0 || stat(other, &second) != 0)
        return otherwise;
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* The kernel escapes newlines in a process's name, so no name can pose as a key. */
static const char *status_value(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? line + strlen(key) : "";
}

/* The number in a column of the line, or in its last column if it has fewer. */
static uint64_t status_number(const char *text, const char *key, unsigned column, int base)
{
    char *end;
    uint64_t number = strtoull(status_value(text, key), &end, base);
    for (; column && *end == '\t'; column--)
        number = strtoull(end, &end, base);
    return number;
}

bool proc_status(pid_t id, struct proc_status *status)
{
    char *text = proc_read(id, "status").bytes;
    if (!text)
        return false;
    pid_t inner = (pid_t)status_number(text, "\nNSpid:", UINT_MAX, 10);
    *status = (struct proc_status){
        .process = (pid_t)status_number(text, "\nTgid:", 0, 10),
        .parent = (pid_t)status_number(text, "\nPPid:", 0, 10),
        .tracer = (pid_t)status_number(text, "\nTracerPid:", 0, 10),
        .inner = inner ? inner : id,
        .uid = (uid_t)status_number(text, "\nUid:", 0, 10),
        .effective_uid = (uid_t)status_number(text, "\nUid:", 1, 10),
        .gid = (gid_t)status_number(text, "\nGid:", 0, 10),
        .effective_gid = (gid_t)status_number(text, "\nGid:", 1, 10),
        .state = *status_value(text, "\nState:\t"),
        .threads = (unsigned)status_number(text, "\nThreads:", 0, 10),
        .sleeps = status_number(text, "\nvoluntary_ctxt_switches:", 0, 10),
        .preemptions = status_number(text, "\nnonvoluntary_ctxt_switches:", 0, 10),
        .queued_signals = status_number(text, "\nSigQ:", 0, 10),
        .seccomp = (unsigned)status_number(text, "\nSeccomp:", 0, 10),
        .capabilities = status_number(text, "\nCapEff:", 0, 16),
        .blocked_signals = status_number(text, "\nSigBlk:", 0, 16),
        .caught_signals = status_number(text, "\nSigCgt:", 0, 16),
    };
    free(text);
    return status->process != 0;
}

uint64_t proc_stat_field(const char *text, unsigned number)
{
    const char *at = strrchr(text, ')');
    for (unsigned field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

char proc_stat_name(const char *text, char *name, size_t size)
{
    const char *start = strchr(text, '('), *end = strrchr(text, ')');
    if (!start || end <= start || !end[1])
        return 0;
    memset(name, 0, size);
    snprintf(name, size, "%.*s", (int)(end - start - 1), start + 1);
    return end[2];
}

uint64_t proc_stat(pid_t id, unsigned number)
{
    char *text = proc_read(id, "stat").bytes;
    uint64_t value = text ? proc_stat_field(text, number) : 0;
    free(text);
    return value;
}

uint64_t proc_auxiliary(pid_t pid, uint64_t type)
{
    struct buffer vector = proc_read(pid, "auxv");
    uint64_t pair[2], value = 0;
    for (size_t at = 0; !value && at + sizeof pair <= vector.size; at += sizeof pair) {
        memcpy(pair, vector.bytes + at, sizeof pair);
        if (pair[0] == type)
            value = pair[1];
    }
    free(vector.bytes);
    return value;
}

bool proc_same_executable(pid_t one, pid_t other)
{
    return proc_same_file(proc_path(one, "exe").text, proc_path(other, "exe").text, false);
}

static void list_add(struct pid_list *list, pid_t id)
{
    list->ids = alloc_grow(list->ids, &list->capacity, list->count + 1, sizeof id);
    size_t at = list->count++;
    for (; at && list->ids[at - 1] > id; at--)
        list->ids[at] = list->ids[at - 1];
    list->ids[at] = id;
}

static void list_folder(const char *path, struct pid_list *list)
{
    list->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            list_add(list, id);
    }
    closedir(folder);
}

void proc_threads(pid_t pid, struct pid_list *list)
{
    list_folder(proc_path(pid, "task").text, list);
}

/* For a kernel built without the `children` file. */
static void search_children(pid_t pid, struct pid_list *list)
{
    list_folder("/proc", list);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct proc_status status;
        if (proc_status(list->ids[i], &status) && status.parent == pid)
            list->ids[kept++] = list->ids[i];
    }
    list->count = kept;
}

void proc_children(pid_t pid, struct pid_list *list)
{
    if (access("/proc/thread-self/children", F_OK) != 0) {
        search_children(pid, list);
        return;
    }
    struct pid_list threads = {0};
    proc_threads(pid, &threads);
    list->count = 0;
    for (size_t i = 0; i < threads.count; i++) {
        char name[48];
        snprintf(name, sizeof name, "task/%d/children", threads.ids[i]);
        char *text = proc_read(pid, name).bytes, *at = text;
        for (pid_t child; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
            list_add(list, child);
        free(text);
    }
    free(threads.ids);
}

static bool is_live(pid_t id)
{
    struct proc_status status;
    return proc_status(id, &status) && status.state != 'Z' && status.state != 'X';
}

pid_t proc_live_thread(pid_t pid)
{
    if (is_live(pid))
        return pid;
    struct pid_list threads = {0};
    proc_threads(pid, &threads);
    pid_t found = 0;
    for (size_t i = 0; !found && i < threads.count; i++)
        if (is_live(threads.ids[i]))
            found = threads.ids[i];
    free(threads.ids);
    return found;
}

char *proc_command_line(pid_t pid)
{
    struct buffer words = proc_read(proc_live_thread(pid), "cmdline");
    for (size_t i = 0; i < words.size; i++)
        if (!words.bytes[i])
            words.bytes[i] = ' ';
    while (words.size && words.bytes[words.size - 1] == ' ')
        words.bytes[--words.size] = 0;
    return words.bytes ? words.bytes : alloc_string("");
}
