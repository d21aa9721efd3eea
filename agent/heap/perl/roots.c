#include "agent/heap/perl/roots.h"

#include "agent/heap/perl/names.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>

struct addresses {
    uint64_t *items;
    size_t count, capacity;
};

/* A name in a package. */
struct symbol {
    const char *package;
    struct span name;
    uint64_t address; /* of its glob, or of what stands for one */
};

static void append(struct addresses *list, uint64_t address)
{
    list->items = alloc_grow(list->items, &list->capacity, list->count + 1, sizeof address);
    list->items[list->count++] = address;
}

/* False unless it is an object of that kind, and was not marked before. */
static bool mark(const struct perl_heap *heap, uint64_t address, enum perl_kind kind)
{
    uint32_t number = objects_find(heap->objects, address);
    if (number == OBJECT_NONE || objects_get(heap->objects, number).kind != kind ||
        objects_is_marked(heap->objects, number))
        return false;
    objects_mark(heap->objects, number);
    return true;
}

static void add_root(const struct perl_heap *heap, uint64_t address, const char *name)
{
    struct step step = step_text(name);
    objects_root(heap->objects, address, &step, 1);
}

/* Gives the subs that a file defines by name. */
static struct addresses mark_pads(const struct perl_heap *heap)
{
    const struct perl_layout *layout = heap->layout;
    uint32_t not_named = layout->cv_is_closure | layout->cv_is_anonymous | layout->cv_is_file;
    struct addresses named = {0};
    for (uint32_t number = 0; number < objects_count(heap->objects); number++) {
        struct object object = objects_get(heap->objects, number);
        if (object.kind != PERL_KIND_SUB)
            continue;
        struct perl_sv sub = perl_head(heap, object.address);
        struct perl_pads pads = perl_pads_of(heap, &sub);
        for (uint64_t i = 0; i < pads.arrays.count; i++)
            mark(heap, perl_slot(pads.arrays, i), PERL_KIND_ARRAY);
        if (pads.list && !(perl_sub_flags(heap, &sub) & not_named))
            append(&named, object.address);
    }
    return named;
}

static void add_lexicals(struct perl_heap *heap, uint64_t address, uint64_t file, bool is_top_level)
{
    struct perl_sv sub = perl_head(heap, address);
    struct perl_pads pads = perl_pads_of(heap, &sub);
    struct perl_sv pad = perl_head(heap, perl_slot(pads.arrays, 0));
    struct perl_slots slots = perl_elements(heap, &pad);
    for (uint64_t i = 0; i < slots.count; i++) {
        struct perl_variable variable = perl_variable_named(heap, perl_slot(pads.names, i));
        if (!variable.text || !(is_top_level || variable.is_captured))
            continue;
        struct step steps[] = {step_text(perl_file_name(heap, file)),
                               perl_step_of_variable(heap, variable)};
        objects_root(heap->objects, perl_slot(slots, i), steps, sizeof steps / sizeof *steps);
    }
}

/* A named sub keeps its file's top level, and the lexicals that it uses outlive their scope. */
static void add_file_of(struct perl_heap *heap, uint64_t sub)
{
    const struct perl_layout *layout = heap->layout;
    uint64_t body = perl_head(heap, sub).body, file = perl_word(heap, body + layout->cv_file);
    uint64_t outside = perl_word(heap, body + layout->cv_outside);
    struct perl_sv top_level = perl_head(heap, outside);
    if (perl_kind_of(heap, &top_level) == PERL_KIND_SUB &&
        perl_sub_flags(heap, &top_level) & layout->cv_is_file)
        add_root(heap, outside, perl_file_name(heap, file));
    add_lexicals(heap, sub, file, false);
}

static bool ends_in_colons(struct span name)
{
    return name.size > 2 && memcmp(name.bytes + name.size - 2, "::", 2) == 0;
}

/* Every stash and glob is a root, or each sub that uses one would share it. */
static void find_stashes(struct perl_heap *heap, uint64_t main_stash, struct addresses *stashes)
{
    size_t next = stashes->count;
    if (mark(heap, main_stash, PERL_KIND_HASH))
        append(stashes, main_stash);
    for (; next < stashes->count; next++) {
        struct perl_sv stash = perl_head(heap, stashes->items[next]);
        struct perl_entries entries = perl_entries_of(heap, &stash);
        add_root(heap, stashes->items[next], "[symbol tables]");
        while (perl_entries_next(heap, &entries)) {
            struct perl_sv glob = perl_head(heap, entries.value);
            add_root(heap, entries.value, "[symbol tables]");
            if (perl_kind_of(heap, &glob) != PERL_KIND_GLOB ||
                !ends_in_colons(perl_key_at(heap, entries.key).text))
                continue;
            uint64_t inner = perl_word(heap, glob.value + heap->layout->gp_hv);
            if (mark(heap, inner, PERL_KIND_HASH))
                append(stashes, inner);
        }
    }
}

