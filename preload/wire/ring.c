#include "preload/wire/ring.h"

#include <stddef.h>
#include <string.h>

static uint32_t before_end(uint64_t position, uint32_t size)
{
    uint32_t room = RING_SIZE - (uint32_t)(position % RING_SIZE);
    return size < room ? size : room;
}

bool ring_append(struct ring *ring, uint8_t bytes[RING_SIZE], const struct record *record,
                 struct ring_sequel *sequel)
{
    uint64_t nobody = 0;
    /* Pairs with the last writer's release below. */
    if (!atomic_compare_exchange_strong_explicit(&ring->writer, &nobody, record->program,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire); /* with ring_take */
    uint32_t size = record->size;
    if (sequel && sequel->ring == ring && sequel->head == head && head % 8 == 0)
        size -= sequel->common_size;
    bool fits = size <= RECORD_MAX_SIZE && head - tail <= RING_SIZE - size;
    if (fits) {
        uint32_t first = before_end(head, size);
        memcpy(bytes + head % RING_SIZE, record, first);
        if (first < size)
            memcpy(bytes, (const uint8_t *)record + first, size - first);
        if (size != record->size)
            memcpy(bytes + head % RING_SIZE + offsetof(struct record, size), &size, sizeof size);
        if (sequel)
            *sequel = (struct ring_sequel){.ring = ring, .head = head + size};
        /* Pairs with the acquire in ring_take. */
        atomic_store_explicit(&ring->head, head + size, memory_order_release);
    }
    atomic_store_explicit(&ring->writer, 0, memory_order_release);
    return fits;
}

uint32_t ring_take(struct ring *ring, const uint8_t bytes[RING_SIZE], uint8_t out[RING_SIZE])
{
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire); /* with ring_append */
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    if (head == tail)
        return 0;
    uint32_t size = head - tail <= RING_SIZE ? (uint32_t)(head - tail) : 0;
    uint32_t first = before_end(tail, size);
    memcpy(out, bytes + tail % RING_SIZE, first);
    memcpy(out + first, bytes, size - first);
    atomic_store_explicit(&ring->tail, head, memory_order_release); /* with ring_append */
    return size;
}
