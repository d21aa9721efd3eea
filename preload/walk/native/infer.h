/* Unwind rules for code without tables, worked out from its instructions. That is done only where a
 * file has musl's entry code: in its libc, which has next to no tables, and in its programs, which
 * may hold that libc. Each CPU has its own. */
#pragma once

#include "preload/walk/native/learn.h"

#include <string.h>

/* As learn_rules, and under its lock. Returns false if it has found no rule for `address`. */
bool infer_rules(struct memory *memory, const struct module *module, uint64_t address,
                 rule_keeper *keep, void *context);

/* Whether what such a rule has found can be a return address: it follows a call, or ends a signal
 * handler. */
bool infer_is_return_address(struct memory *memory, uint64_t address);

/* Whether the signal trampoline's code stands at that address. */
static inline bool infer_is_signal_return(struct memory *memory, uint64_t address)
{
    uint8_t code[sizeof CPU_SIGNAL_RETURN - 1];
    return memory_read(memory, address, code, sizeof code) &&
           memcmp(code, CPU_SIGNAL_RETURN, sizeof code) == 0;
}