static void add_symbol_root(const struct perl_heap *heap, const struct symbol *symbol,
                            const char *sigil, uint64_t address)
{
    if (!address)
        return;
    const char *bytes = symbol->name.bytes;
    int size = (int)symbol->name.size;
    /* The name of ${^TAINT} begins with a control character. */
    char *name = size && bytes[0] > 0 && bytes[0] < ' '
                     ? alloc_format("%s{^%c%.*s}", sigil, bytes[0] + '@', size - 1, bytes + 1)
                     : alloc_format("%s%s::%.*s", sigil, symbol->package, size, bytes);
    add_root(heap, address, name);
    free(name);
}

/* Whether a sub was defined under this glob's name. */
static bool is_own_sub(const struct perl_heap *heap, uint64_t glob, uint64_t address)
{
    struct perl_sv sub = perl_head(heap, address);
    return perl_word(heap, sub.body + heap->layout->cv_gv) == glob;
}

static void add_glob(const struct perl_heap *heap, const struct symbol *symbol,
                     const struct perl_sv *glob, bool wants_aliases)
{
    const struct perl_layout *layout = heap->layout;
    const struct {
        const char *sigil;
        uint32_t offset, imported;
    } slots[] = {
        {"$", layout->gp_sv, layout->gv_imported_sv},
        {"@", layout->gp_av, layout->gv_imported_av},
        {"%", layout->gp_hv, layout->gv_imported_hv},
        {"&", layout->gp_cv, layout->gv_imported_cv},
        {"*", layout->gp_io, 0},
        {"format ", layout->gp_format, 0},
    };
    /* A glob keeps its flags where a string keeps its length. */
    uint64_t flags = perl_word(heap, glob->body + layout->string_length);
    bool is_own = perl_word(heap, glob->value + layout->gp_effective) == symbol->address;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        uint64_t value = perl_word(heap, glob->value + slots[i].offset);
        bool is_alias = !is_own || flags & slots[i].imported;
        if (slots[i].offset == layout->gp_cv) {
            if (perl_u32(heap, glob->value + layout->gp_method_cache))
                continue;
            is_alias = !is_own_sub(heap, symbol->address, value);
        }
        if (is_alias == wants_aliases)
            add_symbol_root(heap, symbol, slots[i].sigil, value);
    }
}

static void add_package(struct perl_heap *heap, uint64_t address, bool wants_aliases)
{
    struct perl_sv stash = perl_head(heap, address);
    struct perl_entries entries = perl_entries_of(heap, &stash);
    const char *package = perl_package_name(heap, address);
    while (perl_entries_next(heap, &entries)) {
        struct symbol symbol = {package, perl_key_text(heap, perl_key_at(heap, entries.key)),
                                entries.value};
        struct perl_sv value = perl_head(heap, entries.value);
        enum perl_kind kind = perl_kind_of(heap, &value);
        if (kind == PERL_KIND_GLOB)
            add_glob(heap, &symbol, &value, wants_aliases);
        else if (kind == PERL_KIND_REFERENCE) /* a sub or a constant that has needed no glob */
            add_symbol_root(heap, &symbol, "&", wants_aliases ? 0 : value.value);
    }
}

void perl_roots_add(struct perl_heap *heap)
{
    struct addresses subs = mark_pads(heap), stashes = {0};
    for (size_t i = 0; i < heap->interpreter_count; i++)
        find_stashes(heap, heap->interpreters[i].main_stash, &stashes);
    /* The first name counts, so what was imported comes last. */
    for (size_t i = 0; i < stashes.count; i++)
        add_package(heap, stashes.items[i], false);
    for (size_t i = 0; i < heap->interpreter_count; i++) {
        const struct perl_interpreter *interpreter = &heap->interpreters[i];
        add_root(heap, interpreter->main_sub, perl_file_name(heap, interpreter->script));
        add_lexicals(heap, interpreter->main_sub, interpreter->script, true);
    }
    for (size_t i = 0; i < subs.count; i++)
        add_file_of(heap, subs.items[i]);
    for (size_t i = 0; i < stashes.count; i++)
        add_package(heap, stashes.items[i], true);
    free(subs.items);
    free(stashes.items);
}
