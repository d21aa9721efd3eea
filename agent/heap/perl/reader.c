/* Perl's reader for `luasamp heap`. */
#include "agent/heap/perl/census.h"
#include "agent/heap/perl/interpreters.h"
#include "agent/heap/perl/links.h"
#include "agent/heap/perl/names.h"
#include "agent/heap/perl/roots.h"
#include "agent/heap/perl/unnamed.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>

static const struct object_kind kinds[PERL_KIND_COUNT] = {
    [PERL_KIND_SCALAR] = {.name = "scalars", .is_leaf = true},
    [PERL_KIND_REFERENCE] = {.name = "references"},
    [PERL_KIND_MAGICAL] = {.name = "magical scalars"},
    [PERL_KIND_ARRAY] = {.name = "arrays"},
    [PERL_KIND_HASH] = {.name = "hashes"},
    [PERL_KIND_SUB] = {.name = "subs"},
    [PERL_KIND_GLOB] = {.name = "globs"},
    [PERL_KIND_HANDLE] = {.name = "handles"},
    [PERL_KIND_PATTERN] = {.name = "patterns"},
    [PERL_KIND_INSTANCE] = {.name = "class instances"},
};

static void close_heap(void *self)
{
    struct perl_heap *heap = self;
    perl_names_free(heap);
    free(heap->interpreters);
    free(heap);
}

static void *open_heap(struct objects *objects, const struct heap_input *input, struct error *error)
{
    const struct perl_facts *facts = (const struct perl_facts *)input->runtime->facts->data;
    struct perl_heap *heap = alloc_zeroed(1, sizeof *heap);
    *heap = (struct perl_heap){
        .objects = objects,
        .image = input->image,
        .view = {.walk = input->walk,
                 .memory = input->walk->memory,
                 .module = &input->runtime->module,
                 .facts = facts,
                 .layout = &facts->layout},
        .layout = &facts->layout,
    };
    perl_names_begin(heap);
    if (perl_interpreters_find(heap, error) && perl_census(heap, error))
        return heap;
    close_heap(heap);
    return NULL;
}

static void add_roots(void *self)
{
    perl_roots_add(self);
}

static void add_edge(void *context, const struct edge *edge, unsigned counts)
{
    (void)counts;
    objects_edge(context, edge);
}

static void each_edge(void *self, struct object object)
{
    struct perl_heap *heap = self;
    if (object.kind == PERL_KIND_HASH)
        perl_links_announce_keys(heap, object);
    perl_links_each(heap, object, (struct perl_link_visitor){add_edge, heap->objects});
}

static void name_step(void *self, const uint64_t token[2], struct profile_frame *frame)
{
    *frame = perl_frame_of(self, token);
}

static void add_late_roots(void *self)
{
    perl_unnamed_add(self);
}

OBJECT_READER(perl_objects, .walker = PERL_WALKER, .language = PROFILE_PERL, .kinds = kinds,
              .key_before = "{", .key_after = "}", .unreached = "[holder unknown]",
              .open = open_heap, .add_roots = add_roots, .each_edge = each_edge,
              .name_step = name_step, .add_late_roots = add_late_roots, .close = close_heap);
