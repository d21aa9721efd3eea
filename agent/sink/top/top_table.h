/* The figures behind `luasamp top`: a profile that arrives period by period, and tables of it. */
#pragma once

#include "collapse/model/profile.h"

enum {
    TOP_PERIODS = 10
};

struct top_table {
    struct profile *periods[TOP_PERIODS]; /* the latest first; NULL where there is none yet */
    struct profile *whole;
};

/* A zeroed table is empty. The profile is copied. */
void top_add(struct top_table *table, const struct profile *period);
void top_clear(struct top_table *table);

enum top_rows {
    TOP_FUNCTIONS,
    TOP_THREADS,
    TOP_SERVICES,
};

struct top_view {
    enum top_rows rows;
    bool by_total;
    unsigned periods;    /* how many of the latest; 0 for everything so far */
    uint32_t tid;        /* only this thread, unless 0 */
    const char *service; /* only this service, unless NULL */
};

struct sheet_row {
    char *text;
    uint32_t tid;  /* of a thread's row */
    char *service; /* of a service's row */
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
