/* `crowd thread|fork|vfork|spawn N` computes a little, has N threads or children at once, and
 * computes again. It fails if one cannot be started. */
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int gate[2];

static void *await_end(void *argument)
{
    char byte;
    return read(gate[0], &byte, 1) < 0 ? NULL : argument;
}

static bool start(const char *kind)
{
    pthread_t thread;
    pid_t child;
    if (strcmp(kind, "thread") == 0)
        return pthread_create(&thread, NULL, await_end, NULL) == 0;
    if (strcmp(kind, "spawn") == 0)
        return posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, NULL) == 0;
    if ((child = strcmp(kind, "vfork") == 0 ? vfork() : fork()) == 0) // NOLINT(clang-analyzer-*)
        _exit(EXIT_SUCCESS); /* it counts until it is collected */
    return child > 0;
}

static __attribute__((noinline)) void compute(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (volatile unsigned step = 0; step < 50000; step++)
            continue;
}

static __attribute__((noinline)) void when_crowded(void)
{
    compute();
}

int main(int argc, char **argv)
{
    if (argc != 3 || pipe(gate) != 0)
        return EXIT_FAILURE;
    compute();
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        if (!start(argv[1])) {
            fprintf(stderr, "%ld could not be started\n", left);
            return EXIT_FAILURE;
        }
    }
    when_crowded();
    while (wait(NULL) > 0)
        continue;
    return EXIT_SUCCESS;
}
