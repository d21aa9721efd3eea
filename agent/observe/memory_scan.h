/* Searching all the data that another process has written. */
#pragma once

#include "agent/observe/process.h"

enum {
    SCAN_OVERLAP = 64
};

/* `bytes` is a copy of the `size` bytes at `address`. It goes on for SCAN_OVERLAP more, which are
 * zeros if the process has nothing there. */
typedef void scan_visitor(uint64_t address, const uint8_t *bytes, size_t size, void *context);

/* Visits the private, writable memory in pieces of whole pages. Pages that were never touched are
 * left out: reading them would make the kernel build page tables for the process. */
void memory_scan(struct process *process, scan_visitor *visit, void *context);

/* A part of that, which ends soon after the deadline. Returns where the rest begins, or 0. */
uint64_t memory_scan_from(struct process *process, uint64_t from, uint64_t deadline_ns,
                          scan_visitor *visit, void *context);
