/* Gives SIGPROF its default action where no hook can see it, and computes. */
#include "preload/arch/self.h"

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

int main(void)
{
    const uint64_t by_default[4] = {0};
    kernel_call(SYS_rt_sigaction, SIGPROF, (long)by_default, 0, sizeof(uint64_t), 0, 0);
    while (clock() < CLOCKS_PER_SEC / 3)
        for (volatile unsigned step = 0; step < 50000; step++)
            continue;
    return 0;
}
