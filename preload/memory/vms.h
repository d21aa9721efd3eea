/* The VMs whose allocators are watched. Only the thread that is running a VM may name it here.
 *
 * A VM is known by its registry table: that is made first, and its release tells that the VM is
 * being closed. */
#pragma once

#include "preload/memory/blocks.h"
#include "preload/walk/gc.h"
#include "preload/walk/walk.h"

struct vm {
    _Atomic uint64_t serial; /* 0 if it is free; release after the rest, acquire before it */
    uint64_t global, data;
    uint64_t wrapper, original;
    uint64_t program; /* the last that was told of it */
    uint64_t calls;   /* that hooks have seen since then */
    struct gc_layout layout;
};

/* False if there is no memory. */
bool vms_start(void);

/* Blocks from before this call are another program's. */
void vms_begin_program(void);

/* Higher than that of any VM or block so far. */
uint64_t vms_next_serial(void);

/* The VM that has this state or global state, with its labels. */
bool vms_find_heap(struct walk *walk, uint64_t address, struct vm_heap *heap,
                   struct wire_labels *labels);

/* Tells the agent of the VM. In a memory or await profile, also makes sure that its allocator is
 * watched, and returns its number; or 0. */
uint32_t vms_notice(struct memory *memory, const struct vm_heap *heap, struct wire_labels labels);

/* Both, for a state or global state that may be 0. */
uint32_t vms_notice_at(struct walk *walk, uint64_t address);

/* NULL if it has no such VM. Reads the state directly, so that must be sound. */
struct vm *vms_of_state(const struct gc_layout *layout, uint64_t state);

/* The VM that a block was given to, unless that has been closed; else NULL. */
struct vm *vms_owner(const struct block *block);

/* Whether the agent has forgotten the block, with its VM or its program. */
bool vms_is_stale(const struct block *block);

/* `vm` and `memory` may be NULL, and the record then has no status. */
void vms_report(struct memory *memory, const struct vm *vm, enum heap_event event, uint64_t block);

/* A last glimpse of each VM, whoever is running it. */
void vms_report_all(struct memory *memory);

/* Gives the VM its own allocator back, unless the host has set another, and forgets it. `data` is
 * that of the allocator's call in progress. Without `memory` it touches the VM only if it must. */
void vms_release(struct memory *memory, struct vm *vm, uint64_t data);

/* The same once the profile is over. */
void vms_release_heap(struct memory *memory, const struct vm_heap *heap);
