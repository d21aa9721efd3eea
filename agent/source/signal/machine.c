#include "agent/source/signal/machine.h"

#include "agent/os/access.h"
#include "agent/os/kernel.h"
#include "agent/os/trace.h"
#include "agent/source/signal/event_pair.h"
#include "preload/wire/schedule.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRIAL_TIME (200 * MILLISECOND)
#define TRIAL_INTERVAL (100 * MICROSECOND)

bool machine_allows_attach(struct error *error)
{
    /* Yama's first level would let us trace the child below, and nothing else. */
    if (access_yama_scope() == 1 && geteuid() != 0)
        return error_set(error, "Yama forbids attaching (kernel.yama.ptrace_scope is 1): start the "
                                "program with `luasamp record -- COMMAND`, or run luasamp as root");
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        return error_set(error, "cannot start a process to try it on: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    bool is_allowed = trace_seize(child, 0, error);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_allowed;
}

bool machine_spares_system_calls(struct error *error)
{
    return !kernel_is_before(5, 9) ||
           error_set(error,
                     "before Linux 5.9 (this is %s) a sample can end a program's wait with EINTR; "
                     "--engine ptrace does not",
                     kernel_release());
}

static volatile sig_atomic_t expiries;

static void count_expiry(int number)
{
    (void)number;
    expiries++;
}

static void listen_for_expiries(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGURG);
    sigprocmask(SIG_UNBLOCK, &wanted, NULL);
    signal(SIGURG, count_expiry);
}

/* Computes for a while, and gives the signals per second of that, to the nearest ten. */
static unsigned measure_rate(void)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID), spent;
    expiries = 0;
    /* Reading this clock ends a time slice between ticks, which would then pass us by. */
    while ((spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - began) < TRIAL_TIME)
        for (uint64_t until = clock_now() + TRIAL_TIME / 4; clock_now() < until;) {
        }
    return (unsigned)(((uint64_t)expiries * SECOND / spent + 5) / 10 * 10);
}

unsigned machine_timer_rate(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    const struct timespec interval = clock_timespec(TRIAL_INTERVAL);
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return 0;
    listen_for_expiries();
    timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL);
    unsigned rate = measure_rate();
    timer_delete(timer);
    /* On a busy machine a short trial can get more than its share of ticks. */
    return rate < rate_of_tick() ? rate : rate_of_tick();
}

unsigned machine_event_rate(void)
{
    int event = event_pair_open_one(0, TRIAL_INTERVAL);
    if (event < 0)
        return 0;
    listen_for_expiries();
    bool is_started = fcntl(event, F_SETOWN, getpid()) == 0 &&
                      fcntl(event, F_SETSIG, SIGURG) == 0 && fcntl(event, F_SETFL, O_ASYNC) == 0 &&
                      ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0;
    unsigned rate = is_started ? measure_rate() : 0;
    close(event);
    return rate;
}
