#include "preload/walk/lua/package.h"

#include "preload/walk/text.h"

#include <string.h>

enum {
    NODE_BUDGET = 32768 /* in all modules together */
};

struct scan {
    const struct heap *heap;
    uint64_t module;
    uint32_t nodes;
    char *best;
    package_visitor *visit;
    void *context;
    uint64_t table;
};

static bool add_name(const struct heap *heap, struct text *text, uint64_t name)
{
    uint64_t address = heap_text(heap, name);
    return address && text_add_string(text, heap->memory, address);
}

/* `module` is 0 for a module that is the function itself. */
static void offer(struct scan *scan, uint64_t module, uint64_t field)
{
    char name[NAME_MAX_SIZE];
    struct text text = text_begin(name, sizeof name);
    if (module && !heap_name_is(scan->heap, module, "_G")) {
        if (!add_name(scan->heap, &text, module))
            return;
        text_add(&text, ".", 1);
    }
    if (!add_name(scan->heap, &text, field))
        return;
    size_t size = text_end(&text);
    if (text_is_better(name, scan->best))
        memcpy(scan->best, name, size + 1);
}

static void visit_field(void *context, const struct heap_link *link)
{
    struct scan *scan = context;
    if (link->type != HEAP_FUNCTION || link->object != scan->heap->function.closure)
        return;
    offer(scan, scan->module, link->name);
    if (scan->visit && scan->module)
        scan->visit(scan->context, scan->table, link);
}

static void visit_module(void *context, const struct heap_link *link)
{
    struct scan *scan = context;
    scan->module = 0;
    visit_field(scan, link);
    if (link->type != HEAP_TABLE || !link->name || scan->nodes >= NODE_BUDGET)
        return;
    if (scan->visit)
        scan->visit(scan->context, 0, link);
    scan->module = link->name;
    scan->table = link->object;
    scan->nodes += heap_each_field(scan->heap, link->object, visit_field, scan);
}

bool package_scan(const struct heap *heap, char name[NAME_MAX_SIZE], package_visitor *visit,
                  void *context)
{
    struct scan scan = {.heap = heap, .best = name, .visit = visit, .context = context};
    name[0] = 0;
    heap_each_field(heap, heap_loaded(heap).object, visit_module, &scan);
    return name[0];
}
