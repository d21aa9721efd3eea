#include "agent/os/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

const char *kernel_release(void)
{
    static struct utsname system;
    return *system.release || uname(&system) == 0 ? system.release : "unknown";
}

bool kernel_is_before(unsigned major, unsigned minor)
{
    char *end;
    unsigned long its_major = strtoul(kernel_release(), &end, 10);
    return *end == '.' &&
           (its_major < major || (its_major == major && strtoul(end + 1, NULL, 10) < minor));
}

static const char *missing_feature(void)
{
    char byte;
    if (getrandom(&byte, sizeof byte, GRND_NONBLOCK) < 0 && errno == ENOSYS)
        return "getrandom";
    int fd = memfd_create("luasamp-trial", MFD_CLOEXEC);
    if (fd < 0)
        return errno == ENOSYS ? "memfd_create" : NULL;
    struct flock lock = {.l_type = F_RDLCK};
    const char *missing = fcntl(fd, F_GET_SEALS) < 0          ? "file seals"
                          : fcntl(fd, F_OFD_GETLK, &lock) < 0 ? "open file description locks"
                                                              : NULL;
    close(fd);
    return missing;
}

bool kernel_suffices(struct error *error)
{
    const char *missing = missing_feature();
    return !missing ||
           error_set(error, "this kernel lacks %s; luasamp needs Linux " KERNEL_OLDEST, missing);
}
