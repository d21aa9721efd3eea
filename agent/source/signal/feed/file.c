#include "agent/source/signal/feed/file.h"

#include "agent/os/maps.h"
#include "agent/os/proc.h"
#include "agent/source/signal/join_server.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool feed_file_read(const struct feed_file *file, uint64_t offset, void *out, size_t size)
{
    return pread(file->fd, out, size, (off_t)(file->base + offset)) == (ssize_t)size;
}

bool feed_file_write(const struct feed_file *file, uint64_t offset, const void *bytes, size_t size)
{
    return pwrite(file->fd, bytes, size, (off_t)(file->base + offset)) == (ssize_t)size;
}

bool feed_file_read_head(const struct feed_file *file, struct region *head)
{
    return feed_file_read(file, 0, head, REGION_HEAD_SIZE) && head->feed.identity == file->identity;
}

void feed_file_close(struct feed_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

/* Any process in the recording can have named the descriptor. So it must lead to a file in memory,
 * and to the one that this process has mapped. */
static int open_recorders_file(pid_t id, const struct port_recording *recording)
{
    struct maps maps;
    struct stat status;
    if (!recording->recorder || !maps_read(id, &maps))
        return -1;
    const struct mapping *mapping = maps_find(&maps, recording->region);
    uint64_t inode = mapping && mapping->start == recording->region && mapping->writable &&
                             strcmp(mapping->path, "/memfd:" REGION_FILE_NAME) == 0
                         ? mapping->inode
                         : 0;
    maps_free(&maps);
    int place = open(proc_path(recording->recorder, "fd/%d", recording->descriptor).text,
                     O_PATH | O_CLOEXEC);
    if (place >= 0 && (fstat(place, &status) != 0 || status.st_ino != inode || status.st_nlink)) {
        close(place);
        return -1;
    }
    int fd = proc_reopen(place, O_RDWR, NULL);
    int seals = fd >= 0 ? fcntl(fd, F_GET_SEALS) : 0;
    if (fd >= 0 && (seals < 0 || !(seals & F_SEAL_GROW))) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool keep_if_right(struct feed_file *file)
{
    uint64_t identity;
    if (file->fd < 0)
        return false;
    if (feed_file_read(file, offsetof(struct region, feed.identity), &identity, sizeof identity) &&
        identity == file->identity)
        return true;
    feed_file_close(file);
    errno = ESRCH;
    return false;
}

/* A descriptor of a process's memory never leads into a later program of that process. */
bool feed_file_open(struct feed_file *file, pid_t pid, const struct port_recording *recording)
{
    pid_t id = proc_live_thread(pid);
    *file = (struct feed_file){open_recorders_file(id, recording), 0, recording->identity};
    if (keep_if_right(file))
        return true;
    file->fd = open(proc_path(id, "mem").text, O_RDWR | O_CLOEXEC);
    file->base = recording->region;
    return keep_if_right(file);
}
