/* Which states is this thread running, and in which native frames? */
#pragma once

#include "preload/walk/puc/object.h"

enum {
    PUC_MAX_ANCHORS = 1024 /* Lua allows 200 nested C calls, with three anchors each */
};

struct puc_anchor {
    uint64_t state; /* 0 if it is unknown */
    uint64_t place; /* on the stack, where that was found; or 0 */
    uint16_t at;    /* the native frame; native_count for one beyond a failed native walk */
    uint8_t kind;   /* enum puc_anchor_kind */
};

/* They are looked for only as they are asked for, since most walks stop early. */
struct puc_anchors {
    uint32_t count;
    uint32_t next;                            /* the native frame to look at */
    uint64_t known;                           /* the last state that was found */
    struct puc_state seen;                    /* the last that was read, unless its address is 0 */
    struct puc_anchor items[PUC_MAX_ANCHORS]; /* leaf first */
};

/* Also gives each native frame its enum puc_role. */
void puc_anchors_open(const struct puc *vm, struct puc_anchors *anchors);

/* NULL after the last. */
const struct puc_anchor *puc_anchor(const struct puc *vm, struct puc_anchors *anchors,
                                    uint32_t index);

/* Gives it the state of the next one that shows any. False if that changes nothing. */
bool puc_anchor_inherit(const struct puc *vm, struct puc_anchors *anchors, uint32_t index);

/* Whether no later one has its state. */
bool puc_anchor_is_last(const struct puc *vm, struct puc_anchors *anchors, uint32_t index);
