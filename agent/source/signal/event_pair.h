/* Two perf events that together signal one thread at a given rate, at moments that no program can
 * keep step with.
 *
 * An event's period is fixed while it runs. So the rate is split between two at random, and split
 * anew every so often. Whatever the split, each signal stands for the same CPU time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct event_pair {
    int events[2]; /* -1 for none */
};

#define EVENT_PAIR_NONE ((struct event_pair){{-1, -1}})

/* 0 if events are allowed and EVENT_DESCRIPTOR is now held for them; else an errno. */
int event_pair_prepare(void);
void event_pair_finish(void);

/* One event of that kind, disabled. -1 with errno set if it is refused. */
int event_pair_open_one(pid_t tid, uint64_t period_ns);

/* Two random periods that together give the rate. `random` is erand48's state. */
void event_pair_draw(double rate, unsigned short random[3], uint64_t periods_ns[2]);

/* Starts or replaces both, with a new draw. The events end by themselves after `lease_ns` of the
 * thread's CPU time. False with errno set, and none left, on failure. */
bool event_pair_renew(struct event_pair *pair, pid_t tid, double rate, unsigned short random[3],
                      uint64_t lease_ns);
void event_pair_close(struct event_pair *pair);
