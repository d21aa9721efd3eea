/* What a recording, or one period of it, has counted beside its stacks. */
#pragma once

#include "agent/session/histogram.h"
#include "collapse/model/activity.h"
#include "preload/wire/record.h"

#include <stdbool.h>

/* Where CPU time went that no sample stands for. */
enum unsampled_cause {
    UNSAMPLED_THREADS,  /* in a process that was sampled */
    UNSAMPLED_PROCESS,  /* in one that was not */
    UNSAMPLED_CHILDREN, /* in processes that have ended, as their parent's figures show */
    UNSAMPLED_IO_URING, /* in the kernel's workers, which count as threads of a process */
    UNSAMPLED_CAUSES
};

/* Counts behind the summary. Weights are in the profile's unit. */
struct totals {
    uint64_t observations, weight;
    uint64_t lost; /* observations that a source had to drop; sources add to this */
    uint64_t lost_releases;
    uint64_t observed; /* the weight of all samples, as their sources gave them */
    uint64_t filtered; /* weight left out by the selection */
    uint64_t native_failed, script_failed, approximate, truncated, coarse, matching;
    uint64_t unsampled[UNSAMPLED_CAUSES]; /* not in `weight` */
    uint64_t unsampled_shown;             /* the part of that which is in the profile */
    uint64_t unbooked_ns;                 /* more of that, but too little to show */
    uint64_t unplaced_kernel_ns;          /* of those, the library knows this to be in the kernel */
    uint64_t collided_ns;                 /* and this to be lost between its own signals */
    uint64_t silent_ns;                   /* and this to be in long stretches without a signal */
    uint64_t began_ns, ended_ns;          /* of the recording, without the wait for latecomers */
    bool has_library;                     /* some process was to be sampled from inside */
    uint64_t whole_in_vm; /* weight with a VM on the stack and neither walk failed */
    uint64_t activity[PROFILE_ACTIVITIES];
    uint64_t of_kind[SAMPLE_KINDS];
    struct histogram block_lengths; /* in microseconds */
    double squares;                 /* of the weights */
    double intervals;               /* of allocations: each one's mean gap, times its weight */
    uint32_t processes;
};

/* For a sample's `activity`, which may be out of range. */
enum profile_activity activity_in_profile(unsigned activity);

/* `frequency` is the rate that was asked for. */
void totals_add(struct totals *totals, const struct sample *sample, uint32_t frequency);

/* How many samples of equal weight would tell as much as a CPU or await profile's. */
uint64_t totals_effective_observations(const struct totals *totals);

/* What to tell the user if enough of the weight is SAMPLE_COARSE; else NULL. */
const char *totals_coarse_advice(const struct totals *totals);
bool totals_is_advice(const char *text);
