#include "agent/heap/image/image.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <sys/mman.h>

const struct segment *image_search(struct image *image, uint64_t address)
{
    for (size_t low = 0, high = image->count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct segment *segment = &image->segments[middle];
        if (address < segment->start) {
            high = middle;
        } else if (address - segment->start >= segment->size) {
            low = middle + 1;
        } else {
            image->last = middle;
            return segment;
        }
    }
    return NULL;
}

uint8_t *image_add(struct image *image, uint64_t start, uint64_t size)
{
    uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    image->segments =
        alloc_grow(image->segments, &image->capacity, image->count + 1, sizeof *image->segments);
    image->segments[image->count++] = (struct segment){start, size, bytes};
    return bytes;
}

void image_free(struct image *image)
{
    for (size_t i = 0; i < image->count; i++)
        munmap(image->segments[i].bytes, image->segments[i].size);
    free(image->segments);
    *image = (struct image){0};
}
