#include "agent/symbols/lua/proof.h"

#include "collapse/base/alloc.h"
#include "preload/walk/text.h"
#include "preload/wire/evidence.h"

#include <stdlib.h>
#include <string.h>

struct item {
    enum evidence_kind kind;
    const char *name;
    const char *next, *end;
};

static struct item before_items(const struct name *running)
{
    const char *start = running->evidence_size ? running->evidence : "";
    return (struct item){.next = start, .end = start + running->evidence_size};
}

/* The evidence comes from the target, and may be anything. */
static bool next_item(struct item *item)
{
    size_t left = (size_t)(item->end - item->next);
    const char *nul = left > 1 ? memchr(item->next + 1, 0, left - 1) : NULL;
    if (nul)
        *item = (struct item){(uint8_t)*item->next, item->next + 1, nul + 1, item->end};
    return nul;
}

static bool is_word(const char *text)
{
    const char *at = text;
    while (outline_is_in_word(*at) && !(*at & 0x80))
        at++;
    return at > text && !*at && !strchr("0123456789", *text);
}

static bool has_word(const char *start, const char *end, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), word, size)); at++)
        if ((at == start || !outline_is_in_word(at[-1])) && !outline_is_in_word(at[size]))
            return true;
    return false;
}

static bool is_in_file(const struct outline *outline, const char *word)
{
    return has_word(outline->text, strchr(outline->text, 0), word);
}

/* A constant may come from a `<const>` outside the function, or be spelled with escapes. */
static bool has_constant(const struct outline *outline, const struct outline_function *function,
                         const char *word)
{
    return has_word(function->start, function->end, word) ||
           memchr(function->start, '\\', (size_t)(function->end - function->start)) ||
           (strstr(outline->text, "const") && is_in_file(outline, word));
}

static bool has_body(const struct outline *outline, const struct outline_function *function,
                     const struct name *running)
{
    for (struct item item = before_items(running); next_item(&item);) {
        bool is_implied = strcmp(item.name, "self") == 0 || strcmp(item.name, "arg") == 0 ||
                          strcmp(item.name, "_ENV") == 0;
        if (!is_word(item.name) || is_implied)
            continue;
        if (item.kind == EVIDENCE_VARIABLE && !has_word(function->start, function->end, item.name))
            return false;
        if (item.kind == EVIDENCE_CONSTANT && !has_constant(outline, function, item.name))
            return false;
    }
    return function->last_line == running->last_line;
}

static bool is_spelled(const char *name, const char *bytes, size_t size)
{
    char fitted[NAME_MAX_SIZE];
    struct text text = text_begin(fitted, sizeof fitted);
    text_add(&text, bytes, size);
    text_end(&text);
    return strcmp(name, fitted) == 0;
}

static bool is_called(const struct outline_function *function, const char *name)
{
    return function->name_size && is_spelled(name, function->name + function->table_size,
                                             function->name_size - function->table_size);
}

static bool is_declared_local(const struct outline *outline, const char *name, size_t size)
{
    char *declaration = alloc_format("local %.*s", (int)size, name);
    bool is_found = is_in_file(outline, declaration);
    free(declaration);
    return is_found;
}

/* For the field at `item`: whether its table is the `b` of "a.b.c". A VM need not keep any name of
 * a module's table, and other files have their own names for it. */
static enum proof judge_table(const struct outline *outline,
                              const struct outline_function *function, struct item item)
{
    const char *end = function->name + function->table_size - 1, *table = end;
    while (table > function->name && table[-1] != '.')
        table--;
    size_t size = (size_t)(end - table);
    enum proof proof = PROOF_OF_NAME;
    while (next_item(&item) && item.kind > EVIDENCE_FIELD && item.kind < EVIDENCE_VARIABLE) {
        if (is_spelled(item.name, table, size))
            return PROOF_OF_NAME;
        if (item.kind == EVIDENCE_TABLE_VARIABLE && !is_in_file(outline, item.name))
            proof = PROOF_REFUTED;
        else if (proof != PROOF_REFUTED &&
                 (item.kind == EVIDENCE_TABLE_VARIABLE ||
                  (item.kind == EVIDENCE_TABLE_GLOBAL && !is_declared_local(outline, table, size))))
            proof = PROOF_OF_BODY;
    }
    return proof;
}

/* Whether a holder under another name is no more than an alias. */
static bool may_be_alias(const struct outline *outline, const struct outline_function *function,
                         const struct item *holder)
{
    if (holder->kind == EVIDENCE_DECLARED)
        return false;
    if (holder->kind == EVIDENCE_FIELD && function->is_local)
        return true;
    for (size_t i = 0; i < outline->count; i++)
        if (is_called(&outline->functions[i], holder->name))
            return false;
    return is_in_file(outline, holder->name);
}

enum proof proof_judge(const struct outline *outline, const struct outline_function *function,
                       const struct name *running)
{
    if (!has_body(outline, function, running))
        return PROOF_REFUTED;
    if (!function->name_size)
        return PROOF_OF_NAME;
    enum proof by_name = PROOF_REFUTED, by_others = PROOF_OF_BODY;
    bool is_held_so = false;
    for (struct item item = before_items(running); next_item(&item);) {
        if (item.kind > EVIDENCE_FIELD)
            continue;
        if (is_called(function, item.name)) {
            enum proof proof = item.kind == EVIDENCE_FIELD && function->table_size
                                   ? judge_table(outline, function, item)
                                   : PROOF_OF_NAME;
            by_name = proof > by_name ? proof : by_name;
            is_held_so = true;
        } else if (!may_be_alias(outline, function, &item)) {
            by_others = PROOF_REFUTED;
        }
    }
    return is_held_so ? by_name : by_others;
}
