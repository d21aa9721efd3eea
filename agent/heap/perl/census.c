#include "agent/heap/perl/census.h"

#include "agent/heap/perl/pads.h"
#include "collapse/base/alloc.h"
#include "collapse/model/weight.h"

#include <stdlib.h>

enum {
    TYPE_FREE = 0xff,
    MALLOC_HEADER = 8,
    MALLOC_ALIGNMENT = 16,
    MALLOC_SMALLEST = 32,
    FRACTION_BITS = 24,
    FREE_BYTES_WORTH_TELLING = 1 << 20,
    VISITS_OF_A_WORD = 2, /* a pad's slots are charged to it and to its sub */
};

struct census {
    struct perl_heap *heap;
    uint64_t budget;   /* the slots and entries that may still be visited */
    uint64_t fraction; /* of a byte, left over from shares */
    uint64_t free_bytes;
};

static bool charge(struct census *census, uint64_t visits)
{
    census->budget -= visits < census->budget ? visits : census->budget;
    return census->budget;
}

/* 0 for a block that is not there, so that a wild length counts for nothing. */
static uint64_t block_size(const struct census *census, uint64_t address, uint64_t size)
{
    if (!address || !size || !image_at(census->heap->image, address, size))
        return 0;
    size = (size + MALLOC_HEADER + MALLOC_ALIGNMENT - 1) / MALLOC_ALIGNMENT * MALLOC_ALIGNMENT;
    return size < MALLOC_SMALLEST ? MALLOC_SMALLEST : size;
}

/* The fractions are carried over, so that the shares add up to the whole. */
static uint64_t share_of(struct census *census, uint64_t size, uint64_t holders)
{
    if (holders <= 1)
        return size;
    census->fraction += (size << FRACTION_BITS) / holders;
    uint64_t share = census->fraction >> FRACTION_BITS;
    census->fraction -= share << FRACTION_BITS;
    return share;
}

static uint64_t key_size(struct census *census, uint64_t address)
{
    const struct perl_heap *heap = census->heap;
    struct perl_key key = perl_key_at(heap, address);
    if (!key.text.bytes)
        return 0;
    uint64_t size = PERL_KEY_TEXT + key.text.size + PERL_KEY_TRAILER;
    uint64_t entry = address - PERL_ENTRY_SIZE;
    if (key.flags & heap->layout->key_is_unshared)
        return block_size(census, address, size);
    if (perl_word(heap, entry + PERL_ENTRY_KEY) != address)
        return 0;
    return share_of(census, block_size(census, entry, PERL_ENTRY_SIZE + size),
                    perl_word(heap, entry + PERL_ENTRY_VALUE));
}

static uint64_t string_size(struct census *census, const struct perl_sv *sv)
{
    const struct perl_heap *heap = census->heap;
    const struct perl_layout *layout = heap->layout;
    if (!sv->value || sv->flags & layout->sv_is_reference)
        return 0;
    uint64_t capacity = perl_word(heap, sv->body + layout->string_capacity), cut = 0;
    if (sv->flags & layout->sv_is_cow) {
        /* With no capacity its text is a key's. Else the last byte counts the other holders. */
        return capacity ? share_of(census, block_size(census, sv->value, capacity),
                                   perl_byte(heap, sv->value + capacity - 1) + 1u)
                        : key_size(census, sv->value - PERL_KEY_TEXT);
    }
    /* How much was cut from the front is in the byte before the text, or in a word before that. */
    if (sv->flags & layout->sv_is_chopped && !(cut = perl_byte(heap, sv->value - 1)))
        cut = perl_word(heap, sv->value - 1 - PERL_WORD);
    return block_size(census, sv->value - cut, capacity + cut);
}

static uint64_t scalar_size(struct census *census, uint64_t address, const struct perl_sv *sv)
{
    const struct perl_layout *layout = census->heap->layout;
    uint32_t type = perl_sv_type(sv);
    /* A number that fits is kept in the head, and has a pretended body that overlaps that. */
    if (type < layout->sv_type_pv)
        return sv->body && address - sv->body >= layout->pvnv_size
                   ? layout->pvnv_size - layout->pviv_size
                   : 0;
    if (type > layout->sv_type_pvmg)
        return layout->lv_size + (sv->flags & layout->sv_is_fake ? 0 : string_size(census, sv));
    uint32_t body = type == layout->sv_type_pvmg   ? layout->pvmg_size
                    : type == layout->sv_type_pv   ? layout->pv_size - layout->string_length
                    : type == layout->sv_type_pviv ? layout->pviv_size - layout->string_length
                                                   : layout->pvnv_size - layout->string_length;
    return body + string_size(census, sv);
}

