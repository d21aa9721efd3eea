/* Collecting the labels that a walk finds, as the text of preload/wire/labels.h. */
#pragma once

#include "preload/walk/walk.h"
#include "preload/wire/labels.h"

/* Bytes in the process. */
struct label_text {
    uint64_t address, size;
};

struct __attribute__((may_alias)) label_texts {
    uint64_t request; /* that nginx may have tied to the coroutine; or 0 */
    uint32_t count, size;
    char bytes[LABELS_TEXT_SIZE];
};

/* Adds one of a script's. Both must be followed by a NUL, or they are taken to be changing. */
void labels_add(struct walk *walk, struct label_texts *texts, struct label_text key,
                struct label_text value);
