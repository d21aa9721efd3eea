/* Self and total weight by function. */
#pragma once

#include "collapse/model/order.h"

struct tally_options {
    /* Charge a native leaf without a symbol, such as [lua5.4+0x1c2d0], to the nearest named frame
     * above it, and give such frames no row. One with no named caller keeps its own. */
    bool charge_unnamed;
    bool by_total;              /* sort by total weight first, not by self weight */
    const struct labels_by *by; /* optional: the root frames of these labels get the first rows */
};

struct tally_row {
    const char *text; /* as a folded line shows it; lives as long as the tally */
    uint32_t frame;   /* one of the profile's frames that it stands for */
    enum profile_kind kind;
    bool is_label; /* one of tally_options.by */
    uint64_t self;
    uint64_t total;               /* a recursive function counts once in each stack */
    uint64_t old_self, old_total; /* in a comparison of two profiles */
};

struct tally {
    struct tally_row *rows; /* heaviest first, then alphabetical */
    size_t count;
    size_t root_count;         /* of the first rows, which are labels' */
    struct profile *functions; /* private: owns the texts */
};

/* By default a PROFILE_ROOT frame has a row only if it is a leaf. `options` may be NULL. */
struct tally *tally_new(const struct profile *profile, const struct tally_options *options);

/* The same for these rows of the profile, old weights and all. */
struct tally *tally_of_rows(const struct profile *profile, const struct order_row *rows,
                            size_t count, const struct tally_options *options);
void tally_free(struct tally *tally);

/* Whether the frame is a native one without a symbol. */
bool tally_is_unnamed(const struct profile_frame *frame);

/* Whether it is the leaf of an allocation's stack, such as [table]. That says what was allocated,
 * and not who asked for it, so its weight always goes to a caller. */
bool tally_is_kind_of_object(const struct profile_frame *frame);