static uint64_t array_size(struct census *census, const struct perl_sv *sv)
{
    const struct perl_heap *heap = census->heap;
    uint64_t block = perl_word(heap, sv->body + heap->layout->av_block);
    uint64_t slots = perl_word(heap, sv->body + heap->layout->av_max) + 1;
    charge(census, perl_elements(heap, sv).count);
    /* `shift` moves the first element along the block. */
    return heap->layout->av_size + block_size(census, block, sv->value - block + slots * PERL_WORD);
}

static uint64_t empty_hash_size(struct census *census, const struct perl_sv *sv)
{
    const struct perl_layout *layout = census->heap->layout;
    uint64_t buckets = perl_entries_of(census->heap, sv).buckets.count * PERL_WORD;
    uint64_t auxiliary = sv->flags & layout->hv_has_aux ? layout->aux_size : 0;
    return layout->hv_aux ? layout->hv_size + auxiliary + block_size(census, sv->value, buckets)
                          : layout->hv_size + block_size(census, sv->value, buckets + auxiliary);
}

static uint64_t hash_size(struct census *census, const struct perl_sv *sv)
{
    struct perl_entries entries = perl_entries_of(census->heap, sv);
    uint64_t size = empty_hash_size(census, sv);
    charge(census, entries.buckets.count);
    while (charge(census, 1) && perl_entries_next(census->heap, &entries))
        size += PERL_ENTRY_SIZE + key_size(census, entries.key);
    return size;
}

/* Under threads, each closure has a copy of its file's name. */
static uint64_t file_name_size(const struct census *census, const struct perl_sv *sub)
{
    const struct perl_heap *heap = census->heap;
    if (!(perl_sub_flags(heap, sub) & heap->layout->cv_owns_file))
        return 0;
    uint64_t file = perl_word(heap, sub->body + heap->layout->cv_file), length = 0;
    while (length < FILE_MAX_SIZE && perl_byte(heap, file + length))
        length++;
    return block_size(census, file, length + 1);
}

static uint64_t sub_size(struct census *census, const struct perl_sv *sv)
{
    const struct perl_heap *heap = census->heap;
    struct perl_pads pads = perl_pads_of(heap, sv);
    for (uint64_t i = 0; i < pads.arrays.count && charge(census, 1); i++) {
        struct perl_sv pad = perl_head(heap, perl_slot(pads.arrays, i));
        charge(census, perl_elements(heap, &pad).count);
    }
    uint64_t size = heap->layout->cv_size + file_name_size(census, sv);
    if (pads.list)
        size += block_size(census, pads.list, heap->layout->pads_size) +
                block_size(census, perl_word(heap, pads.list + heap->layout->pads_array),
                           (pads.arrays.count + 1) * PERL_WORD);
    return size;
}

static uint64_t glob_size(struct census *census, const struct perl_sv *sv)
{
    const struct perl_heap *heap = census->heap;
    const struct perl_layout *layout = heap->layout;
    return layout->gv_size + key_size(census, perl_word(heap, sv->body + layout->gv_name)) +
           share_of(census, block_size(census, sv->value, layout->gp_size),
                    perl_u32(heap, sv->value + layout->gp_references));
}

static uint64_t instance_size(struct census *census, const struct perl_sv *sv)
{
    const struct perl_heap *heap = census->heap;
    uint64_t count = perl_fields(heap, sv).count;
    charge(census, count);
    return heap->layout->object_size +
           block_size(census, perl_word(heap, sv->body + heap->layout->object_fields),
                      count * PERL_WORD);
}

static uint64_t magic_size(const struct census *census, const struct perl_sv *sv)
{
    const struct perl_heap *heap = census->heap;
    const struct perl_layout *layout = heap->layout;
    uint64_t size = 0, magic = perl_magic_of(heap, sv);
    for (unsigned i = 0; magic && i < PERL_MAX_MAGIC; i++) {
        size += block_size(census, magic, layout->magic_size) +
                block_size(census, perl_word(heap, magic + layout->magic_pointer),
                           perl_word(heap, magic + layout->magic_length));
        magic = perl_word(heap, magic + layout->magic_next);
    }
    return size;
}

