#include "preload/walk/links.h"

#include <string.h>

bool native_find_saved(const struct walk *walk, const struct native_frame *frame, unsigned saved,
                       struct memory_word *found)
{
    for (; frame->flags & NATIVE_LINKED; frame--) {
        if (frame->link.pushed & 1u << saved) {
            found->address = native_link_slot(&frame->link, saved);
            return memory_u64(walk->memory, found->address, &found->value);
        }
    }
    *found = (struct memory_word){0, frame->saved[saved]};
    return frame->known & 1u << saved;
}

saved_set native_all_saved(const struct walk *walk, const struct native_frame *frame,
                           uint64_t values[SAVED_COUNT])
{
    saved_set known = 0;
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        struct memory_word found;
        bool is_known = native_find_saved(walk, frame, i, &found);
        values[i] = is_known ? found.value : 0;
        known |= (saved_set)(is_known ? 1u << i : 0);
    }
    return known;
}

void native_unlink(const struct walk *walk, struct native_frame *frame)
{
    uint64_t values[SAVED_COUNT];
    if (!(frame->flags & NATIVE_LINKED))
        return;
    frame->known = native_all_saved(walk, frame, values);
    frame->flags &= (uint8_t)~NATIVE_LINKED;
    memcpy(frame->saved, values, sizeof values);
}
