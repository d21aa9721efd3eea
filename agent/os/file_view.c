#include "agent/os/file_view.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_GROUPS = 256
};

void file_view_find_root(struct file_view *view)
{
    struct proc_path root = proc_path(view->pid, "root");
    bool is_ours = proc_same_file(root.text, "/proc/self/root", true) &&
                   proc_same_file(proc_path(view->pid, "ns/mnt").text, "/proc/self/ns/mnt", true);
    view->root = is_ours ? -1 : open(root.text, O_PATH | O_CLOEXEC);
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

/* These calls change only the calling thread. */
static int open_as_owner(const struct file_view *view, const char *path)
{
    gid_t groups[MAX_GROUPS];
    int count = getgroups(MAX_GROUPS, groups);
    if (count > 0)
        syscall(SYS_setgroups, 0, NULL);
    setfsgid(view->gid);
    setfsuid(view->uid);
    int fd = proc_reopen(locate(view, path, 0), O_RDONLY, NULL);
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
    int fd = geteuid() == 0 && view->uid != 0 ? open_as_owner(view, whole)
                                              : proc_reopen(locate(view, whole, 0), O_RDONLY, NULL);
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
    if (!is_known)
        return true;
    uint64_t changed_ns = clock_nanoseconds(status.st_ctim);
    return changed_ns > since_ns &&
           (!S_ISDIR(status.st_mode) || changed_ns != clock_nanoseconds(status.st_mtim));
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
