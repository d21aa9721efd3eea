/* What libc_start has looked up. NULL where this glibc has none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* struct dl_find_object, which headers before 2.35 lack. */
struct found_object {
    uint64_t flags, start, end, link_map, eh_frame, reserved[7];
};

extern struct glibc_symbols {
    int (*find_object)(void *address, struct found_object *found);
    const uint8_t *loader_state;
    size_t loader_state_size;
} glibc_symbols;
