/* Perl's values in an image, as every part of this reader sees them.
 *
 * Each value (SV) has a head in one of its interpreter's arenas, and most have a body. A head is an
 * object of the snapshot. Neither the image nor the layout table is trusted: what cannot be read is
 * taken as 0. */
#pragma once

#include "agent/heap/graph/reader.h"
#include "collapse/base/table.h"
#include "preload/walk/perl/view.h"

enum {
    PERL_WORD = sizeof(uint64_t)
};

enum perl_kind {
    PERL_KIND_SCALAR,
    PERL_KIND_REFERENCE,
    PERL_KIND_MAGICAL, /* or blessed */
    PERL_KIND_ARRAY,
    PERL_KIND_HASH,
    PERL_KIND_SUB,
    PERL_KIND_GLOB,
    PERL_KIND_HANDLE,
    PERL_KIND_PATTERN,
    PERL_KIND_INSTANCE, /* of `use feature 'class'` */
    PERL_KIND_COUNT
};

/* What its variables hold. One that has parsed no program has only the first two. */
struct perl_interpreter {
    uint64_t first_arena, key_index;
    uint64_t main_stash, main_sub, script;
    bool is_first;
    uint32_t vm;
};

struct perl_heap {
    struct objects *objects; /* a marked array is a pad, and a marked hash a package's stash */
    struct image *image;
    struct perl_view view;
    const struct perl_layout *layout;
    struct perl_interpreter *interpreters;
    size_t interpreter_count;
    struct table *names, *texts; /* of names.c */
};

static inline uint64_t perl_word(const struct perl_heap *heap, uint64_t address)
{
    return image_u64(heap->image, address);
}

static inline uint32_t perl_u32(const struct perl_heap *heap, uint64_t address)
{
    return image_u32(heap->image, address);
}

static inline uint8_t perl_byte(const struct perl_heap *heap, uint64_t address)
{
    const uint8_t *bytes = image_at(heap->image, address, 1);
    return bytes ? *bytes : 0;
}

/* Pointers side by side. None if they are not all in the image. */
struct perl_slots {
    const uint8_t *bytes;
    uint64_t count;
};

struct perl_slots perl_slots_at(const struct perl_heap *heap, uint64_t address, uint64_t count);

/* 0 beyond the last. */
static inline uint64_t perl_slot(struct perl_slots slots, uint64_t index)
{
    return index < slots.count ? bytes_u64(slots.bytes, index * PERL_WORD) : 0;
}

struct perl_sv perl_head(const struct perl_heap *heap, uint64_t address);
enum perl_kind perl_kind_of(const struct perl_heap *heap, const struct perl_sv *sv);

/* Of a reference. */
static inline bool perl_is_weak(const struct perl_heap *heap, const struct perl_sv *sv)
{
    return sv->flags >> heap->layout->sv_weak_bit % 32 & 1;
}

/* The stash that it is blessed into, or 0. */
uint64_t perl_class_of(const struct perl_heap *heap, const struct perl_sv *sv);

/* The first of its list of magic, or 0. No more than PERL_MAX_MAGIC are followed. */
uint64_t perl_magic_of(const struct perl_heap *heap, const struct perl_sv *sv);

enum {
    PERL_MAX_MAGIC = 32
};

/* Each gives none for a value of another type. */
struct perl_slots perl_elements(const struct perl_heap *heap, const struct perl_sv *array);
struct perl_slots perl_fields(const struct perl_heap *heap, const struct perl_sv *instance);

/* The part that a hash gets once it is named, iterated or weakly referred to; or 0. */
uint64_t perl_auxiliary(const struct perl_heap *heap, const struct perl_sv *hash);

/* A key, or a glob's name (HEK). Perl shares those of equal text. */
struct perl_key {
    struct span text;
    uint8_t flags;
};

enum {
    PERL_KEY_TEXT = 8,    /* after a hash and a length */
    PERL_KEY_TRAILER = 2, /* a NUL and the flags */
    PERL_KEY_WAS_UTF8 = 2,
    /* An entry of a hash (HE). One lies before each shared key, with its count for a value. */
    PERL_ENTRY_NEXT = 0,
    PERL_ENTRY_KEY = 8,
    PERL_ENTRY_VALUE = 16,
    PERL_ENTRY_SIZE = 24,
};

/* The text is NULL if it cannot be read. */
struct perl_key perl_key_at(const struct perl_heap *heap, uint64_t address);

struct perl_entries {
    struct perl_slots buckets;
    uint64_t bucket, next, left;
    uint64_t key, value; /* of the current entry */
};

struct perl_entries perl_entries_of(const struct perl_heap *heap, const struct perl_sv *hash);

/* False after the last, or after more than the hash says it has. */
bool perl_entries_next(const struct perl_heap *heap, struct perl_entries *entries);
