/* The cache of unwind rules, by address range, shared by all threads.
 *
 * Rules are keyed on a module's fingerprint and an offset in it, so they stay true across dlclose,
 * fork and, in the agent, different processes. Readers take no lock. */
#pragma once

#include "preload/walk/native/learn.h"

/* The rule for an address in the module, learnt now if need be. RULE_NONE if there is none. */
struct rule rules_find(struct memory *memory, const struct module *module, uint64_t address);

/* rules_find, for a return address. */
struct rule rules_recall(struct rules_memo *memo, struct memory *memory,
                         const struct module *module, uint64_t address);
