/* How far a profile's shares can be trusted. */
#pragma once

#include "collapse/model/profile.h"

/* What is said in place of a margin when profile_header.keeps_step is set. */
#define MARGIN_KEEPS_STEP                                                                          \
    "A thread may have kept step with the kernel's tick, so shares may be wrong: allow perf "      \
    "events (kernel.perf_event_paranoid=2), or record with `--engine ptrace`."

/* What the margins of one profile's shares are made from. */
struct margin {
    double observations; /* 0 if no margin can be given */
    double unsampled;    /* the percentage of the time that may belong to any function */
    bool is_assumed;     /* the file does not say, so each count is taken for one observation */
};

struct margin margin_of(const struct profile *profile);

/* The 95% confidence interval of a percentage lies within so many points of it, rounded up to a
 * tenth. Negative if that cannot be told. */
double margin_of_share(struct margin margin, double percent);

/* The change that sampling alone can make between two profiles, in points: three standard errors,
 * since many functions are compared at once. Negative if that cannot be told. */
double margin_of_change(struct margin old, double old_percent, struct margin new,
                        double new_percent);
