/* Two profiles side by side. Time is compared by shares, so their lengths and rates may differ.
 * Memory is compared in bytes. */
#pragma once

#include "collapse/model/order.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"

struct diff {
    const struct profile *old, *new; /* the caller's */
    /* Owns the frames of the rows. A function has one name here, although its line or its process's
     * id changed. */
    struct profile *both;
    struct order_row *rows; /* every stack of either, in alphabetical order */
    size_t count;
    bool in_bytes;
};

/* Root frames lose their ids, which differ from run to run, unless `by` asks for them. */
struct diff *diff_new(const struct profile *old, const struct profile *new,
                      const struct labels_by *by);
void diff_free(struct diff *diff);

struct diff_change {
    double points;  /* the new share less the old, in percentage points; or the
                     * change in bytes, as a percentage of the larger total */
    double error;   /* as margin_of_change gives it */
    bool is_chance; /* sampling alone could have caused it */
};

struct diff_change diff_change(const struct diff *diff, uint64_t old_weight, uint64_t new_weight);

/* What a weight comes to for each second of recording, on both sides: seconds, bytes or a count. */
struct diff_rate {
    double old, new;
    double error; /* the change that sampling alone can make; negative if that cannot be told */
    bool is_chance;
};

/* Whether both sides say how long they ran, and what their weights are; and those add up over time.
 */
bool diff_has_rates(const struct diff *diff);

struct diff_rate diff_rate(const struct diff *diff, uint64_t old_weight, uint64_t new_weight);

/* A sentence on whether the whole rose, or on why that cannot be told; NULL where the question
 * makes no sense. The caller frees it. */
char *diff_rate_verdict(const struct diff *diff);

/* Such as "12.5 ms" or "3.0 MB". */
struct weight_text diff_rate_text(const struct diff *diff, double rate);

/* The functions of both. Changes beyond chance come first, and the largest first. They are those of
 * the self share, or of the total one if the options say so. */
struct tally *diff_tally(const struct diff *diff, const struct tally_options *options);
