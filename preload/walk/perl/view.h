/* Reading one interpreter's values during one walk. Every reader checks the type of what it finds,
 * because the interpreter was stopped at an arbitrary instruction, and notes the words that its
 * result depends on. */
#pragma once

#include "preload/walk/perl/layout.h"
#include "preload/walk/text.h"
#include "preload/walk/walk.h"

enum {
    PERL_MEMO_SIZE = 8
};

/* What was worked out for an address earlier in this walk. */
struct perl_memo {
    uint64_t address, value;
};

struct perl_view {
    struct walk *walk;
    struct memory *memory;
    const struct module *module;
    const struct perl_facts *facts;
    const struct perl_layout *layout;
    uint64_t *notes;      /* indexed by enum perl_note */
    uint64_t interpreter; /* 0 where the variables are globals */
    struct perl_memo subs[PERL_MEMO_SIZE];
};

enum perl_note {
    PERL_NOTE_INTERPRETER, /* the last one found */
    PERL_NOTE_TRUSTED,     /* the fingerprint of the module whose table passed the live check */
    PERL_NOTE_DOUBTS,      /* how often it has failed */
    PERL_NOTE_CV_REGISTER, /* where pp_entersub last kept its CV */
};

/* The start of a structure. An offset is cut to 8 bits, so no table can reach outside the copy. */
struct perl_block {
    uint64_t address;
    uint8_t bytes[UINT8_MAX + sizeof(uint64_t)];
};

static inline bool perl_block_read(const struct perl_view *view, uint64_t address, uint32_t size,
                                   struct perl_block *block)
{
    block->address = address;
    return memory_is_pointer(address) &&
           memory_read(view->memory, address, block->bytes, size < UINT8_MAX ? size : UINT8_MAX);
}

static inline uint64_t perl_block_u64(const struct perl_block *block, uint32_t offset)
{
    return bytes_u64(block->bytes, (uint8_t)offset);
}

static inline uint32_t perl_block_u32(const struct perl_block *block, uint32_t offset)
{
    return bytes_u32(block->bytes, (uint8_t)offset);
}

/* As perl_block_u64, and notes it. Of a shorter field, what lies beside it should seldom change. */
static inline uint64_t perl_block_note(const struct perl_view *view, const struct perl_block *block,
                                       uint32_t offset)
{
    depend_on_word(&view->walk->depends, block->address + (uint8_t)offset,
                   perl_block_u64(block, offset));
    return perl_block_u64(block, offset);
}

/* The address of a variable, or 0. */
uint64_t perl_global_address(const struct perl_view *view, struct perl_global global);

#define PERL_ADDRESS(view, name)                                                                   \
    ((view)->interpreter ? (view)->interpreter + (view)->layout->pl_##name                         \
                         : perl_global_address(view, (view)->facts->pl_##name))

#define PERL_READ(view, name, out) perl_read_pointer(view, PERL_ADDRESS(view, name), out)

static inline bool perl_read_pointer(const struct perl_view *view, uint64_t address, uint64_t *out)
{
    if (!memory_is_pointer(address) || !memory_u64(view->memory, address, out))
        return false;
    depend_on_word(&view->walk->depends, address, *out);
    return true;
}

/* The head of every value. */
struct perl_sv {
    uint64_t body;
    uint32_t references, flags;
    uint64_t value; /* a string's bytes, a reference's target, a glob's slots, a hash's buckets */
};

bool perl_read_sv(const struct perl_view *view, uint64_t address, struct perl_sv *sv);

static inline uint32_t perl_sv_type(const struct perl_sv *sv)
{
    return sv->flags & 0xff;
}

/* A sub, a format or an XS function. */
struct perl_cv {
    uint64_t address, stash, file;
    uint64_t gv;    /* with cv_is_named, the name itself */
    uint64_t start; /* the first op */
    uint64_t xsub;  /* the C function, or 0 */
    uint32_t flags, depth;
};

bool perl_read_cv(const struct perl_view *view, uint64_t address, struct perl_cv *cv);

/* A shared string (HEK): the name of a glob or of a package. */
struct perl_name {
    uint64_t address; /* 0 for none */
    uint64_t digest;  /* Perl's own hash of the text, and its length */
};

bool perl_read_name(const struct perl_view *view, uint64_t address, struct perl_name *name);

/* As UTF-8. */
bool perl_append_name(const struct perl_view *view, struct perl_name name, struct text *text);

/* With `effective`, of the glob that this one is an alias of, as `caller` does. */
bool perl_read_glob(const struct perl_view *view, uint64_t gv, bool effective,
                    struct perl_name *name, uint64_t *stash);

/* A package that was deleted has no name, and that is not a failure. */
bool perl_read_package(const struct perl_view *view, uint64_t stash, struct perl_name *name);

bool perl_read_op_type(const struct perl_view *view, uint64_t op, uint32_t *type);

/* Where a statement is. */
struct perl_place {
    uint64_t file; /* the address of a C string, or 0 */
    uint32_t line;
};

bool perl_read_statement(const struct perl_view *view, uint64_t cop, struct perl_place *place);

/* The first statement of a sub; line 0 if it has none. */
struct perl_place perl_first_statement(const struct perl_view *view, const struct perl_cv *cv);
