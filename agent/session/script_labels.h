/* The labels that scripts set, and the path of nginx's request: which are let in, and the limits
 * that keep a profile's size in bounds. */
#pragma once

#include "agent/session/session.h"
#include "preload/wire/labels.h"

#define SCRIPT_LABELS_OTHER "[other]"

enum {
    SCRIPT_LABELS_MOST_KEYS = 64,     /* in a period */
    SCRIPT_LABELS_MOST_VALUES = 1000, /* of each */
};

/* It is found through the session's resolver, until it is freed. */
struct script_labels *script_labels_new(struct session *session);
void script_labels_free(struct script_labels *labels);

/* Appends those of a WIRE_LABEL_TEXTS to the `count` that are in `items`, which has room for
 * LABELS_MOST_SENT more, and gives the new count. Their texts hold until another is defined. A set
 * that --where refuses counts against no limit. */
size_t script_labels_append(struct resolver *resolver, uint64_t key, struct label *items,
                            size_t count);

/* The limits start anew. */
void script_labels_begin_period(struct script_labels *labels);

/* Warns of each that --by or --where asks for, and that nothing has had. */
void script_labels_warn_of_missing(const struct script_labels *labels);
