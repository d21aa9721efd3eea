#include "agent/symbols/libdw_access.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define REPLACES(name) __asm__(name) __attribute__((used, visibility("default")))

int open_for_libdw(const char *path, int flags, mode_t mode) REPLACES("open");
int open64_for_libdw(const char *path, int flags, mode_t mode) REPLACES("open64");
void *dlopen_for_libdw(const char *name, int flags) REPLACES("dlopen");

static _Thread_local const struct file_view *acting_for;

void libdw_access_begin(const struct file_view *view)
{
    /* An older libdw has loaded its client already. The profiled command has its own copy. */
    unsetenv("DEBUGINFOD_URLS");
    acting_for = view;
}

void libdw_access_end(void)
{
    acting_for = NULL;
}

int open_for_libdw(const char *path, int flags, mode_t mode)
{
    const struct file_view *view = acting_for;
    if (!view)
        return openat(AT_FDCWD, path, flags, mode);
    acting_for = NULL;
    int fd = file_view_open(view, path);
    /* A container's debug files may be installed outside it. They still have to match. */
    if (fd < 0 && view->root >= 0) {
        struct file_view outside = *view;
        outside.root = -1;
        fd = file_view_open(&outside, path);
    }
    acting_for = view;
    errno = fd < 0 ? ENOENT : 0; /* any other error would end the search */
    return fd;
}

int open64_for_libdw(const char *path, int flags, mode_t mode)
{
    return open_for_libdw(path, flags, mode);
}

void *dlopen_for_libdw(const char *name, int flags)
{
    void *(*next)(const char *, int) = acting_for ? NULL : dlsym(RTLD_NEXT, "dlopen");
    return next ? next(name, flags) : NULL;
}
