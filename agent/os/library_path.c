#include "agent/os/library_path.h"

#include "collapse/base/alloc.h"
#include "preload/arch/arch.h"
#include "preload/wire/executable.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *library_path_for(enum libc_kind libc, struct error *error)
{
    static const char *const places[] = {"", "../lib/"};
    static char paths[LIBC_UNSUITED][PATH_MAX];
    const char *name = libc_library_name(libc);
    char *found = paths[libc];
    char folder[PATH_MAX] = "/";
    if (realpath("/proc/self/exe", folder))
        *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char *candidate = alloc_format("%s/%s%s", folder, places[i], name);
        struct stat file;
        bool exists =
            realpath(candidate, found) && stat(found, &file) == 0 && S_ISREG(file.st_mode);
        free(candidate);
        if (exists)
            return found;
    }
    if (libc == LIBC_MUSL && !LIBC_HAS_MUSL_PORT)
        error_set(error, LIBC_NO_MUSL_PORT CPU_NAME);
    else
        error_set(error, "%s is neither in %s nor in %s/../lib; %srun `make install`", name, folder,
                  folder, libc == LIBC_MUSL ? "install musl-gcc (Debian's musl-tools) and " : "");
    return NULL;
}

const char *library_path(struct error *error)
{
    const char *for_musl = executable_judge(AT_FDCWD, "/bin/sh") == EXECUTABLE_MUSL
                               ? library_path_for(LIBC_MUSL, error)
                               : NULL;
    return for_musl ? for_musl : library_path_for(LIBC_GLIBC, error);
}
