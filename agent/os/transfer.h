/* Copying from and to another process. Docker's filter long allowed ptrace but not the calls for
 * this, so where those are refused it goes through /proc. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

/* Fills `ours` from the pieces, up to the first byte that cannot be read. Returns how many bytes,
 * or -1 with errno set if there are none. */
ssize_t transfer_read(pid_t id, struct iovec ours, const struct iovec *theirs, size_t count);

ssize_t transfer_write(pid_t id, struct iovec ours, struct iovec theirs);
