/* What the scenarios exec: computes for so many milliseconds with no signal blocked, and if given
 * a second argument prints that; or for "status", the signal settings that it started with. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static __attribute__((noinline)) void after_exec(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile unsigned step = 0; step < 5000; step++)
            continue;
}

static void print_signal_settings(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strstr(line, "SigBlk") || strstr(line, "SigIgn"))
            fputs(line, stdout);
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[2], "status") == 0)
        print_signal_settings();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    after_exec(strtol(argv[1], NULL, 10));
    if (argc > 2)
        puts(argv[2]);
    return EXIT_SUCCESS;
}