static uint64_t body_size(struct census *census, struct object object, const struct perl_sv *sv)
{
    switch (object.kind) {
    case PERL_KIND_ARRAY:
        return array_size(census, sv);
    case PERL_KIND_HASH:
        return hash_size(census, sv);
    case PERL_KIND_SUB:
        return sub_size(census, sv);
    case PERL_KIND_GLOB:
        return glob_size(census, sv);
    case PERL_KIND_HANDLE:
        return census->heap->layout->io_size;
    case PERL_KIND_PATTERN:
        return census->heap->layout->regexp_size;
    case PERL_KIND_INSTANCE:
        return instance_size(census, sv);
    default:
        return scalar_size(census, object.address, sv);
    }
}

/* False if it was added before. */
static bool add_value(struct census *census, const struct perl_interpreter *interpreter,
                      uint64_t address)
{
    const struct perl_heap *heap = census->heap;
    struct perl_sv sv = perl_head(heap, address);
    if (perl_sv_type(&sv) == TYPE_FREE || !sv.references) {
        census->free_bytes += heap->layout->sv_size;
        return true;
    }
    /* Its entries are the shared keys, which their holders pay for. */
    if (address == interpreter->key_index) {
        objects_add_overhead(heap->objects, interpreter->vm, "[index of hash keys]",
                             heap->layout->sv_size + empty_hash_size(census, &sv));
        return true;
    }
    struct object object = {address, .vm = interpreter->vm, (uint8_t)perl_kind_of(heap, &sv)};
    object.size = heap->layout->sv_size + body_size(census, object, &sv) + magic_size(census, &sv);
    return objects_add(heap->objects, object);
}

/* An arena's first head is no value: it has the next arena for a body, and counts the heads. */
static void add_arenas(struct census *census, const struct perl_interpreter *interpreter)
{
    const struct perl_heap *heap = census->heap;
    uint64_t head_size = heap->layout->sv_size;
    for (uint64_t arena = interpreter->first_arena; arena && charge(census, 1);) {
        struct perl_sv first = perl_head(heap, arena);
        if (!image_array(heap->image, arena, first.references, head_size))
            return;
        for (uint64_t i = 1; i < first.references && charge(census, 1); i++)
            if (!add_value(census, interpreter, arena + i * head_size))
                return;
        arena = first.body;
    }
}

/* threads::shared keeps its data in an interpreter that runs no program. That joins the main one,
 * whose variables then lead into it. */
static void add_vms(struct perl_heap *heap)
{
    struct perl_interpreter *all = heap->interpreters;
    size_t chief = SIZE_MAX;
    for (size_t i = 0; i < heap->interpreter_count; i++)
        if (all[i].main_stash && (chief == SIZE_MAX || all[i].is_first))
            chief = i;
    const struct vm_description other = {.group = "[other interpreters]"};
    uint32_t main_vm = objects_add_vm(heap->objects, &(struct vm_description){0});
    for (size_t i = 0; i < heap->interpreter_count; i++)
        all[i].vm =
            i == chief || !all[i].main_stash ? main_vm : objects_add_vm(heap->objects, &other);
}

static void remark_on_the_rest(const struct census *census)
{
    objects_remark(census->heap->objects,
                   "Perl's total leaves out compiled code (op trees and patterns), what XS modules "
                   "allocate, and free slots in perl's arenas.");
    if (census->free_bytes < FREE_BYTES_WORTH_TELLING)
        return;
    char *text =
        alloc_format("Perl keeps at least %s of free slots, from values that are gone: it reuses "
                     "them, but never gives them back.",
                     weight_size((double)census->free_bytes).text);
    objects_remark(census->heap->objects, text);
    free(text);
}

bool perl_census(struct perl_heap *heap, struct error *error)
{
    struct census census = {.heap = heap};
    for (size_t i = 0; i < heap->image->count; i++)
        census.budget += heap->image->segments[i].size / PERL_WORD * VISITS_OF_A_WORD;
    add_vms(heap);
    for (size_t i = 0; i < heap->interpreter_count; i++)
        add_arenas(&census, &heap->interpreters[i]);
    if (!census.budget)
        return error_set(error, "its Perl values claim more memory than it has, so that memory is "
                                "damaged or was changing: try again");
    remark_on_the_rest(&census);
    return true;
}
