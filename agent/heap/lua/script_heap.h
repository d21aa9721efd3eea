/* What the readers of PUC Lua and LuaJIT share: the rules for tables, weakness, stacks, roots and
 * names. Each reader supplies the decoding. Functions are named by their place. */
#pragma once

#include "agent/heap/graph/reader.h"
#include "collapse/base/table.h"
#include "preload/walk/lua/chunk.h"
#include "preload/walk/lua/heap.h"

enum script_kind {
    SCRIPT_STRING,
    SCRIPT_TABLE,
    SCRIPT_FUNCTION,
    SCRIPT_USERDATA,
    SCRIPT_THREAD,
    SCRIPT_PROTO,
    SCRIPT_UPVALUE,
    SCRIPT_CDATA,
    SCRIPT_TRACE,
    SCRIPT_KINDS,
};

extern const struct object_kind script_kinds[SCRIPT_KINDS];

/* The start of an OBJECT_READER. Its `self` must begin with a struct script_heap. */
#define SCRIPT_READER                                                                              \
    .language = PROFILE_LUA, .kinds = script_kinds, .key_before = ".", .key_after = "",            \
    .unreached = "[garbage]", .name_step = script_name_step

#define SCRIPT_VM "[VM]" /* the frame for what the VM itself needs */

struct script_value {
    uint64_t object; /* 0 unless it is one that the collector manages */
    enum script_kind kind;
};

struct script_table {
    uint64_t metatable;
    const uint8_t *nodes; /* in the image */
    uint64_t node_count, node_size;
};

struct script_weakness {
    bool keys, values;
};

/* A Lua function's call. */
struct script_frame {
    struct heap_function function; /* its `pc` is 0 if unknown */
    uint64_t base;                 /* of its registers */
    bool is_behind;                /* it may have run on since `pc` */
};

struct script_heap;

struct script_decoder {
    bool has_ephemerons;
    unsigned value_size;
    struct script_value (*value_at)(const struct script_heap *heap, const uint8_t *bytes);
    /* False if the node is empty. */
    bool (*entry_at)(const struct script_heap *heap, const uint8_t *node, struct script_value *key,
                     struct script_value *value);
    /* These two give nothing for another kind of object. */
    struct script_table (*table_at)(const struct script_heap *heap, uint64_t table);
    struct span (*string_at)(const struct script_heap *heap, uint64_t string);
};

enum {
    SCRIPT_RECENT_METATABLES = 251
};

struct script_heap {
    const struct script_decoder *decoder;
    struct objects *objects;
    struct image *image;
    bool has_short_references; /* a closure points at its upvalues with 32 bits */
    struct heap names;         /* the walker's view, for the names of variables */

    /* Private. */
    struct table *words;      /* the strings that are constants in some function */
    struct table *namespaces; /* the addresses of tables whose keys are names */
    struct {
        uint64_t metatable;
        struct script_weakness weakness;
    } recent[SCRIPT_RECENT_METATABLES];
    struct script_frame *frames;
    size_t frame_count, frame_capacity;
    uint64_t closure; /* whose variables are being named */
    struct chunk chunk;
    char name[sizeof "upvalue " + NAME_MAX_SIZE];
};

/* After the public fields are set. */
void script_open(struct script_heap *heap);
void script_close(struct script_heap *heap);

static inline void script_edge(const struct script_heap *heap, uint64_t target, const char *frame)
{
    if (target)
        objects_edge(heap->objects,
                     &(struct edge){target, .step = frame ? step_text(frame) : (struct step){0}});
}

void script_root(const struct script_heap *heap, uint64_t object, const char *frame);

/* Those that each VM has. */
void script_roots(struct script_heap *heap, uint64_t globals, uint64_t registry,
                  uint64_t main_state);

/* Tables. */

struct script_value script_field(const struct script_heap *heap, uint64_t table, const char *key);

/* Before any edge: notes a function's constant, as a word of the program. */
void script_note_constant(struct script_heap *heap, uint64_t string);

/* The edges of the metatable and the hash part. Those of the array part follow, with the result. */
struct script_weakness script_table_edges(struct script_heap *heap, uint64_t table);
void script_item_edge(const struct script_heap *heap, struct script_weakness weakness,
                      struct script_value value);

/* Functions and stacks. */

/* The edges of a Lua function: `upvalues` is the address of the pointers to them. */
void script_closure_edges(struct script_heap *heap, uint64_t closure, uint64_t proto,
                          uint64_t upvalues, unsigned count);

/* The same for a C function, which has the values themselves. */
void script_c_closure_edges(const struct script_heap *heap, uint64_t upvalues, unsigned count);

/* A thread's frames, the newest first, and then its slots. */
void script_add_frame(struct script_heap *heap, const struct script_frame *frame);
void script_stack_edges(struct script_heap *heap, uint64_t bottom, uint64_t top);

void script_name_step(void *self, const uint64_t token[2], struct profile_frame *frame);
