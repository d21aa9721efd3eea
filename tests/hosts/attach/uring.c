/* uring CASE: an event loop on io_uring, which computes for a while after each timeout. */
#include "preload/wire/clock.h"
#include "tests/hosts/attach/host.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    WAIT_MS = 40,
    MOST_EARLY_RETURNS = 2, /* one for the injection, and one for the thread's own timer */
};

static struct __kernel_timespec timeout = {.tv_nsec = WAIT_MS * MILLISECOND};

static struct {
    long fd;
    struct io_uring_params terms;
    char *queues;
    struct io_uring_sqe *entries;
} ring;

static _Atomic unsigned *word(unsigned offset)
{
    return (_Atomic unsigned *)(ring.queues + offset);
}

static void *map(off_t part)
{
    void *pages = mmap(NULL, 1024, PROT_READ | PROT_WRITE, MAP_SHARED, (int)ring.fd, part);
    host_require(pages != MAP_FAILED, "a part of the ring");
    return pages;
}

static void set_up(unsigned flags)
{
    ring.terms = (struct io_uring_params){.flags = flags, .sq_thread_idle = 100000};
    ring.fd = syscall(SYS_io_uring_setup, 1, &ring.terms);
    host_require(ring.fd >= 0, "io_uring");
    ring.queues = map(IORING_OFF_SQ_RING);
    ring.entries = map(IORING_OFF_SQES);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    host_ready();
}

static bool is_done(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1);
}

static void queue(uint8_t operation, uint8_t flags)
{
    bool is_timeout = operation == IORING_OP_TIMEOUT;
    *ring.entries = (struct io_uring_sqe){.opcode = operation,
                                          .flags = flags,
                                          .addr = is_timeout * (uint64_t)&timeout,
                                          .len = is_timeout};
    ++*word(ring.terms.sq_off.tail);
}

static long enter(unsigned submits, unsigned awaits, unsigned flags)
{
    return syscall(SYS_io_uring_enter, ring.fd, submits, awaits,
                   flags | (awaits ? IORING_ENTER_GETEVENTS : 0), NULL, 0L);
}

static bool take_completion(void)
{
    bool is_there = *word(ring.terms.cq_off.head) != *word(ring.terms.cq_off.tail);
    *word(ring.terms.cq_off.head) += is_there;
    return is_there;
}

static OWN_FRAME void busy(void)
{
    uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + 3 * MILLISECOND;
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
        host_compute(100000);
}

static void wait_apart(uint8_t operation, uint8_t flags, unsigned wakes)
{
    queue(operation, flags);
    host_require(enter(1, 0, wakes) == 1, "submitting");
    host_require(enter(0, 1, 0) == 0 && take_completion(), "the wait");
}

/* The kernel starts a worker for the first request. */
static void waits(void)
{
    set_up(0);
    wait_apart(IORING_OP_NOP, IOSQE_ASYNC, 0);
    for (; !is_done(); busy())
        wait_apart(IORING_OP_TIMEOUT, 0, 0);
}

static void submits_and_waits(void)
{
    set_up(0);
    for (unsigned early = 0; !is_done(); busy()) {
        queue(IORING_OP_TIMEOUT, 0);
        host_require(enter(1, 1, 0) == 1, "the count");
        while (!take_completion())
            host_require(++early <= MOST_EARLY_RETURNS && enter(0, 1, 0) == 0, "the wait");
    }
}

static void submits_for_long(void)
{
    timeout.tv_sec = 1000;
    submits_and_waits();
}

/* A thread of the kernel's spins beside it. */
static void polled(void)
{
    set_up(IORING_SETUP_SQPOLL);
    wait_apart(IORING_OP_NOP, 0, IORING_ENTER_SQ_WAKEUP);
    while (!is_done())
        busy();
}

int main(int argc, char **argv)
{
    static const struct host_case cases[] = {{"waits", waits},
                                             {"submits_and_waits", submits_and_waits},
                                             {"submits_for_long", submits_for_long},
                                             {"polled", polled},
                                             {NULL, NULL}};
    return host_run_case(cases, argc, argv);
}
