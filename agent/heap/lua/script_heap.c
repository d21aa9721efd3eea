/* Kinds and roots. */
#include "agent/heap/lua/script_heap.h"

#include <stdlib.h>

const struct object_kind script_kinds[] = {
    [SCRIPT_STRING] = {"strings", .is_leaf = true},
    [SCRIPT_TABLE] = {.name = "tables"},
    [SCRIPT_FUNCTION] = {.name = "functions"},
    [SCRIPT_USERDATA] = {.name = "userdata"},
    [SCRIPT_THREAD] = {.name = "coroutines"},
    [SCRIPT_PROTO] = {.name = "code"},
    [SCRIPT_UPVALUE] = {.name = "upvalues"},
    [SCRIPT_CDATA] = {"cdata", .is_leaf = true},
    [SCRIPT_TRACE] = {.name = "traces"},
};

void script_open(struct script_heap *heap)
{
    heap->words = table_new(0);
    heap->namespaces = table_new(0);
}

void script_close(struct script_heap *heap)
{
    table_free(heap->words);
    table_free(heap->namespaces);
    free(heap->frames);
}

void script_root(const struct script_heap *heap, uint64_t object, const char *frame)
{
    struct step step = step_text(frame);
    objects_root(heap->objects, object, &step, 1);
}

static void add_namespace(struct script_heap *heap, uint64_t table, const char *frame)
{
    table_add(heap->namespaces, &table, sizeof table, NULL);
    script_root(heap, table, frame);
}

void script_roots(struct script_heap *heap, uint64_t globals, uint64_t registry,
                  uint64_t main_state)
{
    add_namespace(heap, globals, "_G");
    add_namespace(heap, script_field(heap, registry, "_LOADED").object, "package.loaded");
    add_namespace(heap, registry, "[registry]");
    script_root(heap, main_state, "[main thread]");
}
