/* empty_handler SECONDS: what the kernel takes from a thread to deliver luasamp's signals at 99 Hz
 * to a handler that does nothing. The thread reads the clock while it goes through more memory
 * than its caches hold, and notes each gap.
 *
 * Prints three medians in microseconds: the gaps with a perf event's signal, those with the
 * timer's, and those of ticks that brought no signal. The first is 0 without perf events. */
#include "agent/source/signal/event_pair.h"
#include "preload/libc/libc.h"
#include "preload/wire/schedule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RATE = 99,
    MOST_GAPS = 1 << 16,
    WORDS = 1 << 20,
    STRIDE = 4099,
};

enum cause {
    EVENT,
    TIMER,
    TICK,
    CAUSES
};

static struct gaps {
    size_t count;
    uint64_t ns[MOST_GAPS];
} gaps[CAUSES];

static volatile sig_atomic_t cause = TICK;
static volatile uint64_t memory[WORDS];

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    cause = info->si_code == SI_TIMER ? TIMER : EVENT;
}

static int by_value(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static double median(struct gaps *of)
{
    qsort(of->ns, of->count, sizeof *of->ns, by_value);
    uint64_t middle = of->ns[of->count / 2];
    return (double)middle / MICROSECOND;
}

static bool start_signals(uint64_t duration_ns)
{
    static char stack[1 << 16];
    pid_t tid = (pid_t)syscall(SYS_gettid);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = EVENT_SIGNAL};
    struct itimerspec period = {clock_timespec(SECOND / RATE), clock_timespec(SECOND / RATE)};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct event_pair pair = {{-1, -1}};
    timer_t timer;
    libc_direct_event(&event, tid);
    sigfillset(&action.sa_mask);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(EVENT_SIGNAL, &action, NULL);
    if (!event_pair_prepare())
        event_pair_renew(&pair, tid, RATE, (unsigned short[3]){1}, 2 * duration_ns);
    return timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0 &&
           timer_settime(timer, 0, &period, NULL) == 0;
}

int main(int argc, char **argv)
{
    uint64_t duration_ns = argc > 1 ? strtoul(argv[1], NULL, 10) * SECOND : SECOND;
    if (!start_signals(duration_ns))
        return EXIT_FAILURE;
    uint64_t last = clock_now(), end = last + duration_ns, tick = 0, longest = 0;
    for (size_t at = 0; last < end; at = (at + STRIDE) % WORDS) {
        /* An interruption may come between any two of these, so it shows in one of two turns. */
        enum cause seen = (enum cause)cause;
        uint64_t coarse = clock_read(CLOCK_MONOTONIC_COARSE), now = clock_now();
        uint64_t gap = now - last > longest ? now - last : longest;
        longest = now - last;
        if (seen != TICK || coarse != tick) {
            gaps[seen].ns[gaps[seen].count++ % MOST_GAPS] = gap;
            cause = TICK;
        }
        memory[at]++;
        tick = coarse;
        last = now;
    }
    for (unsigned i = 0; i < CAUSES; i++)
        gaps[i].count = gaps[i].count < MOST_GAPS ? gaps[i].count : MOST_GAPS;
    printf("%.2f %.2f %.2f\n", median(&gaps[EVENT]), median(&gaps[TIMER]), median(&gaps[TICK]));
    return EXIT_SUCCESS;
}
