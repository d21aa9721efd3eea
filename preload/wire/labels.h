/* The text behind a key of WIRE_LABEL_TEXTS: for each label its key and its value, both ending in
 * NUL. An empty key stands for the path of nginx's request, and an empty value for one that cannot
 * be told. It travels as the `file` of a definition with DEFINITION_LABELS. */
#pragma once

#define LABELS_MOST_SET 16    /* by a script, at once */
#define LABELS_LONGEST_KEY 64 /* bytes */
#define LABELS_LONGEST_VALUE 200

enum {
    LABELS_MOST_SENT = LABELS_MOST_SET + 1,
    LABELS_TEXT_SIZE = LABELS_MOST_SENT * (LABELS_LONGEST_KEY + LABELS_LONGEST_VALUE + 2),
};
