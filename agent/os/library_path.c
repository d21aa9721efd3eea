#include "agent/os/library_path.h"

#include "collapse/base/alloc.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *library_path(struct error *error)
{
    static const char *const places[] = {"libluasamp.so", "../lib/libluasamp.so"};
    static char found[PATH_MAX];
    char folder[PATH_MAX] = "/";
    if (realpath("/proc/self/exe", folder))
        *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char *candidate = alloc_format("%s/%s", folder, places[i]);
        struct stat file;
        bool exists =
            realpath(candidate, found) && stat(found, &file) == 0 && S_ISREG(file.st_mode);
        free(candidate);
        if (exists)
            return found;
    }
    error_set(error, "libluasamp.so is neither in %s nor in %s/../lib; run `make install`", folder,
              folder);
    return NULL;
}
