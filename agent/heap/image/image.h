/* A copy of the private, writable memory of a process, as it was at one moment. Its content is
 * untrusted, and any address may be asked for. */
#pragma once

#include "preload/walk/memory.h"

/* Pages within one that the process never touched read as zeros, and take no memory. */
struct segment {
    uint64_t start, size;
    uint8_t *bytes;
};

/* A zeroed one is empty. */
struct image {
    struct segment *segments; /* in order of address; no two touch */
    size_t count, capacity;
    size_t last; /* private: the one that was last found */
};

/* The segment that holds an address, or NULL. */
const struct segment *image_search(struct image *image, uint64_t address);

static inline const struct segment *image_segment(struct image *image, uint64_t address)
{
    const struct segment *last = image->count ? &image->segments[image->last] : NULL;
    return last && address - last->start < last->size ? last : image_search(image, address);
}

/* The copy of so many bytes, which holds until the image is freed; or NULL. It is aligned only if
 * the address is: read it with bytes_u64 and its like. */
static inline const uint8_t *image_at(struct image *image, uint64_t address, uint64_t size)
{
    const struct segment *segment = image_segment(image, address);
    return segment && size <= segment->size - (address - segment->start)
               ? segment->bytes + (address - segment->start)
               : NULL;
}

/* The same for an array. */
static inline const uint8_t *image_array(struct image *image, uint64_t address, uint64_t count,
                                         uint64_t item_size)
{
    uint64_t size;
    return __builtin_mul_overflow(count, item_size, &size) ? NULL : image_at(image, address, size);
}

/* 0 where there is no copy. */
static inline uint64_t image_u64(struct image *image, uint64_t address)
{
    const uint8_t *bytes = image_at(image, address, sizeof(uint64_t));
    return bytes ? bytes_u64(bytes, 0) : 0;
}

static inline uint32_t image_u32(struct image *image, uint64_t address)
{
    const uint8_t *bytes = image_at(image, address, sizeof(uint32_t));
    return bytes ? bytes_u32(bytes, 0) : 0;
}

/* Adds a segment of zeros above all others, and gives its bytes. NULL if there is no room. */
uint8_t *image_add(struct image *image, uint64_t start, uint64_t size);

void image_free(struct image *image);
