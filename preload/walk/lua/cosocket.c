/* nginx keeps their metatables in the registry, under keys that are pointers. The names of the two
 * kinds are those of its manual. */
#include "preload/walk/lua/cosocket.h"

#include "preload/walk/text.h"

#include <string.h>

struct search {
    const struct heap *heap;
    char *name;
    uint64_t method; /* in the table at hand */
};

static void match_method(void *context, const struct heap_link *link)
{
    struct search *search = context;
    if (link->type == HEAP_FUNCTION && link->object == search->heap->function.closure)
        search->method = link->name;
}

/* A request's own socket has some of the methods of its kind. */
static const char *kind_of(const struct heap *heap, struct heap_link table)
{
    if (!heap_field(heap, table, "receive").name)
        return NULL;
    return heap_field(heap, table, "setpeername").name    ? "udpsock:"
           : heap_field(heap, table, "receiveuntil").name ? "tcpsock:"
                                                          : NULL;
}

static void search_table(void *context, const struct heap_link *table)
{
    struct search *search = context;
    const struct heap *heap = search->heap;
    search->method = 0;
    if (table->type == HEAP_TABLE && !search->name[0])
        heap_each_field(heap, table->object, match_method, search);
    const char *kind = search->method ? kind_of(heap, *table) : NULL;
    if (!kind)
        return;
    struct text text = text_begin(search->name, NAME_MAX_SIZE);
    text_add(&text, kind, strlen(kind));
    bool is_whole = text_add_string(&text, heap->memory, heap_text(heap, search->method));
    search->name[is_whole ? text_end(&text) : 0] = 0;
}

bool cosocket_name(const struct heap *heap, char name[NAME_MAX_SIZE])
{
    name[0] = 0;
    heap_each_other(heap, heap->reader->read_value(heap, &heap->function, HEAP_REGISTRY, 0).object,
                    search_table, &(struct search){heap, name, 0});
    return name[0];
}
