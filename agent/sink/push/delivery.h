/* One try at sending the next part of a period, and what the server's answer means. */
#pragma once

#include "agent/sink/push/ingest.h"
#include "agent/sink/push/parts.h"

struct period {
    struct buffer stored; /* from parts_store */
    struct parts_progress progress;
    unsigned failures; /* since its last part was taken */
};

enum delivery_outcome {
    DELIVERY_SENT_ALL,
    DELIVERY_SENT_PART,
    DELIVERY_ADAPTED, /* the route or the size has changed: try again, and it is no trouble */
    DELIVERY_FAILED,  /* it may pass later */
    DELIVERY_REFUSED, /* it never will */
};

struct delivery_result {
    enum delivery_outcome outcome;
    struct http_reply reply;
    size_t plain_size; /* as the server's rate limit counts the part */
};

/* For one thread at a time. */
struct delivery {
    const struct ingest *ingest;
    struct http *http;
    enum ingest_route route;
    bool is_proven; /* the server has taken something by that route */
};

/* `profile` is what the period has stored. Gives up within a second of `cancel` being set. */
void delivery_try(struct delivery *delivery, struct period *period, const struct profile *profile,
                  const atomic_bool *cancel, struct delivery_result *result);
