/* One try at sending the next part of a period, and what the server's answer means. */
#pragma once

#include "agent/sink/push/ingest.h"
#include "agent/sink/push/parts.h"

struct period {
    struct buffer stored; /* from parts_store */
    struct parts_progress progress;
    unsigned failures; /* since its last part was taken */
};

enum courier_outcome {
    COURIER_SENT_ALL,
    COURIER_SENT_PART,
    COURIER_ADAPTED, /* the route or the size has changed: try again, and it is no trouble */
    COURIER_FAILED,  /* it may pass later */
    COURIER_REFUSED, /* it never will */
};

struct courier_result {
    enum courier_outcome outcome;
    struct http_reply reply;
    size_t plain_size; /* as the server's rate limit counts the part */
};

/* For one thread at a time. */
struct courier {
    const struct ingest *ingest;
    struct http *http;
    enum ingest_route route;
    bool is_proven; /* the server has taken something by that route */
};

/* `profile` is what the period has stored. Gives up within a second of `cancel` being set. */
void courier_try(struct courier *courier, struct period *period, const struct profile *profile,
                 const atomic_bool *cancel, struct courier_result *result);
