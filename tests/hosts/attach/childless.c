/* Has no child, and checks without pause that it sees no sign of one: no SIGCHLD, nothing to wait
 * for, no second holder of its descriptors, and nobody else who runs its code. */
#include "tests/hosts/attach/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    BALLAST = 32 << 20 /* so that a copy takes a while */
};

static volatile sig_atomic_t has_heard;

static void on_child(int number)
{
    has_heard = number;
}

int main(void)
{
    char *ballast = mmap(NULL, BALLAST, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    volatile long *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    host_require(ballast != MAP_FAILED && shared != MAP_FAILED, "mmap");
    signal(SIGCHLD, on_child);
    host_ready();
    for (long round = 0; !host_is_done; round++) {
        int ends[2];
        char byte;
        host_require(pipe2(ends, O_NONBLOCK) == 0, "pipe");
        host_require(waitpid(-1, NULL, WNOHANG) == -1, "a child to wait for");
        host_compute(20000);
        host_require(*(volatile int *)&errno == ECHILD, "errno");
        host_require((*shared)++ == round, "shared memory");
        close(ends[1]);
        host_require(read(ends[0], &byte, 1) == 0, "a pipe stayed open");
        close(ends[0]);
    }
    host_require(!has_heard, "SIGCHLD");
    return host_finish();
}
