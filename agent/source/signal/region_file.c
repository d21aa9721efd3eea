#include "agent/source/signal/region_file.h"

#include "agent/inject/port.h"
#include "agent/source/signal/join_server.h"
#include "preload/walk/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* ulimit -f holds for a file in memory too. Its soft limit is meant for what we write to disk. */
static size_t grow(int fd)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    size_t size = sizeof(struct region);
    getrlimit(RLIMIT_FSIZE, &limit);
    while (size > limit.rlim_max && size > REGION_LEAST_SIZE)
        size -= RING_SIZE;
    bool is_raised = size > limit.rlim_cur &&
                     setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    errno = EFBIG;
    bool is_grown = size <= limit.rlim_max && ftruncate(fd, (off_t)size) == 0;
    if (is_raised)
        setrlimit(RLIMIT_FSIZE, &limit);
    return is_grown ? size : 0;
}

/* It need only differ from those of other recordings. */
static uint64_t invent_identity(void)
{
    return hash_word(hash_word(clock_read(CLOCK_REALTIME), clock_now()), (uint64_t)getpid()) | 1;
}

struct region *region_file_make(const struct settings *settings, int *fd, struct error *error)
{
    struct region *region = NULL;
    *fd = memfd_create(REGION_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    size_t size = *fd < 0 ? 0 : grow(*fd);
    if (size && fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        region = region_map(*fd, size, NULL);
    if (region) {
        region->version = WIRE_VERSION;
        size_t rings_end = offsetof(struct region, feed_bytes);
        region->rings_missing = size < rings_end ? (uint32_t)((rings_end - size) / RING_SIZE) : 0;
        region->feed.recorder = port_own_identity();
        region->feed.descriptor = *fd;
        region->feed.identity = size == sizeof *region ? invent_identity() : 0;
        region->settings = *settings;
    } else if (errno == EFBIG) {
        error_set(error,
                  "the limit on file sizes leaves no room for shared memory (raise "
                  "`ulimit -f` to %zu KiB)",
                  REGION_LEAST_SIZE / 1024);
    } else {
        error_set(error, "cannot make shared memory: %s", strerror(errno));
    }
    return region;
}
