#include "preload/walk/lua/heap.h"

#include "preload/walk/text.h"
#include "preload/wire/record.h"

#include <string.h>

enum {
    MAX_NODES = 4096,
    BATCH_SIZE = 768,
    MAX_INHERITANCE = 4,
    MAX_VARIABLES = 1024,
};

bool heap_name_is(const struct heap *heap, uint64_t name, const char *text)
{
    char found[HEAP_MAX_KEY + 1];
    size_t size = strlen(text) + 1;
    uint64_t address = heap_text(heap, name);
    return address && size <= sizeof found && memory_read(heap->memory, address, found, size) &&
           memcmp(found, text, size) == 0;
}

bool heap_copy_text(const struct heap *heap, uint64_t text, char *out)
{
    size_t size;
    if (!text || !text_read(heap->memory, text, out, NAME_MAX_SIZE, &size))
        out[0] = 0;
    return out[0];
}

static uint32_t each_node(const struct heap *heap, uint64_t address, bool named,
                          heap_visitor *visit, void *context)
{
    struct heap_table table;
    uint8_t bytes[BATCH_SIZE + HEAP_NODE_REACH];
    if (!heap->reader->read_table(heap, address, &table) || table.count > MAX_NODES ||
        !table.node_size)
        return 0;
    if (named)
        visit(context, &(struct heap_link){.type = HEAP_TABLE, .object = table.metatable});
    size_t total = table.count * table.node_size,
           batch = BATCH_SIZE - (size_t)BATCH_SIZE % table.node_size;
    for (size_t at = 0; at < total; at += table.node_size) {
        if (at % batch == 0 && !memory_read(heap->memory, table.nodes + at, bytes,
                                            total - at < batch ? total - at : batch))
            break;
        struct heap_link link = heap->reader->read_node(heap, bytes + at % batch);
        link.slot = table.nodes + at;
        link.slot_size = table.slot_size;
        if (named == (link.name != 0))
            visit(context, &link);
    }
    return (uint32_t)table.count;
}

uint32_t heap_each_field(const struct heap *heap, uint64_t table, heap_visitor *visit,
                         void *context)
{
    return each_node(heap, table, true, visit, context);
}

void heap_each_other(const struct heap *heap, uint64_t table, heap_visitor *visit, void *context)
{
    each_node(heap, table, false, visit, context);
}

struct lookup {
    const struct heap *heap;
    const char *text; /* of the key; or else its name */
    uint64_t name;
    struct heap_link found, metatable;
};

static void match_field(void *context, const struct heap_link *link)
{
    struct lookup *lookup = context;
    if (!link->name)
        lookup->metatable = *link;
    else if (!lookup->found.name &&
             (lookup->text ? heap_name_is(lookup->heap, link->name, lookup->text)
                           : link->name == lookup->name))
        lookup->found = *link;
}

struct heap_link heap_field(const struct heap *heap, struct heap_link table, const char *key)
{
    struct lookup lookup = {.heap = heap, .text = key};
    if (table.type == HEAP_TABLE)
        heap_each_field(heap, table.object, match_field, &lookup);
    return lookup.found;
}

struct heap_link heap_field_like(const struct heap *heap, struct heap_link table, uint64_t string)
{
    char key[HEAP_MAX_KEY + 2];
    size_t size;
    return memory_string(heap->memory, heap_text(heap, string), key, sizeof key, &size) &&
                   size <= HEAP_MAX_KEY
               ? heap_field(heap, table, key)
               : (struct heap_link){0};
}

struct heap_link heap_index(const struct heap *heap, struct heap_link table, uint64_t key)
{
    for (unsigned i = 0; i < MAX_INHERITANCE && table.type == HEAP_TABLE; i++) {
        struct lookup lookup = {.heap = heap, .name = key};
        heap_each_field(heap, table.object, match_field, &lookup);
        if (lookup.found.name)
            return lookup.found;
        table = heap_field(heap, lookup.metatable, "__index");
    }
    return (struct heap_link){.name = key};
}

struct heap_link heap_loaded(const struct heap *heap)
{
    return heap_field(heap, heap->reader->read_value(heap, &heap->function, HEAP_REGISTRY, 0),
                      "_LOADED");
}

struct heap_variables heap_variables(const struct heap *heap, const struct heap_function *function,
                                     enum heap_place place)
{
    struct heap_variables variables = {.place = place};
    heap->reader->open_variables(heap, function, &variables);
    uint32_t most = place == HEAP_UPVALUE ? UINT8_MAX : MAX_VARIABLES;
    variables.left = variables.left < most ? variables.left : most;
    return variables;
}

bool heap_next_variable(const struct heap *heap, struct heap_variables *variables)
{
    if (!variables->left)
        return false;
    variables->left--;
    return heap->reader->read_variable(heap, variables);
}

bool heap_next_live(const struct heap *heap, struct heap_variables *variables, uint32_t index)
{
    while (heap_next_variable(heap, variables) && variables->first <= index)
        if (variables->place == HEAP_UPVALUE || index < variables->end)
            return true;
    return false;
}

void heap_each_variable(const struct heap *heap, const struct heap_function *function,
                        enum heap_place place, heap_visitor *visit, void *context)
{
    const struct heap_reader *reader = heap->reader;
    struct heap_variables variables = heap_variables(heap, function, place);
    if (place == HEAP_UPVALUE) {
        struct heap_link environment = reader->read_value(heap, function, HEAP_ENVIRONMENT, 0);
        environment.is_globals = true;
        visit(context, &environment);
    }
    for (unsigned i = 0; i <= UINT8_MAX && heap_next_live(heap, &variables, heap_running(function));
         i++) {
        struct heap_link link = reader->read_value(heap, function, place, i);
        link.name = variables.name;
        link.slot = variables.slot;
        link.slot_size = variables.slot ? sizeof variables.name : 0;
        link.is_globals = place == HEAP_UPVALUE && link.type == HEAP_TABLE &&
                          heap_name_is(heap, link.name, "_ENV");
        if (link.type == HEAP_FUNCTION && variables.first)
            link.line = reader->line_at(heap, function,
                                        function->code + variables.first * sizeof(uint32_t));
        visit(context, &link);
    }
}
