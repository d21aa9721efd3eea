/* The options that a sampler needs, inside a profiled process or outside it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum frames_shown {
    FRAMES_MIXED,
    FRAMES_ALL,
    FRAMES_SCRIPT,
    FRAMES_NATIVE,
};

struct settings {
    uint32_t frequency; /* in Hz; 0 arms no timer */
    uint32_t max_depth;
    uint32_t frames;         /* an enum frames_shown */
    uint32_t alloc_interval; /* the mean bytes between samples of allocations; 0 for none */
    uint32_t stall_ms;       /* an entry that lasts longer is a stall; 0 for none */
    uint8_t lines;           /* current lines are wanted */
    uint8_t frame_pointer;
    uint8_t thread_names;
    uint8_t children;
    uint8_t jit_exact;
    uint8_t signal;      /* the one to sample on; 0 for the default */
    uint8_t has_events;  /* the agent gives each thread perf events: see preload/wire/schedule.h */
    uint8_t is_watched;  /* the agent also reads the process from outside */
    uint8_t time_calls;  /* for `luasamp latency` */
    uint8_t tracks_live; /* the agent hears when a sampled block is freed */
    uint8_t malloc;      /* native allocations are sampled too */
    uint8_t heap_sizes;  /* the agent hears of each VM that is seen running */
    uint8_t only_looks;  /* that is all that the timer is for: it sends no sample */
    uint8_t glimpses_heaps;   /* without heap_sizes: it hears of the VM at some of the samples */
    uint8_t lists_coroutines; /* new ones are noted for the agent: see preload/wire/births.h */
    uint8_t time_work;        /* with time_calls, for `latency --coroutines` */
    uint8_t script_labels;    /* those that scripts set are wanted */
    uint8_t uri;              /* so is the path of nginx's request */
    uint8_t patterns;         /* a match gets its pattern as a frame */
    uint8_t watches_jit;      /* for `luasamp jit` */
};

static inline bool settings_want_labels(const struct settings *settings)
{
    return settings->script_labels || settings->uri;
}

/* Whether each VM's allocator gets a wrapper. */
static inline bool settings_wrap_allocators(const struct settings *settings)
{
    return settings->alloc_interval || settings->lists_coroutines;
}
