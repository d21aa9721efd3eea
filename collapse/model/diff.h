/* Two profiles side by side. They are compared by shares, so their lengths and rates may differ. */
#pragma once

#include "collapse/model/order.h"
#include "collapse/model/tally.h"

struct diff {
    /* Copies, in which a function has one name although its line or its process's id changed. */
    struct profile *old, *new;
    struct profile *both;   /* owns the frames of the rows */
    struct order_row *rows; /* every stack of either, in alphabetical order */
    size_t count;
};

struct diff *diff_new(const struct profile *old, const struct profile *new);
void diff_free(struct diff *diff);

struct diff_change {
    double points;  /* the new share less the old, in percentage points */
    double error;   /* as margin_of_change gives it */
    bool is_chance; /* sampling alone could have caused it */
};

struct diff_change diff_change(const struct diff *diff, uint64_t old_weight, uint64_t new_weight);

struct diff_function {
    char *text;
    enum profile_kind kind;
    uint64_t old_self, self, old_total, total;
    struct diff_change change; /* of the self share, or the total one if the options say so */
};

/* Changes beyond chance come first, and the largest first. */
struct diff_function *diff_functions(const struct diff *diff, const struct tally_options *options,
                                     size_t *count);
void diff_functions_free(struct diff_function *functions, size_t count);
