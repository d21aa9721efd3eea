#include "agent/source/kernel/kallsyms.h"

#include "collapse/base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The list has no sizes: this tells a function from unlisted code that follows it. */
    MAX_FUNCTION_SIZE = 64 * 1024
};

struct symbol {
    uint64_t address;
    char *name; /* NULL for one that only ends the function before it */
};

struct kallsyms {
    struct symbol *items;
    size_t count, capacity;
};

static int compare(const void *left, const void *right)
{
    const struct symbol *one = left, *other = right;
    if (one->address != other->address)
        return one->address < other->address ? -1 : 1;
    return strcmp(one->name ? one->name : "", other->name ? other->name : "");
}

struct kallsyms *kallsyms_read(void)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return NULL;
    struct kallsyms *symbols = alloc_zeroed(1, sizeof *symbols);
    char line[1024], *rest;
    while (fgets(line, sizeof line, file)) {
        struct symbol symbol = {.address = strtoull(line, &rest, 16)};
        if (!symbol.address || strlen(rest) < sizeof " T ")
            continue;
        rest[3 + strcspn(rest + 3, "\t\n")] = '\0';
        if (strchr("tTwW", rest[1]))
            symbol.name = alloc_string(rest + 3);
        symbols->items =
            alloc_grow(symbols->items, &symbols->capacity, symbols->count + 1, sizeof symbol);
        symbols->items[symbols->count++] = symbol;
    }
    fclose(file);
    if (!symbols->count) {
        free(symbols);
        return NULL;
    }
    qsort(symbols->items, symbols->count, sizeof *symbols->items, compare);
    return symbols;
}

void kallsyms_free(struct kallsyms *symbols)
{
    if (!symbols)
        return;
    for (size_t i = 0; i < symbols->count; i++)
        free(symbols->items[i].name);
    free(symbols->items);
    free(symbols);
}

const char *kallsyms_name(const struct kallsyms *symbols, uint64_t address)
{
    const struct symbol *found = symbols->items;
    for (size_t count = symbols->count; count > 1; count -= count / 2)
        if (found[count / 2].address <= address)
            found += count / 2;
    return address - found->address < MAX_FUNCTION_SIZE ? found->name : NULL;
}
