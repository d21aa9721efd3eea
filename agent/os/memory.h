/* Another process's memory: the agent's implementation of memory_read.
 *
 * A read goes straight to the process, except in a range declared constant and during a snapshot.
 */
#pragma once

#include "preload/walk/memory.h"

#include <sys/types.h>

struct process;

enum {
    MEMORY_LAST_READS = 3
};

/* `id` is any thread of the process. `owner` answers module_find and names_ calls; it may be NULL
 * if nothing is walked. */
struct memory *memory_open(pid_t id, struct process *owner);
void memory_close(struct memory *memory);
struct process *memory_owner(const struct memory *memory);

pid_t memory_thread(const struct memory *memory);

/* For when the thread first given has ended. */
void memory_use_thread(struct memory *memory, pid_t id);

/* Reads the process itself, whatever is cached. */
bool memory_read_now(struct memory *memory, uint64_t address, void *out, size_t size);

/* What lies in these whole pages is read only once, until memory_forget_constants. */
void memory_add_constant(struct memory *memory, uint64_t start, uint64_t end);
void memory_forget_constants(struct memory *memory);

/* From now on these addresses read as a copy of `bytes`. It replaces any earlier overlay. */
void memory_overlay(struct memory *memory, uint64_t address, const void *bytes, size_t size);

/* Gives the copy of so many bytes, or NULL. */
typedef const void *memory_copy_finder(void *context, uint64_t address, size_t size);

/* From now on memory_read answers from a copy of the process, and elsewhere only in the constant
 * ranges. With NULL it reads the process again. */
void memory_use_copy(struct memory *memory, memory_copy_finder *find, void *context);

/* As memory_read, but takes nothing for constant, and works after memory_seal. */
bool memory_read_changing(struct memory *memory, uint64_t address, void *out, size_t size);

/* Begins a snapshot: until memory_end each part of the process is read at most once. One system
 * call copies a stack, from `low` to `high`, and whatever else snapshots have often been asked for.
 * Returns true if it got the whole stack. */
bool memory_begin(struct memory *memory, uint64_t low, uint64_t high);

/* Makes the last memory_begin's system call again, and drops the copy. The next then finds the
 * caches warm, in the kernel too. */
void memory_rehearse(struct memory *memory);

/* Begins a snapshot with what lies at those addresses, of which 0 is none. It leaves alone what the
 * next memory_begin will copy. */
void memory_begin_at(struct memory *memory, const uint64_t *addresses, size_t count);

/* Gives the addresses of the last reads since it was last called, and 0 for the rest. */
void memory_take_last_reads(struct memory *memory, uint64_t addresses[MEMORY_LAST_READS]);

/* The process runs again: memory_read now fails outside the copy and the constant ranges. Returns
 * whether it was sealed before. */
bool memory_seal(struct memory *memory, bool is_sealed);

/* How often memory_read has been called in this snapshot. */
uint64_t memory_reads(const struct memory *memory);

void memory_end(struct memory *memory);
