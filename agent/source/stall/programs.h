/* What the watch for stalls asks of whoever reads the rings. Programs go by their number in
 * records. */
#pragma once

#include "agent/symbols/program.h"

struct programs {
    void *reader;

    /* Hands on all that was written before the call. */
    void (*catch_up)(void *reader);

    /* NULL if it is not known yet, or was forgotten. */
    struct program *(*find)(void *reader, uint64_t id);

    /* Of one that is known: whether its pid is believed, and our number for one of its threads. */
    bool (*may_read)(void *reader, uint64_t id);
    uint32_t (*thread)(void *reader, uint64_t id, uint32_t tid);
};

static inline struct program *programs_find(const struct programs *programs, uint64_t id)
{
    return programs->find(programs->reader, id);
}
