/* How many messages wait for the skynet services of a session's processes. */
#pragma once

#include "agent/session/session.h"

/* Adds a source. Before each profile it replaces `*lengths`: a table from a service's printable
 * name to a uint64_t, which is the sum for all of that name; or NULL if there is no skynet. The
 * caller frees the last. */
void mailboxes_add(struct session *session, struct table **lengths);
