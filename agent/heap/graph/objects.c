/* The list of objects, and finding one by its address. */
#include "agent/heap/graph/objects.h"

#include "collapse/base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SIZE ((UINT64_C(1) << 40) - 1)

enum {
    ALIGNMENT = 8,
    BLOCK_SIZE = 32 * ALIGNMENT,
    MAX_VMS = (1 << 24) - 1,
    MAX_OBJECTS = INT32_MAX - MAX_VMS,
    PROGRESS_EVERY = 1 << 18,
};

/* An object's number is the count of those at lower addresses. */
struct address_block {
    uint32_t starts; /* a bit for each word */
    uint32_t before;
};

/* The builtin is a call into a table, unless the build may assume a newer CPU. */
static uint32_t count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static inline struct address_block *block_of(const struct objects *objects, uint64_t address,
                                             uint32_t *bit)
{
    const struct segment *segment = image_segment(objects->image, address);
    if (!segment || address % ALIGNMENT)
        return NULL;
    struct address_block **blocks = &objects->blocks[segment - objects->image->segments];
    uint64_t offset = address - segment->start;
    if (!*blocks)
        *blocks = alloc_zeroed(segment->size / BLOCK_SIZE + 1, sizeof **blocks);
    *bit = UINT32_C(1) << offset % BLOCK_SIZE / ALIGNMENT;
    return *blocks + offset / BLOCK_SIZE;
}

uint32_t objects_add_vm(struct objects *objects, const struct vm_description *description)
{
    struct retention *retention = objects->retention;
    const char *service = description->service;
    char *frame = service ? alloc_format("[" LABEL_SERVICE " %s]", service) : NULL;
    struct vm vm = {
        .is_shown = !retention->service || (service && strcmp(service, retention->service) == 0),
        .own_count = description->own_count,
    };
    if (service)
        table_add(retention->services, service, strlen(service), NULL);
    if (service || description->group)
        vm.path = paths_extend(
            &retention->paths, 0,
            service ? paths_marker(&retention->paths, PROFILE_ROOT, frame)
                    : paths_marker(&retention->paths, PROFILE_MARKER, description->group));
    free(frame);
    objects->vms =
        alloc_grow(objects->vms, &objects->vm_capacity, objects->vm_count + 1, sizeof vm);
    objects->vms[objects->vm_count] = vm;
    return (uint32_t)objects->vm_count++;
}

bool objects_add(struct objects *objects, struct object object)
{
    uint32_t bit;
    struct address_block *block = block_of(objects, object.address, &bit);
    if (!block || block->starts & bit || object.size > MAX_SIZE || object.vm > MAX_VMS ||
        objects->count == MAX_OBJECTS)
        return false;
    block->starts |= bit;
    if (objects->count == objects->capacity)
        objects->items = alloc_grow(objects->items, &objects->capacity, objects->count + 1,
                                    sizeof *objects->items);
    objects->items[objects->count++] = (struct packed_object){
        object.address & UINT64_MAX >> 8, object.kind, object.size & MAX_SIZE, object.vm & MAX_VMS};
    objects_show_progress(objects, "listing", objects->count);
    return true;
}

void objects_add_overhead(struct objects *objects, uint32_t vm, const char *frame, uint64_t size)
{
    struct paths *paths = &objects->retention->paths;
    uint32_t step = paths_marker(paths, PROFILE_MARKER, frame);
    if (size <= MAX_SIZE)
        objects_weigh_path(objects, vm, paths_extend(paths, objects->vms[vm].path, step),
                           (struct box_weight){.bytes = size});
}

void objects_add_uncounted(struct objects *objects, uint32_t vm, uint64_t size)
{
    objects->vms[vm].own_count += size;
}

void objects_remark(struct objects *objects, const char *text)
{
    retention_remark(objects->retention, text);
}

void objects_index(struct objects *objects)
{
    uint32_t before = 0;
    for (size_t i = 0; i < objects->image->count; i++) {
        struct address_block *blocks = objects->blocks[i];
        for (size_t at = 0; blocks && at <= objects->image->segments[i].size / BLOCK_SIZE; at++) {
            if (blocks[at].starts)
                blocks[at].before = before;
            before += count_bits(blocks[at].starts);
        }
    }
    size_t nodes = objects->count + objects->vm_count + 1;
    struct packed_object *sorted = alloc_zeroed(objects->count + 1, sizeof *sorted);
    for (size_t i = 0; i < objects->count; i++)
        sorted[objects_find(objects, objects->items[i].address)] = objects->items[i];
    free(objects->items);
    objects->items = sorted;
    objects->flags = alloc_zeroed(nodes, sizeof *objects->flags);
    objects->holders = alloc_zeroed(nodes, sizeof *objects->holders);
    objects->paths = alloc_zeroed(nodes, sizeof *objects->paths);
    objects->order = alloc_zeroed(nodes, sizeof *objects->order);
    for (size_t i = 0; i < objects->count; i++) {
        objects->flags[i] = objects->reader->kinds[sorted[i].kind].is_leaf ? NODE_LEAF : 0;
        objects->holders[i] = OBJECT_NONE;
    }
}

void objects_free(struct objects *objects)
{
    for (size_t i = 0; i < objects->image->count; i++)
        free(objects->blocks[i]);
    void *arrays[] = {
        objects->blocks,  objects->vms,           objects->items,           objects->flags,
        objects->holders, objects->paths,         objects->order,           objects->joins,
        objects->woken,   objects->passing.items, objects->ephemerons.items};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    table_free(objects->keys);
    table_free(objects->tokens);
}

uint32_t objects_count(const struct objects *objects)
{
    return (uint32_t)objects->count;
}

uint32_t objects_find(const struct objects *objects, uint64_t address)
{
    uint32_t bit;
    const struct address_block *block = block_of(objects, address, &bit);
    return block && block->starts & bit ? block->before + count_bits(block->starts & (bit - 1))
                                        : OBJECT_NONE;
}

struct object objects_get(const struct objects *objects, uint32_t number)
{
    struct packed_object item = objects->items[number];
    return (struct object){item.address, item.size, item.vm, item.kind};
}

bool objects_is_reached(const struct objects *objects, uint32_t number)
{
    return objects->flags[number] & NODE_REACHED;
}

void objects_mark(struct objects *objects, uint32_t number)
{
    objects->flags[number] |= NODE_MARKED;
}

bool objects_is_marked(const struct objects *objects, uint32_t number)
{
    return objects->flags[number] & NODE_MARKED;
}

void objects_follow(struct objects *objects, uint32_t source)
{
    objects->source = source;
    objects->key_count = objects->keys_with_digits = 0;
    objects->reader->each_edge(objects->self, objects_get(objects, source));
}

void objects_edge(struct objects *objects, const struct edge *edge)
{
    uint32_t target = objects_find(objects, edge->target);
    if (target == OBJECT_NONE || target == objects->source)
        return;
    if (objects->vm_count > 1 && objects->items[target].vm != objects->items[objects->source].vm)
        objects->flags[target] |= NODE_WANTED;
    else
        objects->take_edge(objects, target, edge);
}

void objects_show_progress(const struct objects *objects, const char *stage, size_t done)
{
    char text[80];
    if (done % PROGRESS_EVERY || !done || !objects->retention->progress)
        return;
    snprintf(text, sizeof text, "%s objects: %.1f million", stage, (double)done / 1e6);
    objects->retention->progress(text);
}
