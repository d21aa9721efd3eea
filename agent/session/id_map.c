#include "agent/session/id_map.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <string.h>

size_t id_map_place(const struct id_map *map, uint64_t id)
{
    size_t low = 0;
    for (size_t high = map->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (map->items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *id_map_find(const struct id_map *map, uint64_t id)
{
    size_t place = id_map_place(map, id);
    return place < map->count && map->items[place].id == id ? map->items[place].value : NULL;
}

void *id_map_add(struct id_map *map, uint64_t id, size_t size)
{
    size_t place = id_map_place(map, id);
    map->items = alloc_grow(map->items, &map->capacity, map->count + 1, sizeof *map->items);
    struct id_item *item = &map->items[place];
    memmove(item + 1, item, (map->count++ - place) * sizeof *item);
    *item = (struct id_item){id, alloc_zeroed(1, size)};
    return item->value;
}

static void free_value(const struct id_map *map, void *value)
{
    if (map->release)
        map->release(value);
    free(value);
}

void id_map_remove_at(struct id_map *map, size_t place)
{
    struct id_item *item = &map->items[place];
    free_value(map, item->value);
    memmove(item, item + 1, (--map->count - place) * sizeof *item);
}

void *id_map_replace(struct id_map *map, uint64_t id, size_t size)
{
    if (id_map_find(map, id))
        id_map_remove_at(map, id_map_place(map, id));
    return id_map_add(map, id, size);
}

void id_map_remove_if(struct id_map *map, bool (*is_unwanted)(struct id_item *item, void *context),
                      void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < map->count; i++) {
        if (!is_unwanted(&map->items[i], context)) {
            map->items[kept++] = map->items[i];
            continue;
        }
        free_value(map, map->items[i].value);
    }
    map->count = kept;
}

void id_map_clear(struct id_map *map)
{
    while (map->count)
        id_map_remove_at(map, map->count - 1);
    free(map->items);
    *map = (struct id_map){.release = map->release};
}
