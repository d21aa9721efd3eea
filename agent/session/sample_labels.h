/* The labels of a sample or a timed call, as text. */
#pragma once

#include "agent/session/script_labels.h"
#include "collapse/model/labels.h"

#define SAMPLE_LABELS_HANDLE_FORMAT ":%08" PRIx64

enum {
    SAMPLE_OWN_LABELS = 4 + WIRE_LABEL_TEXTS,
    SAMPLE_LABELS = SAMPLE_OWN_LABELS + LABELS_MOST_SENT,
};

/* Holds what a set points to, beside the program's own text. */
struct sample_labels {
    struct label items[SAMPLE_LABELS];
    char texts[SAMPLE_OWN_LABELS][24];
    size_t count;
};

/* Looks at no frame. What the sample does not tell, such as a thread's name, is left out. A
 * script's labels come within their limits, and hold until the next walk or record. */
struct labels sample_labels_of(struct sample_labels *room, const struct program *program,
                               const struct sample *sample);

/* Those of the set last made that a profile keeps. Without `all`, only the activity, which
 * time that no sample saw on a thread does not have. */
struct labels sample_labels_kept(struct sample_labels *room, bool all, bool was_seen);

/* Once the sinks are added: has the samplers take the labels that are wanted. */
void sample_labels_choose(struct session *session);

/* Whether --by or --where names any key that is not luasamp's own. */
bool sample_labels_of_scripts_asked_for(const struct options *options);

/* Whether --by or --where names the key. */
bool sample_labels_asked_for(const struct options *options, const char *key);
