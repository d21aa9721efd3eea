#include "agent/os/file_view.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_GROUPS = 256
};

/* False where it cannot be told. */
static bool differs_from_ours(pid_t pid, const char *name)
{
    char path[64];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    if (stat(path, &theirs) != 0)
        return false;
    snprintf(path, sizeof path, "/proc/self/%s", name);
    return stat(path, &ours) == 0 && (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

void file_view_find_root(struct file_view *view)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root", view->pid);
    bool is_apart = differs_from_ours(view->pid, "root") || differs_from_ours(view->pid, "ns/mnt");
    view->root = is_apart ? open(path, O_PATH | O_CLOEXEC) : -1;
}

void file_view_release(struct file_view *view)
{
    if (view->root >= 0)
        close(view->root);
}

static int locate(const struct file_view *view, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (view->root < 0)
        return open(path, flags);
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT};
    int place = (int)syscall(SYS_openat2, view->root, path, &how, sizeof how);
    if (place >= 0 || (errno != ENOSYS && errno != EPERM))
        return place;
    while (*path == '/')
        path++;
    return openat(view->root, path, flags);
}

/* Looks before it opens: opening a device or a pipe does things. */
static int open_regular(const struct file_view *view, const char *path)
{
    int place = locate(view, path, 0), fd = -1;
    if (place < 0)
        return -1;
    struct stat status;
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", place);
    if (fstat(place, &status) == 0 && S_ISREG(status.st_mode))
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(place);
    return fd;
}

/* These calls change only the calling thread. */
static int open_as_owner(const struct file_view *view, const char *path)
{
    gid_t groups[MAX_GROUPS];
    int count = getgroups(MAX_GROUPS, groups);
    if (count > 0)
        syscall(SYS_setgroups, 0, NULL);
    setfsgid(view->gid);
    setfsuid(view->uid);
    int fd = open_regular(view, path);
    setfsuid(geteuid());
    setfsgid(getegid());
    if (count > 0)
        syscall(SYS_setgroups, count, groups);
    return fd;
}

static char *whole_path(const struct file_view *view, const char *path)
{
    return path[0] == '/' ? alloc_string(path) : alloc_format("%s/%s", view->directory, path);
}

int file_view_open(const struct file_view *view, const char *path)
{
    if (path[0] != '/' && view->directory[0] != '/')
        return -1;
    char *whole = whole_path(view, path);
    int fd =
        geteuid() == 0 && view->uid != 0 ? open_as_owner(view, whole) : open_regular(view, whole);
    free(whole);
    return fd;
}

/* A folder's two times move together when it gains an entry, and apart when it is renamed. */
static bool has_changed(const struct file_view *view, const char *path, int flags,
                        uint64_t since_ns)
{
    struct stat status;
    int place = locate(view, path, flags);
    bool is_known = place >= 0 && fstat(place, &status) == 0;
    if (place >= 0)
        close(place);
    return !is_known ||
           ((uint64_t)status.st_ctim.tv_sec * SECOND + (uint64_t)status.st_ctim.tv_nsec >
                since_ns &&
            (!S_ISDIR(status.st_mode) || status.st_ctim.tv_sec != status.st_mtim.tv_sec ||
             status.st_ctim.tv_nsec != status.st_mtim.tv_nsec));
}

bool file_view_has_changed(const struct file_view *view, const char *path, uint64_t since_ns)
{
    char *whole = whole_path(view, path);
    bool is_changed = has_changed(view, whole, 0, since_ns);
    for (char *end = strchr(whole, 0); !is_changed && end && end > whole;
         end = strrchr(whole, '/')) {
        *end = 0;
        is_changed = has_changed(view, whole, O_NOFOLLOW, since_ns);
    }
    free(whole);
    return is_changed;
}
