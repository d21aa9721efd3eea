/* A sub's pads: the arrays that hold its variables and temporaries, one for each depth of recursion
 * that it has reached. They share one list of names. */
#pragma once

#include "agent/heap/perl/values.h"

struct perl_pads {
    uint64_t list;            /* 0 if the sub has none */
    struct perl_slots arrays; /* some may be 0 */
    struct perl_slots names;  /* in the order of each array's elements */
    uint64_t array_of_names;  /* before 5.22, when that is a value too */
};

struct perl_pads perl_pads_of(const struct perl_heap *heap, const struct perl_sv *sub);

static inline uint32_t perl_sub_flags(const struct perl_heap *heap, const struct perl_sv *sub)
{
    return perl_u32(heap, sub->body + heap->layout->cv_flags);
}

/* A list of names (PADNAMELIST), from 5.22. */
struct perl_slots perl_pad_names_at(const struct perl_heap *heap, uint64_t list);

struct perl_variable {
    uint64_t text; /* the address of its name with the sigil; 0 for a slot that is no variable */
    bool is_captured, is_state;
};

struct perl_variable perl_variable_named(const struct perl_heap *heap, uint64_t name);
