/* Choosing the layout of a Lua that was not calibrated: the one with which a VM in the process
 * reads as a VM. Until one has, nothing is believed of it. */
#pragma once

#include "preload/walk/puc/object.h"

/* For a walk: gives `vm` its layout, by an earlier proof or by a state that runs on this stack.
 * False if there is none. That is a failure of the sample if luaV_execute is on the stack. */
bool puc_proof_for_walk(struct puc *vm, const struct runtime *runtime);

/* The same by an earlier proof alone. */
bool puc_proof_recall(struct puc *vm, const struct runtime *runtime);

/* Gives `vm` the layout with which the address is a sound state. That leaves open the
 * releases that differ only in their calls. */
bool puc_proof_by_state(struct puc *vm, uint64_t address);

/* The whole proof, by a state that has this status and is in a Lua function. */
bool puc_proof_by_calls(struct puc *vm, uint64_t address, int status);

/* Where the state's VM has its list of all objects, as an offset in the global state; or 0. */
uint16_t puc_proof_find_objects(const struct puc *vm, const struct puc_state *state);
