/* Which VM an allocation is for. A wrapper is not told: many VMs can share an allocator and its
 * data, and one VM's script may be running while another allocates. */
#pragma once

#include "preload/memory/allocation.h"
#include "preload/memory/vms.h"

struct owner {
    bool is_known;
    bool is_counted_elsewhere; /* a host's allocator has passed on a call from another wrapper */
    struct vm_heap heap;
    struct wire_labels labels;
};

/* After a walk in which native frame `caller` has called the allocator. Native memory gets the VM
 * that is running. */
void owner_find(struct walk *walk, uint32_t caller, const struct allocation *allocation,
                struct owner *owner);
