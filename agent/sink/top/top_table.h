/* The figures behind `luasamp top`: a profile that arrives period by period, and tables of it. */
#pragma once

#include "collapse/model/profile.h"

enum {
    TOP_PERIODS = 10
};

struct top_table {
    struct profile *periods[TOP_PERIODS]; /* the latest first; NULL where there is none yet */
    struct profile *whole;
    struct table *mailboxes; /* as in mailboxes.h, and not the table's own */
};

/* A zeroed table is empty. The profile is copied. */
void top_add(struct top_table *table, const struct profile *period);
void top_clear(struct top_table *table);

#define TOP_HEAPS "heap"

struct top_view {
    /* LABEL_TID or LABEL_SERVICE, for a row for each value; TOP_HEAPS; or NULL for functions. */
    const char *rows;
    bool by_total;
    unsigned periods;  /* how many of the latest; 0 for everything so far */
    struct label only; /* only stacks with this label, unless it has no key */
};

bool top_lists_heaps(const struct top_view *view);

struct sheet_row {
    char *text;
    char *value; /* of the label; NULL for a function */
};

/* Lines of valid UTF-8, without a newline. */
struct sheet {
    char *headline;
    const char *heading;
    struct sheet_row *rows; /* heaviest first */
    size_t count;
};

/* At most `limit` rows. */
struct sheet top_sheet(const struct top_table *table, const struct top_view *view, size_t limit);
void sheet_free(struct sheet *sheet);
