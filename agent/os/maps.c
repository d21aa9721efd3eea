#include "agent/os/maps.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

/* A number, and the one character that ends it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != 0;
    return number;
}

static bool parse_line(char *at, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)", rights[] = "rwxs ";
    mapping->start = take_number(&at, 16);
    mapping->end = take_number(&at, 16);
    if (strlen(at) < strlen(rights))
        return false;
    mapping->readable = at[0] == rights[0];
    mapping->writable = at[1] == rights[1];
    mapping->executable = at[2] == rights[2];
    mapping->shared = at[3] == rights[3];
    at += strlen(rights);
    mapping->offset = take_number(&at, 16);
    at += strcspn(at, " "); /* the device */
    mapping->inode = take_number(&at, 10);
    at += strspn(at, " ");
    mapping->deleted = text_ends_with(at, deleted);
    if (mapping->deleted)
        at[strlen(at) - strlen(deleted)] = 0;
    mapping->path = at;
    return true;
}

bool maps_read(pid_t pid, struct maps *maps)
{
    *maps = (struct maps){.text = proc_read(pid, "maps").bytes};
    size_t capacity = 0;
    uint64_t reached = 0;
    for (char *rest = maps->text; rest;) {
        struct mapping mapping;
        /* The file comes in pieces, and a mapping that changes meanwhile may be listed twice. */
        if (!parse_line(strsep(&rest, "\n"), &mapping) || mapping.start < reached)
            continue;
        maps->items = alloc_grow(maps->items, &capacity, maps->count + 1, sizeof mapping);
        maps->items[maps->count++] = mapping;
        reached = mapping.end;
    }
    return maps->text != NULL;
}

void maps_free(struct maps *maps)
{
    free(maps->items);
    free(maps->text);
    *maps = (struct maps){0};
}

static int by_address(const void *key, const void *item)
{
    const uint64_t *address = key;
    const struct mapping *mapping = item;
    return (*address >= mapping->end) - (*address < mapping->start);
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
    return maps->count
               ? bsearch(&address, maps->items, maps->count, sizeof *maps->items, by_address)
               : NULL;
}
