/* Finding the running states where calibration has not shown which native frames keep them. */
#pragma once

#include "preload/walk/puc/anchors.h"

static inline bool puc_search_executes(const struct puc *vm, const struct native_frame *frame)
{
    return frame->ip - vm->module->start - vm->facts->execute < vm->facts->execute_size;
}

/* Adds the anchors among the native frames: luaV_execute, and those that hold a jump record. */
void puc_search_anchors(const struct puc *vm, struct puc_anchors *anchors);

/* Offers each word from `sp` up that lies near a return address into the module and could point to
 * a state, with its place, until `visit` returns true. */
bool puc_search_stack(const struct puc *vm, uint64_t sp,
                      bool (*visit)(uint64_t word, uint64_t place, void *context), void *context);
