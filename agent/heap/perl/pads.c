#include "agent/heap/perl/pads.h"

struct perl_slots perl_pad_names_at(const struct perl_heap *heap, uint64_t list)
{
    return perl_slots_at(heap, perl_word(heap, list + heap->layout->pad_names_array),
                         perl_word(heap, list + heap->layout->pad_names_last) + 1);
}

struct perl_pads perl_pads_of(const struct perl_heap *heap, const struct perl_sv *sub)
{
    const struct perl_layout *layout = heap->layout;
    struct perl_pads pads = {0};
    if (perl_kind_of(heap, sub) != PERL_KIND_SUB || perl_sub_flags(heap, sub) & layout->cv_is_xsub)
        return pads;
    pads.list = perl_word(heap, sub->body + layout->cv_pads);
    if (!pads.list)
        return pads;
    /* The names come first. */
    uint64_t all = perl_word(heap, pads.list + layout->pads_array), names = perl_word(heap, all);
    pads.arrays =
        perl_slots_at(heap, all + PERL_WORD, perl_word(heap, pads.list + layout->pads_last));
    if (layout->pad_names_array) {
        pads.names = perl_pad_names_at(heap, names);
    } else {
        struct perl_sv array = perl_head(heap, names);
        pads.names = perl_elements(heap, &array);
        pads.array_of_names = names;
    }
    return pads;
}

struct perl_variable perl_variable_named(const struct perl_heap *heap, uint64_t name)
{
    const struct perl_layout *layout = heap->layout;
    uint64_t text;
    uint32_t flags;
    bool is_our;
    if (!name)
        return (struct perl_variable){0};
    if (layout->pad_names_array) {
        text = perl_word(heap, name + layout->pad_name_text);
        flags = perl_byte(heap, name + layout->pad_name_flags);
        is_our = perl_word(heap, name + layout->pad_name_our);
    } else {
        struct perl_sv string = perl_head(heap, name);
        text = string.flags & layout->sv_is_string ? string.value : 0;
        flags = string.flags;
        is_our = (flags & layout->pad_is_our) == layout->pad_is_our;
    }
    /* A constant's name is empty, and that of an anonymous sub only a sigil. */
    if (is_our || !text || !perl_byte(heap, text) || !perl_byte(heap, text + 1))
        return (struct perl_variable){0};
    return (struct perl_variable){text, flags & layout->pad_is_captured,
                                  flags >> layout->pad_state_bit % 32 & 1};
}
