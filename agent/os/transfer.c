#include "agent/os/transfer.h"

#include "agent/os/proc.h"
#include "agent/os/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A descriptor would stay with the program that it was opened on, so none is kept. */
static ssize_t through_proc(pid_t id, int access, char *ours, const struct iovec *theirs,
                            size_t count)
{
    int fd = open(proc_path(id, "mem").text, access | O_CLOEXEC);
    if (fd < 0) {
        errno = errno == EACCES ? EPERM : errno == ENOENT ? ESRCH : errno;
        return -1;
    }
    ssize_t done = 0, size = 0;
    for (const struct iovec *piece = theirs; piece < theirs + count; piece++) {
        size = access == O_RDONLY ? pread(fd, ours + done, piece->iov_len, (off_t)piece->iov_base)
                                  : pwrite(fd, ours + done, piece->iov_len, (off_t)piece->iov_base);
        done += size > 0 ? size : 0;
        if (size != (ssize_t)piece->iov_len)
            break;
    }
    close(fd);
    errno = size ? EFAULT : ESRCH;
    return done ? done : -1;
}

ssize_t transfer_read(pid_t id, struct iovec ours, const struct iovec *theirs, size_t count)
{
    return seccomp_allows(SYS_process_vm_readv)
               ? process_vm_readv(id, &ours, 1, theirs, count, 0)
               : through_proc(id, O_RDONLY, ours.iov_base, theirs, count);
}

ssize_t transfer_write(pid_t id, struct iovec ours, struct iovec theirs)
{
    return seccomp_allows(SYS_process_vm_writev)
               ? process_vm_writev(id, &ours, 1, &theirs, 1, 0)
               : through_proc(id, O_WRONLY, ours.iov_base, &theirs, 1);
}
