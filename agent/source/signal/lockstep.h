/* Whether the samples that the kernel's ticks took of one process keep step with what it does.
 *
 * A program that a clock paces may be at the same few points of its round at every tick. That shows
 * in one of three ways. A round of several ticks makes the samples repeat. A round of one tick or
 * less, with a sleep, has ticks meet the process too often or too seldom. One without a sleep
 * leaves samples that hardly change, in a program that keeps reading the clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LOCKSTEP_WINDOW = 256,
    LOCKSTEP_KINDS = 16,
    LOCKSTEP_THREADS = 8,
};

struct lockstep_sample {
    uint64_t tick; /* the number of the tick at which it was taken */
    uint64_t function, weight;
    uint32_t tid;
    bool is_at_tick, is_reading_clock;
};

/* How often a thread's next sample is in another function. */
struct lockstep_mixing {
    uint32_t counts[LOCKSTEP_KINDS], pairs, changes;
    uint8_t last[LOCKSTEP_THREADS]; /* a kind plus one */
};

/* A zeroed one is empty. */
struct lockstep {
    struct lockstep_tick {
        uint64_t tick;
        uint8_t kind;
    } ticks[LOCKSTEP_WINDOW];
    uint32_t count, kind_count;
    uint64_t functions[LOCKSTEP_KINDS]; /* the first of each kind */
    uint64_t tick_weight, event_weight, clock_weight;
    struct lockstep_mixing at_ticks, at_events;
};

/* Returns true when the window is full: judge it, and empty it. */
bool lockstep_add(struct lockstep *window, const struct lockstep_sample *sample);

/* `sleeps` is false for a thread that only ever loses the CPU: taking turns repeats too. */
bool lockstep_shows_in_samples(const struct lockstep *window, uint32_t tick_rate, bool sleeps);

/* Whether the events show a program that changes all the time, while the ticks have not shown
 * themselves to be fair. They cannot where it sleeps: a round that jitters about the tick gives
 * samples that look mixed, though most come from one part of it. */
bool lockstep_is_in_doubt(const struct lockstep *window, uint32_t tick_rate, bool sleeps);

/* From a process's CPU time, and that time as the ticks found it. */
bool lockstep_shows_in_clocks(uint64_t used_ns, uint64_t ticked_ns, uint64_t tick_ns);
