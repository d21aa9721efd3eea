/* A program cannot step itself on arm64. A timer that is set anew after each signal comes close. */
#include "preload/arch/self.h"

#include <signal.h>
#include <string.h>
#include <time.h>

enum {
    FIRST_DELAY_NS = 20 * 1000,
    LONGEST_DELAY_NS = 2 * 1000 * 1000,
};

static int timer;
static long delay_ns;

static void wait_again(void)
{
    struct itimerspec once = {.it_value.tv_nsec = delay_ns};
    kernel_call(SYS_timer_settime, timer, 0, (long)&once, 0, 0, 0);
}

bool cpu_start_stepping(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTRAP};
    if (kernel_call(SYS_timer_create, CLOCK_MONOTONIC, (long)&event, (long)&timer, 0, 0, 0) != 0)
        return false;
    delay_ns = FIRST_DELAY_NS;
    wait_again();
    return true;
}

/* On a slow machine the timer is due again before the handler has returned. */
bool cpu_keep_stepping(const ucontext_t *context)
{
    static char before[CPU_CONTEXT_REGISTERS_SIZE];
    const char *now = (const char *)context + CPU_CONTEXT_REGISTERS;
    bool has_moved = memcmp(before, now, sizeof before) != 0;
    memcpy(before, now, sizeof before);
    if (!has_moved && delay_ns < LONGEST_DELAY_NS)
        delay_ns += delay_ns / 2;
    wait_again();
    return has_moved;
}

void cpu_stop_stepping(ucontext_t *context)
{
    (void)context;
    kernel_call(SYS_timer_delete, timer, 0, 0, 0, 0, 0);
}
