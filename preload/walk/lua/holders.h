/* Finding the variables and fields that hold a Lua function. Its prototype has no name, and that of
 * the code around it is soon collected, so these are all that a VM knows of what it is called. */
#pragma once

#include "preload/walk/lua/heap.h"
#include "preload/wire/evidence.h"
#include "preload/wire/record.h"

enum {
    HOLDERS_MAX = 8,
    HOLDER_TABLE_NAMES = 4,
};

struct holder_name {
    enum evidence_kind kind;
    uint64_t text; /* its address; 0 ends a list */
};

struct holder {
    struct holder_name name;
    uint64_t slot; /* as in struct heap_link */
    uint8_t slot_size;
    uint64_t table; /* of a field */
    struct holder_name table_names[HOLDER_TABLE_NAMES];
};

struct holders {
    unsigned count;
    struct holder items[HOLDERS_MAX];
    char module_name[NAME_MAX_SIZE]; /* as from package_scan, or empty */
};

/* For the search to work in. */
struct holders_space {
    uint64_t words[1536];
};

/* Searches from the stack outwards, within a budget. Unless `is_thorough`, only through what the
 * function's own chunk holds, and the modules. */
void holders_find(const struct heap *heap, bool is_thorough, struct holders_space *space,
                  struct holders *holders);
