/* memory_holds, for a test that brings its own memory_read. */
#pragma once

#include "preload/walk/memory.h"

static inline size_t holds_word_by_word(const struct memory_word *words, size_t count)
{
    size_t held = 0;
    for (uint64_t value; held < count && memory_u64(NULL, words[held].address, &value) &&
                         value == words[held].value;)
        held++;
    return held;
}
