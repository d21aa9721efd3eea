/* Asking a seccomp filter what it would do, without installing it. Async-signal-safe. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct filter_program {
    size_t length;
    bool (*read)(const struct filter_program *program, size_t at, struct sock_filter *step);
    uint64_t address; /* these two are for `read` */
    void *context;
};

/* An `int` of which some bits are known. If none is, the argument may be anything. */
struct filter_word {
    uint32_t value, known;
};

enum {
    FILTER_ARGUMENTS = 3 /* the first; nothing is known of the others */
};

enum filter_outcome {
    FILTER_PASSES,  /* it may, and otherwise only fails */
    FILTER_REFUSES, /* with an error, always */
    FILTER_HARMS,   /* it may kill, signal or hold the caller; or the filter cannot be followed */
};

enum filter_outcome filter_outcome(const struct filter_program *program, uint32_t call,
                                   const struct filter_word arguments[FILTER_ARGUMENTS]);
