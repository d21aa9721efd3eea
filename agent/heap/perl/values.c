#include "agent/heap/perl/values.h"

#include <string.h>

enum {
    KEY_LENGTH = 4
};

struct perl_slots perl_slots_at(const struct perl_heap *heap, uint64_t address, uint64_t count)
{
    const uint8_t *bytes = address ? image_array(heap->image, address, count, PERL_WORD) : NULL;
    return (struct perl_slots){bytes, bytes ? count : 0};
}

struct perl_sv perl_head(const struct perl_heap *heap, uint64_t address)
{
    struct perl_sv sv = {0};
    const uint8_t *bytes = image_at(heap->image, address, sizeof sv);
    if (bytes)
        memcpy(&sv, bytes, sizeof sv);
    return sv;
}

uint64_t perl_class_of(const struct perl_heap *heap, const struct perl_sv *sv)
{
    const struct perl_layout *layout = heap->layout;
    return perl_sv_type(sv) >= layout->sv_type_pvmg && sv->flags & layout->sv_is_blessed
               ? perl_word(heap, sv->body + layout->body_stash)
               : 0;
}

uint64_t perl_magic_of(const struct perl_heap *heap, const struct perl_sv *sv)
{
    const struct perl_layout *layout = heap->layout;
    /* Before 5.22, the name of an `our` variable keeps its package there. */
    bool is_name = layout->pad_is_our && perl_sv_type(sv) == layout->sv_type_pvmg &&
                   (sv->flags & layout->pad_is_our) == layout->pad_is_our;
    return perl_sv_type(sv) >= layout->sv_type_pvmg && !is_name
               ? perl_word(heap, sv->body + layout->body_magic)
               : 0;
}

enum perl_kind perl_kind_of(const struct perl_heap *heap, const struct perl_sv *sv)
{
    const struct perl_layout *layout = heap->layout;
    uint32_t type = perl_sv_type(sv);
    if (type == layout->sv_type_av)
        return PERL_KIND_ARRAY;
    if (type == layout->sv_type_hv)
        return PERL_KIND_HASH;
    if (type == layout->sv_type_cv || type == layout->sv_type_format)
        return PERL_KIND_SUB;
    if (type == layout->sv_type_io)
        return PERL_KIND_HANDLE;
    if (type == layout->sv_type_regexp)
        return PERL_KIND_PATTERN;
    if (type && type == layout->sv_type_object)
        return PERL_KIND_INSTANCE;
    if ((type == layout->sv_type_gv || type == layout->sv_type_lv) &&
        (sv->flags & layout->sv_glob_mask) == layout->sv_is_glob)
        return PERL_KIND_GLOB;
    if (sv->flags & layout->sv_is_reference)
        return PERL_KIND_REFERENCE;
    return perl_class_of(heap, sv) || perl_magic_of(heap, sv) ? PERL_KIND_MAGICAL
                                                              : PERL_KIND_SCALAR;
}

struct perl_slots perl_elements(const struct perl_heap *heap, const struct perl_sv *array)
{
    if (perl_sv_type(array) != heap->layout->sv_type_av)
        return (struct perl_slots){0};
    return perl_slots_at(heap, array->value,
                         perl_word(heap, array->body + heap->layout->av_last) + 1);
}

struct perl_slots perl_fields(const struct perl_heap *heap, const struct perl_sv *instance)
{
    const struct perl_layout *layout = heap->layout;
    if (!layout->sv_type_object || perl_sv_type(instance) != layout->sv_type_object)
        return (struct perl_slots){0};
    return perl_slots_at(heap, perl_word(heap, instance->body + layout->object_fields),
                         perl_word(heap, instance->body + layout->object_last) + 1);
}

uint64_t perl_auxiliary(const struct perl_heap *heap, const struct perl_sv *hash)
{
    const struct perl_layout *layout = heap->layout;
    if (perl_sv_type(hash) != layout->sv_type_hv || !(hash->flags & layout->hv_has_aux))
        return 0;
    if (layout->hv_aux)
        return hash->body + layout->hv_aux;
    return hash->value + (perl_word(heap, hash->body + layout->hv_max) + 1) * PERL_WORD;
}

struct perl_key perl_key_at(const struct perl_heap *heap, uint64_t address)
{
    uint64_t length = perl_u32(heap, address + KEY_LENGTH);
    const uint8_t *bytes =
        image_at(heap->image, address, PERL_KEY_TEXT + length + PERL_KEY_TRAILER);
    if (!bytes)
        return (struct perl_key){0};
    const uint8_t *text = bytes + PERL_KEY_TEXT;
    return (struct perl_key){{(const char *)text, length}, text[length + 1]};
}

struct perl_entries perl_entries_of(const struct perl_heap *heap, const struct perl_sv *hash)
{
    const struct perl_layout *layout = heap->layout;
    if (perl_sv_type(hash) != layout->sv_type_hv)
        return (struct perl_entries){0};
    return (struct perl_entries){
        .buckets =
            perl_slots_at(heap, hash->value, perl_word(heap, hash->body + layout->hv_max) + 1),
        /* A new entry is linked in before it is counted. */
        .left = perl_word(heap, hash->body + layout->hv_keys) + 1,
    };
}

bool perl_entries_next(const struct perl_heap *heap, struct perl_entries *entries)
{
    const uint8_t *entry;
    while (!entries->next || !(entry = image_at(heap->image, entries->next, PERL_ENTRY_SIZE))) {
        if (entries->bucket == entries->buckets.count)
            return false;
        entries->next = perl_slot(entries->buckets, entries->bucket++);
    }
    if (!entries->left)
        return false;
    entries->left--;
    entries->next = bytes_u64(entry, PERL_ENTRY_NEXT);
    entries->key = bytes_u64(entry, PERL_ENTRY_KEY);
    entries->value = bytes_u64(entry, PERL_ENTRY_VALUE);
    return true;
}
