/* What the library tells about a VM's heap, in a RECORD_HEAP. It passes on what the collector's
 * fields hold; the agent works out what they mean. */
#pragma once

#include "preload/wire/record.h"

#include <stdbool.h>
#include <stddef.h>

/* Where a VM's global state has what its allocator and its collector keep: byte offsets. */
struct gc_layout {
    uint16_t registry;
    uint8_t address_bits; /* of the word there */
    uint8_t state_global; /* in a state: the address of the global state */
    uint8_t allocator;    /* the function; its data follows */
    uint8_t bytes, debt;  /* the heap's size is bytes + debt_sign * debt */
    int8_t debt_sign;
    uint8_t estimate;       /* of the bytes in use, which a collection changes */
    uint8_t major_estimate; /* one that only a major collection changes */
    uint8_t white;          /* the colour that each collection flips; state and kind follow */
    uint8_t white_bits;
    uint8_t resting, first_sweeping, last_sweeping, finalizing; /* states */
    uint8_t generational;                                       /* that kind, or 0 */
    uint8_t estimate_grows;                                     /* while the collector marks */
    uint8_t tells_kind;     /* the allocator gets a new object's type in place of an old size */
    uint8_t owns_allocator; /* closing frees the allocator's arena, unless it has been replaced */
};

enum gc_phase {
    GC_RESTING,
    GC_MARKING,
    GC_SWEEPING, /* from the start of the atomic step */
    GC_FINALIZING,
};

struct gc_status {
    uint64_t allocator, data, registry;
    uint64_t bytes, estimate, major_estimate;
    uint8_t white; /* 0 while a closing VM has none */
    uint8_t phase;
    uint8_t is_generational;
};

enum heap_event {
    HEAP_SEEN,
    HEAP_OPENED, /* its allocator is watched from now on */
    HEAP_CLOSED,
    HEAP_BLOCK_FREED,
    HEAP_BLOCK_FINALIZED, /* native memory, freed by a finalizer of a VM that is closing */
    HEAP_PROGRAM_ENDS,
};

struct heap_record {
    struct record record;
    uint64_t time_ns;
    uint64_t global; /* of the VM; if 0, only the event and the block count */
    uint64_t serial; /* a later VM at that address has a higher one, as have its blocks */
    uint64_t block;  /* the serial number that its sample had */
    uint64_t gap;    /* the thread's bytes until its next sample: each allocation changes them */
    struct wire_labels labels; /* with HEAP_SEEN and HEAP_OPENED */
    struct gc_status status;
    struct gc_layout layout;
    uint8_t event;
};

_Static_assert(offsetof(struct heap_record, time_ns) == offsetof(struct sample, time_ns),
               "these are sorted among samples");
