#include "preload/walk/lua/describe.h"

#include "preload/walk/hash.h"
#include "preload/walk/lua/callsite.h"
#include "preload/walk/text.h"

#include <string.h>

enum {
    MAX_WORDS = 64,
    MAX_CONSTANTS = 24,
    MAX_WORD_SIZE = 40,
};

struct writer {
    const struct heap *heap;
    struct description *description;
    unsigned words;
    bool is_method;
};

static void add_item(struct description *description, enum evidence_kind kind, const char *name)
{
    size_t size = strlen(name) + 1;
    if (size == 1 || description->evidence_size + 1 + size > sizeof description->evidence)
        return;
    description->evidence[description->evidence_size++] = (char)kind;
    memcpy(description->evidence + description->evidence_size, name, size);
    description->evidence_size += size;
}

static void add_word(struct writer *writer, uint64_t name, bool is_constant)
{
    char word[MAX_WORD_SIZE + 2];
    size_t size;
    uint64_t text = writer->words++ < MAX_WORDS ? heap_text(writer->heap, name) : 0;
    if (!text || !memory_string(writer->heap->memory, text, word, sizeof word, &size) ||
        size > MAX_WORD_SIZE)
        return;
    writer->is_method |= writer->words == 1 && !is_constant && strcmp(word, "self") == 0;
    add_item(writer->description, is_constant ? EVIDENCE_CONSTANT : EVIDENCE_VARIABLE, word);
}

/* The function's variables, and its first string constants. */
static void add_words(struct writer *writer)
{
    const struct heap *heap = writer->heap;
    for (enum heap_place place = HEAP_REGISTER; place <= HEAP_UPVALUE; place++)
        for (struct heap_variables variables = heap_variables(heap, &heap->function, place);
             heap_next_variable(heap, &variables);)
            add_word(writer, variables.name, false);
    for (unsigned i = 0; i < MAX_CONSTANTS; i++) {
        struct heap_link constant =
            heap->reader->read_value(heap, &heap->function, HEAP_CONSTANT, i);
        if (constant.type == HEAP_STRING)
            add_word(writer, constant.object, true);
    }
}

static void add_holders(const struct heap *heap, const struct holders *holders,
                        struct description *description)
{
    uint64_t digests[HOLDERS_MAX * (1 + HOLDER_TABLE_NAMES)];
    unsigned count = 0;
    for (const struct holder *at = holders->items; at < holders->items + holders->count; at++) {
        for (unsigned i = 0; i <= HOLDER_TABLE_NAMES; i++) {
            struct holder_name holder = i ? at->table_names[i - 1] : at->name;
            char name[NAME_MAX_SIZE];
            heap_copy_text(heap, holder.text, name);
            add_item(description, holder.kind, name);
            /* The key under which a table was met depends on the way that the search took. */
            if (!name[0] || holder.kind == EVIDENCE_TABLE_FIELD)
                continue;
            unsigned same = 0;
            digests[count] = hash_bytes(0, name, strlen(name));
            while (digests[same] != digests[count])
                same++;
            if (same == count)
                description->digest += digests[count++];
        }
    }
}

/* As a definition would spell it: "CMD.move", "Actor:walk". */
static void spell(const struct writer *writer, uint64_t table, uint64_t field, char *name)
{
    struct text text = text_begin(name, NAME_MAX_SIZE);
    bool is_read = !table || text_add_string(&text, writer->heap->memory, table);
    if (table)
        text_add(&text, writer->is_method ? ":" : ".", 1);
    is_read = is_read && text_add_string(&text, writer->heap->memory, field);
    name[is_read ? text_end(&text) : 0] = 0;
}

/* With a `table_kind`, only the fields of tables that have such a name. */
static bool name_by_holder(const struct writer *writer, const struct holders *holders,
                           enum evidence_kind kind, enum evidence_kind table_kind)
{
    char name[NAME_MAX_SIZE], *best = writer->description->name;
    best[0] = 0;
    for (const struct holder *at = holders->items; at < holders->items + holders->count; at++) {
        for (unsigned i = 0; at->name.kind == kind && i < (table_kind ? HOLDER_TABLE_NAMES : 1);
             i++) {
            if (table_kind && at->table_names[i].kind != table_kind)
                continue;
            spell(writer, table_kind ? at->table_names[i].text : 0, at->name.text, name);
            if (text_is_better(name, best))
                memcpy(best, name, sizeof name);
        }
    }
    return best[0];
}

static bool is_a_field(const struct heap *heap, const struct holders *holders, const char *called)
{
    char name[NAME_MAX_SIZE];
    for (const struct holder *at = holders->items; at < holders->items + holders->count; at++) {
        heap_copy_text(heap, at->name.kind == EVIDENCE_FIELD ? at->name.text : 0, name);
        if (strcmp(name, called) == 0)
            return true;
    }
    return false;
}

/* A function of a file is named as nearly as can be as the file would have named it. */
static void choose_name(const struct writer *writer, const struct holders *holders, bool is_file)
{
    const struct heap *heap = writer->heap;
    char called[NAME_MAX_SIZE];
    const char *name = holders->module_name;
    if (!name[0]) {
        bool is_called = callsite_name(heap, called);
        bool is_called_field = is_called && is_a_field(heap, holders, called);
        if (name_by_holder(writer, holders, EVIDENCE_DECLARED, 0) ||
            ((is_file || !is_called_field) &&
             (name_by_holder(writer, holders, EVIDENCE_FIELD, EVIDENCE_TABLE_VARIABLE) ||
              name_by_holder(writer, holders, EVIDENCE_FIELD, EVIDENCE_TABLE_GLOBAL))) ||
            (!is_called_field && name_by_holder(writer, holders, EVIDENCE_FIELD, 0)) ||
            (!is_called_field && name_by_holder(writer, holders, EVIDENCE_UPVALUE, 0)))
            return;
        name = is_called ? called : "<anonymous>";
    }
    memcpy(writer->description->name, name, strlen(name) + 1);
}

void describe_function(const struct heap *heap, const struct holders *holders, bool is_file,
                       struct description *description)
{
    struct writer writer = {.heap = heap, .description = description};
    description->digest = hash_bytes(0, holders->module_name, strlen(holders->module_name));
    description->evidence_size = 0;
    add_holders(heap, holders, description);
    add_words(&writer);
    choose_name(&writer, holders, is_file);
}
