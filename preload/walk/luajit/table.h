/* Searching the hash part of tables. Slow: only for names that are not yet known. */
#pragma once

#include "preload/walk/luajit/object.h"

enum {
    LUAJIT_NODES_AT_ONCE = 16
};

struct luajit_nodes {
    uint64_t next, left, metatable;
    unsigned at, count;
    struct luajit_node read[LUAJIT_NODES_AT_ONCE];
};

/* `table` is a value. One that is not a table, or is too large to be a module, has no nodes. */
void luajit_nodes_open(const struct luajit *vm, uint64_t table, struct luajit_nodes *nodes);

/* The next node with a string key, or NULL. */
const struct luajit_node *luajit_nodes_next(const struct luajit *vm, struct luajit_nodes *nodes);

/* The value under a string object in a table or in its chain of __index tables, or 0. */
uint64_t luajit_table_get(const struct luajit *vm, uint64_t table, uint64_t key);

/* The value under a key of which only the text is known, or 0. */
uint64_t luajit_table_field(const struct luajit *vm, uint64_t table, const char *key);
