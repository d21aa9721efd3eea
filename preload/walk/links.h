/* Stepping from a native frame to its caller without reading any register. Few are ever asked for,
 * and those of a frame that is kept from the last sample may have changed by then. */
#pragma once

#include "preload/walk/walk.h"

/* By a rule of the shape of RULE_PLAIN, whose base register has that value. The caller's ip may be
 * 0. */
static inline bool native_link(struct walk *walk, const struct rule *rule, uint64_t base,
                               const struct native_frame *frame, struct native_frame *caller)
{
    struct native_link *link = &caller->link;
    caller->sp = base + (uint64_t)(int64_t)rule->offset;
    link->origin = rule_slot(rule, caller->sp, 0);
    link->return_address.address = rule_slot(rule, caller->sp, rule->return_slot);
    if (caller->sp < frame->sp + 8 ||
        !memory_u64(walk->memory, link->return_address.address, &link->return_address.value))
        return false;
    __builtin_memcpy(link->slots, rule->saved, sizeof link->slots);
    link->pushed = rule->pushed;
    caller->flags = NATIVE_LINKED;
    caller->ip = cpu_return_address(link->return_address.value);
    return true;
}
