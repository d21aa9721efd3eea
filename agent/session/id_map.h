/* A source's state for each process, thread or program, which come and go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed but for `release`, it is empty. */
struct id_map {
    void (*release)(void *value); /* optional: before a value is freed */
    struct id_item {
        uint64_t id;
        void *value;
    } * items; /* in order of id; go through them backwards to remove some */
    size_t count, capacity;
};

/* How many have a lower id. */
size_t id_map_place(const struct id_map *map, uint64_t id);

/* The value, or NULL. */
void *id_map_find(const struct id_map *map, uint64_t id);

/* For a new id. Returns a zeroed value of that size, which keeps its address. */
void *id_map_add(struct id_map *map, uint64_t id, size_t size);

/* The same for any id. An earlier value is released. */
void *id_map_replace(struct id_map *map, uint64_t id, size_t size);

void id_map_remove_at(struct id_map *map, size_t place);
void id_map_remove_if(struct id_map *map, bool (*is_unwanted)(struct id_item *item, void *context),
                      void *context);
void id_map_clear(struct id_map *map);
