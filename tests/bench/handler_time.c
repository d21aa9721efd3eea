/* Preloaded in front of libluasamp.so, times its signal handler for each sample. The file named by
 * HANDLER_TIMES, made by the caller, gets 32-bit words: a count, then that many nanoseconds. */
#include "preload/wire/clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void (*handler)(int, siginfo_t *, void *);
static _Atomic uint32_t *words;
static size_t word_count;

/* Between perf events, the timer's signals seldom take a sample. Their time goes to the next. */
static void timed(int number, siginfo_t *info, void *context)
{
    static __thread uint64_t carried __attribute__((tls_model("initial-exec")));
    uint64_t began = clock_now();
    handler(number, info, context);
    uint64_t took = carried + clock_now() - began;
    carried = number == SIGURG && info->si_code == SI_TIMER ? took : 0;
    if (carried)
        return;
    uint32_t at = 1 + words[0]++;
    if (at < word_count)
        words[at] = (uint32_t)took;
}

__attribute__((constructor)) static void wrap(void)
{
    /* The library stands in for sigaction, and for syscall too. */
    long (*call)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
    struct {
        void (*handler)(int, siginfo_t *, void *);
        uint64_t flags, restorer, mask;
    } action = {0};
    const char *path = getenv("HANDLER_TIMES");
    call(SYS_rt_sigaction, SIGURG, NULL, &action, sizeof action.mask);
    int number = action.flags & SA_SIGINFO ? SIGURG : SIGPROF;
    if (!path || call(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask) != 0 ||
        !(action.flags & SA_SIGINFO))
        return;
    int fd = open(path, O_RDWR);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (words == MAP_FAILED)
        abort();
    close(fd);
    word_count = size / sizeof *words;
    handler = action.handler;
    action.handler = timed;
    call(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
}
