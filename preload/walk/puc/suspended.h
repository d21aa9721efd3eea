/* Finding VMs in memory, and their suspended coroutines. As in struct walker. */
#pragma once

#include "preload/walk/puc/object.h"

bool puc_is_main_state(struct walk *walk, const struct runtime *runtime, uint64_t address,
                       const uint8_t *head);

/* `visit` gets each coroutine with a `vm` that has its layout. */
void puc_each_yielded(struct puc vm, uint64_t main_state,
                      void (*visit)(const struct puc *vm, uint64_t state, void *context),
                      void *context);
