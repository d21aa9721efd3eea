/* Opening perf events, and reading the records of one on one thread. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The descriptor of a software event; -1 with errno set if it is refused. */
int perf_open_event(struct perf_event_attr attributes, pid_t tid);

/* Holds no descriptor, and sends no signal. A zeroed ring is closed. */
struct perf_ring {
    struct perf_event_mmap_page *page;
    size_t size; /* of the data */
};

/* Opens a software event whose times are those of clock_now. `size` is a power of two, and is
 * raised to a page; it counts against the limit on locked memory. False with errno set on failure.
 */
bool perf_open(struct perf_ring *ring, struct perf_event_attr attributes, pid_t tid, size_t size);
void perf_close(struct perf_ring *ring);

/* Whether perf_read would find a record. Costs no system call. */
bool perf_has_news(const struct perf_ring *ring);

enum {
    PERF_MAX_RECORD = 2048
};

/* Visits the new records. False if later ones may have been lost because the ring had no room
 * for `largest` more bytes. */
bool perf_read(struct perf_ring *ring, size_t largest,
               void (*visit)(const struct perf_event_header *record, void *context), void *context);

/* Why perf_open failed with this errno, for the user. */
const char *perf_refusal(int number);
