/* When each stack of a profile gained its weight.
 *
 * Times are rounded to steps of 10 ms since the epoch. The list is bounded: when it is full, the
 * step doubles until enough events have become one. No weight is ever lost. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EVENTS_STEP_NS UINT64_C(10000000)

/* Later times are damage, and sums of them could overflow. */
#define EVENTS_LAST_NS (UINT64_C(1) << 62)

enum {
    EVENTS_MOST = 1 << 22,          /* an hour and a half of 8 busy threads */
    EVENTS_MOST_RECORDED = 1 << 19, /* a recording writes them all again every ten seconds */
    EVENTS_MOST_DOUBLINGS = 24,
};

struct event {
    uint32_t stack;
    uint64_t time_ns; /* since the epoch; 0 if unknown */
    uint64_t span_ns; /* the weight is spread evenly over so long; 0 if it is all in one step */
    uint64_t weight;
};

struct events {
    size_t most;        /* 0 stands for EVENTS_MOST */
    unsigned doublings; /* of the step */
    bool has_times;

    /* Private. */
    struct stored_event *items;
    size_t count, capacity;
};

void events_release(struct events *events);

void events_add(struct events *events, struct event event);

/* They stay in the order of adding, which need not be that of time. */
size_t events_count(const struct events *events);
struct event events_at(const struct events *events, size_t number);

uint64_t events_step_ns(const struct events *events);

/* The weight of each of so many stacks. The caller frees them. */
uint64_t *events_totals(const struct events *events, size_t stack_count);

/* Keeps what lies between two times, which are whole steps. */
void events_clip(struct events *events, uint64_t from_ns, uint64_t to_ns);

/* What becomes of one stack's events. They are scaled to the weight, and 0 leaves them out. */
struct events_move {
    uint32_t stack;
    uint64_t weight;
};

/* Adds the events of `from`, whose stacks are numbers of `moves`. A stack without any gets one
 * of unknown time. */
void events_transfer(struct events *into, const struct events *from,
                     const struct events_move *moves, size_t move_count);
