/* Sending profiles to a Pyroscope server without ever waiting for it.
 *
 * One thread makes all of these calls. A worker thread, started by the first profile and with every
 * signal blocked, does the sending. */
#pragma once

#include "collapse/base/error.h"
#include "collapse/model/profile.h"

enum {
    PUSH_GRACE_SECONDS = 5
};

struct push;

/* Checks the URL and the labels (each KEY=VALUE), reads credentials from the environment and loads
 * libcurl. Makes no connection. NULL on failure. */
struct push *push_start(const char *url, const char *const *labels, size_t label_count,
                        struct error *error);

/* Queues a copy of the profile, whose header gives its start and duration. A full queue drops its
 * oldest profile. An empty profile is not sent. */
void push_profile(struct push *push, const struct profile *profile);

/* Takes the oldest warning not yet taken; false if there is none. */
bool push_next_warning(struct push *push, struct error *warning);

/* Goes on sending for as long as the server takes something every PUSH_GRACE_SECONDS, up to a
 * minute, then frees everything. Sets `report` to a
 * line that says what was sent and what was dropped, and why. False if anything was dropped. */
bool push_finish(struct push *push, struct error *report);
