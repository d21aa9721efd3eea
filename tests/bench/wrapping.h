/* For a library that is preloaded in front of a profiler, and measures its signal handler. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

static signal_handler *handler;                /* the profiler's */
static long (*real_syscall)(long number, ...); /* luasamp stands in for sigaction, and for this */
static _Atomic uint32_t *words;
static size_t word_count;

/* Between perf events, the timer's signals seldom take a sample. They count with the next. */
static inline bool ends_sample(int number, const siginfo_t *info)
{
    return number != SIGURG || info->si_code != SI_TIMER;
}

/* The file, made by the caller, gets 32-bit words: a count, and then so many of these. */
static inline void put_word(uint32_t word)
{
    uint32_t at = 1 + words[0]++;
    if (at < word_count)
        words[at] = word;
}

/* False if no file is named, or no profiler runs. */
static inline bool wrap(const char *path, signal_handler *wrapper)
{
    struct {
        signal_handler *handler;
        uint64_t flags, restorer, mask;
    } action = {0};
    real_syscall = dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
    real_syscall(SYS_rt_sigaction, SIGURG, NULL, &action, sizeof action.mask);
    int number = action.flags & SA_SIGINFO ? SIGURG : SIGPROF;
    if (!path || real_syscall(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask) != 0 ||
        !(action.flags & SA_SIGINFO))
        return false;
    int fd = open(path, O_RDWR);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (words == MAP_FAILED)
        abort();
    close(fd);
    word_count = size / sizeof *words;
    handler = action.handler;
    action.handler = wrapper;
    return real_syscall(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask) == 0;
}
