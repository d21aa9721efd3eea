/* Works for a while, then loads zlib and works in that. It seldom reads its CPU clock: on a busy
 * CPU a thread is switched out at that call, and a tracer then finds it there. */
#include "preload/wire/clock.h"

#include <dlfcn.h>

int main(void)
{
    static unsigned char bytes[1 << 20];
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < 100 * MILLISECOND)
        for (volatile int turn = 0; turn < 2000000; turn++)
            continue;
    unsigned long (*sum)(unsigned long, const unsigned char *, size_t) =
        dlsym(dlopen("libz.so.1", RTLD_NOW), "adler32_z");
    while (sum && clock_read(CLOCK_THREAD_CPUTIME_ID) < 700 * MILLISECOND)
        for (int turn = 0; turn < 100; turn++)
            sum(1, bytes, sizeof bytes);
    return !sum;
}
