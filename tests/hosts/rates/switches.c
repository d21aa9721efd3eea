/* Two processes on one CPU that wake each other. Prints the nanoseconds of CPU time for a turn. */
#include "preload/wire/clock.h"
#include "tests/hosts/attach/host.h"

#include <sched.h>

enum {
    TURNS = 400000
};

int main(void)
{
    int there[2], back[2];
    char byte = 0;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    host_require(sched_setaffinity(0, sizeof one, &one) == 0 && !pipe(there) && !pipe(back),
                 "setup");
    bool is_first = fork() != 0;
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned i = 0; i < TURNS; i++)
        host_require(is_first ? write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1
                              : read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1,
                     "the pipes");
    if (is_first)
        printf("%.0f\n", (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began) / TURNS);
    return EXIT_SUCCESS;
}
