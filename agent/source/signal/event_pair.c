#include "agent/source/signal/event_pair.h"

#include "agent/os/perf.h"
#include "preload/wire/schedule.h"

#include <errno.h>
#include <fcntl.h>

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* Periods are kept clear of the ratios with a denominator up to this. */
    LONGEST_CYCLE = 8,
    /* The clearance is at most one part in so many of a period, so that most draws pass. */
    CLEARANCE_PARTS = 64,
};

/* Holds the place of EVENT_DESCRIPTOR between uses. */
static int placeholder = -1;

/* With system time included, a signal could be raised on the way into a sleep, and end it. */
int event_pair_open_one(pid_t tid, uint64_t period_ns)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    perf_event_remove_on_exec(&attributes);
    return perf_open_event(attributes, tid);
}

/* A first real event takes milliseconds, for which the program's start would wait. The kernel looks
 * for the thread only after it has checked our rights and the attributes. */
int event_pair_prepare(void)
{
    if (event_pair_open_one(INT32_MAX, SECOND) < 0 && errno != ESRCH)
        return errno;
    placeholder = eventfd(0, EFD_CLOEXEC);
    int place = fcntl(placeholder, F_DUPFD_CLOEXEC, EVENT_DESCRIPTOR);
    if (place == EVENT_DESCRIPTOR)
        return 0;
    close(place);
    close(placeholder);
    return EMFILE;
}

void event_pair_finish(void)
{
    close(EVENT_DESCRIPTOR);
    close(placeholder);
}

/* Returns the event, or -1 with errno set. */
static int start_event(pid_t tid, uint64_t period_ns, uint64_t lease_ns)
{
    int event = event_pair_open_one(tid, period_ns);
    if (event < 0)
        return -1;
    bool is_started = fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
                      fcntl(event, F_SETSIG, EVENT_SIGNAL) == 0 &&
                      dup3(event, EVENT_DESCRIPTOR, O_CLOEXEC) >= 0 &&
                      fcntl(EVENT_DESCRIPTOR, F_SETFL, O_ASYNC) == 0 &&
                      ioctl(event, PERF_EVENT_IOC_REFRESH, lease_ns / period_ns) == 0;
    int failure = errno;
    dup3(placeholder, EVENT_DESCRIPTOR, O_CLOEXEC);
    if (!is_started)
        close(event);
    errno = failure;
    return is_started ? event : -1;
}

static void replace(int *slot, int event)
{
    if (*slot >= 0)
        close(*slot);
    *slot = event;
}

/* The two start together. If their periods were nearly in a simple ratio, they would meet again and
 * again, and up to half of the signals would be lost. */
static bool keep_meeting(const uint64_t periods_ns[2])
{
    uint64_t first = periods_ns[0];
    uint64_t clearance = MIN(SIGNAL_DELIVERY, first / CLEARANCE_PARTS);
    for (uint64_t cycle = 1; cycle <= LONGEST_CYCLE; cycle++)
        if ((cycle * periods_ns[1] + clearance) % first < 2 * clearance)
            return true;
    return false;
}

void event_pair_draw(double rate, unsigned short random[3], uint64_t periods_ns[2])
{
    do {
        double second = mean_part_of_second(rate) * (1 + 4 * erand48(random)) / 3;
        periods_ns[0] = (uint64_t)(SECOND / (rate * (1 - second)));
        periods_ns[1] = (uint64_t)(SECOND / (rate * second));
    } while (keep_meeting(periods_ns));
}

bool event_pair_renew(struct event_pair *pair, pid_t tid, double rate, unsigned short random[3],
                      uint64_t lease_ns)
{
    uint64_t periods_ns[2];
    event_pair_draw(rate, random, periods_ns);
    for (size_t i = 0; i < 2; i++) {
        int event = start_event(tid, periods_ns[i], lease_ns);
        if (event < 0) {
            int failure = errno;
            event_pair_close(pair);
            errno = failure;
            return false;
        }
        replace(&pair->events[i], event);
    }
    return true;
}

void event_pair_close(struct event_pair *pair)
{
    replace(&pair->events[0], -1);
    replace(&pair->events[1], -1);
}
