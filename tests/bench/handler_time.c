/* Times a profiler's handler. The file named by HANDLER_TIMES gets each sample's nanoseconds. */
#include "preload/wire/clock.h"
#include "tests/bench/wrapping.h"

static void timed(int number, siginfo_t *info, void *context)
{
    static __thread uint64_t took __attribute__((tls_model("initial-exec")));
    uint64_t began = clock_now();
    handler(number, info, context);
    took += clock_now() - began;
    if (!ends_sample(number, info))
        return;
    put_word((uint32_t)took);
    took = 0;
}

__attribute__((constructor)) static void start(void)
{
    wrap(getenv("HANDLER_TIMES"), timed);
}
