/* Checking a sample that has reused the last one against a walk from nothing. */
#pragma once

#include "preload/walk/walk.h"

#include <string.h>

/* Large, and zero at first. */
struct whole_walk {
    struct walk walk;
    union sample_buffer buffer;
};

/* Has `to` look at the same instant in the same way. */
static inline void both_walks_share(struct walk *to, const struct walk *from)
{
    memcpy(to, from, offsetof(struct walk, labels));
    memcpy(to->notes, from->notes, sizeof to->notes);
}

/* A rule cannot be learnt during a fork, or while another thread is learning one. */
static inline bool both_walks_lacked_rule(const struct walk *walk, const struct walk *other)
{
    const struct native_frame *last = &walk->native[walk->native_count - 1];
    return walk->native_count <= other->native_count && !last->function &&
           other->native[last - walk->native].function &&
           other->native[last - walk->native].ip == last->ip;
}

/* What differs, or NULL. `walk` has just made the sample. */
static inline const char *both_walks_differ(const struct walk *walk, const struct sample *sample,
                                            struct whole_walk *whole)
{
    struct walk *other = &whole->walk;
    const struct sample *truth = &whole->buffer.sample;
    both_walks_share(other, walk);
    walk_reset(other);
    walk_native(other);
    walk_scripts(other);
    walk_merge(other, &whole->buffer.sample);
    if (both_walks_lacked_rule(walk, other) || both_walks_lacked_rule(other, walk))
        return NULL;
    if (other->native_count != walk->native_count)
        return "the native depth";
    for (uint32_t at = 0; at < walk->native_count; at++)
        if (memcmp(&walk->native[at], &other->native[at], offsetof(struct native_frame, saved)) !=
            0)
            return "a native frame";
    if (sample->depth != truth->depth)
        return "the depth";
    if (memcmp(sample->frames, truth->frames, truth->depth * sizeof *truth->frames) != 0)
        return "a frame";
    if (sample->flags != truth->flags || sample->activity != truth->activity)
        return "the flags or the activity";
    if (memcmp(&sample->labels, &truth->labels, sizeof truth->labels) != 0 ||
        walk->global != other->global || walk->state != other->state)
        return "the labels or the state";
    return NULL;
}
