/* Searching the hash part of tables. Slow: only for names that are not yet known. */
#pragma once

#include "preload/walk/puc/object.h"

enum {
    PUC_NODES_BATCH = 768 /* bytes */
};

struct puc_nodes {
    uint64_t address; /* of the node */
    uint64_t key;     /* a string */
    struct puc_value value;
    uint32_t left; /* bytes */

    /* Private. */
    uint32_t at, size;
    uint64_t next;
    uint8_t bytes[PUC_NODES_BATCH + PUC_OBJECT_SIZE];
};

/* What is not a table, or is too large to be a module, has no nodes. */
void puc_nodes_open(const struct puc *vm, struct puc_value table, struct puc_nodes *nodes);

/* Moves to the next node with a string key and a value. */
bool puc_nodes_advance(const struct puc *vm, struct puc_nodes *nodes);

/* The value under a key; nil if there is none, or no table. */
struct puc_value puc_table_field(const struct puc *vm, struct puc_value table, const char *key);

/* A VM's package.loaded, or nil. */
struct puc_value puc_table_loaded(const struct puc *vm, uint64_t global);
