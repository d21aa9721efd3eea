/* Naming a cycle by the way round it, so that the user sees which reference to weaken:
 * "(Shop::Cart{items}[*] -> Shop::Item{cart})". Cycles of one shape get one name. */
#pragma once

#include "agent/heap/perl/values.h"

/* Below 0 if the first is the better value to begin a name with. */
int perl_cycle_compare(struct perl_heap *heap, struct object first, struct object second);

struct perl_cycle_name {
    char *text;     /* the caller frees it */
    uint64_t start; /* the value that it begins with */
};

/* `ring` has the numbers of objects, the best first. Each holds the next, and the last the first.
 */
struct perl_cycle_name perl_cycle_name(struct perl_heap *heap, const uint32_t *ring,
                                       uint32_t length);
