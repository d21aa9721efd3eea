/* waits CASE [THREADS [ROUNDS]]: a native program that is mostly off the CPU. The main thread only
 * waits for the others. Each of those starts when the input ends, and prints "ELAPSED tid
 * elapsed_us cpu_us paused_us". The last is the part of its CPU time in which the machine stood
 * still. */
#include "preload/wire/clock.h"
#include "tests/hosts/offcpu/nap.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PART __attribute__((noinline)) static void

enum {
    MAX_THREADS = 2000
};

#define LONGEST_STEP (5 * MILLISECOND)

static _Thread_local uint64_t paused_ns;
static long rounds;
static void (*round_of_case)(void);

PART brief(long microseconds)
{
    nap("brief", microseconds);
}

PART lengthy(long microseconds)
{
    nap("lengthy", microseconds);
}

PART compute(uint64_t microseconds)
{
    uint64_t now_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t end_ns = now_ns + microseconds * MICROSECOND; now_ns < end_ns;) {
        for (volatile int i = 0; i < 50000; i++)
            continue;
        uint64_t step_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - now_ns;
        paused_ns += step_ns > LONGEST_STEP ? step_ns : 0;
        now_ns += step_ns;
    }
}

PART read_zeros(void)
{
    static char zeros[4 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    uint64_t end_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) + 10 * MILLISECOND;
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        if (read(fd, zeros, sizeof zeros) < 0)
            abort();
    close(fd);
}

/* With equal waits the threads would keep in step, and one poll of all would be a single sample. */
static void split(void)
{
    brief(1000 * (2 + random() % 3));
    lengthy(1000 * (3 + random() % 9));
}

static void mix(void)
{
    for (int i = 0; i < 4; i++)
        brief(1000);
    lengthy(20000);
}

static void wall(void)
{
    compute(15000 + (uint64_t)random() % 10000);
    lengthy(30000);
}

static void kernel(void)
{
    compute(10000);
    read_zeros();
}

static void flood(void)
{
    for (int i = 0; i < 100; i++)
        brief(20);
}

PART idle(void)
{
    pause();
}

static void crowd(void)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (pthread_mutex_trylock(&turn) != 0)
        idle();
    for (;;)
        split();
}

static void *run(void *unused)
{
    uint64_t began_ns = clock_now();
    while (read(STDIN_FILENO, (char[1]){0}, 1) > 0)
        continue;
    for (long i = 0; i < rounds; i++)
        round_of_case();
    printf("ELAPSED %ld %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", syscall(SYS_gettid),
           (clock_now() - began_ns) / MICROSECOND,
           clock_read(CLOCK_THREAD_CPUTIME_ID) / MICROSECOND, paused_ns / MICROSECOND);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*round)(void);
    } cases[] = {{"split", split}, {"mix", mix},   {"wall", wall},  {"kernel", kernel},
                 {"flood", flood}, {"idle", idle}, {"crowd", crowd}};
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            round_of_case = cases[i].round;
    long count = argc > 2 ? atol(argv[2]) : 1;
    rounds = argc > 3 ? atol(argv[3]) : 1000000;
    if (!round_of_case || count > MAX_THREADS)
        return 2;

    pthread_t threads[MAX_THREADS];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, NULL) != 0)
            return 1;
    puts("ready");
    fflush(stdout);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
