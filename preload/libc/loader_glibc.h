/* The locks of glibc's dynamic loader. Where it keeps them changes with the version, but within its
 * state a recursive mutex that is held is easy to recognise. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define LOADER_STATE "_rtld_global"

enum {
    LOADER_STATE_SIZE = 8 * 1024, /* at most */
    LOADER_ANY_THREAD = 0,
};

static inline size_t loader_state_size(uint64_t state, uint64_t loader_end)
{
    return loader_end - state < LOADER_STATE_SIZE ? loader_end - state : LOADER_STATE_SIZE;
}

/* Whether that thread holds one. `state` is the loader's, or a copy of it. */
static inline bool loader_is_locked(const uint8_t *state, size_t size, pid_t tid)
{
    struct __pthread_mutex_s mutex;
    for (size_t at = 0; at + sizeof mutex <= size; at += sizeof(uint64_t)) {
        __builtin_memcpy(&mutex, state + at, sizeof mutex);
        if (mutex.__kind == PTHREAD_MUTEX_RECURSIVE && (mutex.__lock == 1 || mutex.__lock == 2) &&
            mutex.__count && mutex.__nusers == 1 &&
            (tid == LOADER_ANY_THREAD ? mutex.__owner > 0 : mutex.__owner == tid))
            return true;
    }
    return false;
}
