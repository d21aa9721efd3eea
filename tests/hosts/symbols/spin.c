/* Spins in a static function and one inlined into it, which only a debug file can name. With an
 * argument it ends after a moment. */
#include <stdio.h>
#include <time.h>

#ifndef OUTER
#define OUTER outer_work
#define INNER inner_work
#endif

static inline __attribute__((always_inline)) void INNER(int is_brief)
{
    while (!is_brief || clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

static __attribute__((noinline)) void OUTER(int is_brief)
{
    INNER(is_brief);
}

int main(int argc, char **argv)
{
    (void)argv;
    puts("ready");
    fflush(stdout);
    OUTER(argc > 1);
    return 0;
}
