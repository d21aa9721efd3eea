/* elder CASE: meets what differs in an old glibc. test_dist.py builds it against one. */
#include "tests/hosts/attach/host.h"

#include <errno.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

static OWN_FRAME void busy(void)
{
    host_ready();
    while (!host_is_done)
        host_compute(100000);
}

/* The file ./text has no #! line, so only the oldest posix_spawn runs it. */
static void spawn_text(void)
{
    pid_t child;
    int status = 0,
        error = posix_spawn(&child, "./text", NULL, NULL, (char *[]){"text", NULL}, environ);
    host_require(error == ENOEXEC || (waitpid(child, &status, 0) == child && status != 0), "spawn");
}

static int do_nothing(void *unused)
{
    return unused != NULL;
}

/* As the library and the agent do. */
static void raise_after_clone(void)
{
    _Alignas(16) static char stack[16 * 1024];
    signal(SIGUSR1, host_on_signal);
    pid_t child = clone(do_nothing, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL);
    host_require(waitpid(child, NULL, __WALL) == child, "clone");
    host_require(raise(SIGUSR1) == 0 && host_is_done, "raise");
}

#ifndef WITHOUT_THREADS
#include <pthread.h>

static pthread_spinlock_t lock, unlocked;

static void release(int number)
{
    host_is_done = number;
    lock = unlocked;
}

static OWN_FRAME void spin_in_libpthread(void)
{
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    unlocked = lock;
    pthread_spin_lock(&lock);
    signal(SIGUSR1, release);
    host_require(write(STDOUT_FILENO, "ready\n", 6) == 6, "output");
    pthread_spin_lock(&lock);
}
#endif

int main(int argc, char **argv)
{
    static const struct host_case cases[] = {
        {"busy", busy},
        {"spawn_text", spawn_text},
        {"raise_after_clone", raise_after_clone},
#ifndef WITHOUT_THREADS
        {"spin_in_libpthread", spin_in_libpthread},
#endif
        {0},
    };
    return host_run_case(cases, argc, argv);
}
