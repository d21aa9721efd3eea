#include "agent/heap/perl/unnamed.h"

#include "agent/heap/perl/cycles.h"
#include "agent/heap/perl/links.h"
#include "agent/heap/perl/names.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>

struct tally {
    const struct objects *objects;
    uint32_t *references; /* for each object, those that it has from unreached ones */
};

static void count_link(void *context, const struct edge *edge, unsigned counts)
{
    const struct tally *tally = context;
    uint32_t number = objects_find(tally->objects, edge->target);
    if (number != OBJECT_NONE)
        tally->references[number] += counts;
}

static void add_held(struct perl_heap *heap, struct object object)
{
    struct step steps[] = {step_text("[held by C code]"), perl_step_of_value(heap, object.address)};
    if (steps[1].kind == STEP_NONE)
        steps[1] = step_text(perl_type_name(object.kind));
    objects_root(heap->objects, object.address, steps, sizeof steps / sizeof *steps);
}

/* A count that is too low was changing, and proves no leak either. */
static void add_all_held(struct perl_heap *heap, const uint32_t *references, bool only_outermost)
{
    for (uint32_t number = 0; number < objects_count(heap->objects); number++) {
        if (objects_is_reached(heap->objects, number) || (only_outermost && references[number]))
            continue;
        struct object object = objects_get(heap->objects, number);
        if (perl_head(heap, object.address).references != references[number])
            add_held(heap, object);
    }
}

void perl_unnamed_add(struct perl_heap *heap)
{
    uint32_t count = objects_count(heap->objects);
    struct tally tally = {heap->objects, alloc_zeroed(count, sizeof *tally.references)};
    for (uint32_t number = 0; number < count; number++)
        if (!objects_is_reached(heap->objects, number))
            perl_links_each(heap, objects_get(heap->objects, number),
                            (struct perl_link_visitor){count_link, &tally});
    add_all_held(heap, tally.references, true);
    add_all_held(heap, tally.references, false);
    free(tally.references);
    perl_cycles_add(heap);
}
