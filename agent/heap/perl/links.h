/* What one value holds. */
#pragma once

#include "agent/heap/perl/values.h"

struct perl_link_visitor {
    /* `counts` is how many of the target's references this link is certain to be. Whether a cycle
     * is called a leak rests on it, so in doubt it is 0. */
    void (*visit)(void *context, const struct edge *edge, unsigned counts);
    void *context;
};

/* Needs the marks that perl_roots_add sets. */
void perl_links_each(struct perl_heap *heap, struct object object,
                     struct perl_link_visitor visitor);

/* For a hash: calls objects_expect_keys. */
void perl_links_announce_keys(struct perl_heap *heap, struct object hash);
