/* A Lua VM's tables, closures and frames as a graph with named links, so that one search serves PUC
 * Lua and LuaJIT. Slow: only for names that are not yet known. */
#pragma once

#include "preload/walk/memory.h"

enum {
    HEAP_MAX_FRAMES = 256,
    HEAP_MAX_LOCALS = 1024,
    HEAP_MAX_CONSTANTS = 24,
};

enum heap_type {
    HEAP_OTHER,
    HEAP_TABLE,
    HEAP_FUNCTION,
};

struct heap_link {
    enum heap_type type;
    uint64_t object;
    uint64_t name; /* for `text_of`; 0 for a link without one, such as to a metatable */
    uint64_t slot; /* so many bytes here tie the name to the link; 0 if the text itself does */
    uint8_t slot_size;
    uint32_t line;   /* of a local: where it came to life */
    bool is_globals; /* the table is a closure's environment */
};

/* A Lua function. */
struct heap_function {
    uint64_t closure; /* 0 if only the prototype is known */
    uint64_t prototype;
    uint64_t chunk; /* equal for the functions of one chunk */
    uint32_t first_line, last_line;
};

struct heap_frame {
    struct heap_function function;
    const void *place; /* for `each_local`, while the frame is being visited */
};

typedef void heap_visitor(void *context, const struct heap_link *link);

/* A runtime embeds this as the first member of what its functions need. */
struct heap {
    struct memory *memory;

    /* The address of a name's bytes, which end in NUL; or 0. */
    uint64_t (*text_of)(const struct heap *heap, uint64_t name);

    /* False if it is not a Lua function. */
    bool (*read_function)(const struct heap *heap, uint64_t closure, struct heap_function *out);

    /* package.loaded, or 0. */
    uint64_t (*loaded)(const struct heap *heap);

    /* Those with string keys, and the metatable. Gives the number of nodes that it went through. */
    uint32_t (*each_field)(const struct heap *heap, uint64_t table, heap_visitor *visit,
                           void *context);

    /* With the environment. */
    void (*each_upvalue)(const struct heap *heap, uint64_t closure, heap_visitor *visit,
                         void *context);

    /* The Lua frames around the function that is being named: its callers, nearest first, and then
     * the frames of the VM's main state. */
    void (*each_frame)(const struct heap *heap,
                       void (*visit)(void *context, const struct heap_frame *frame), void *context);
    void (*each_local)(const struct heap *heap, const struct heap_frame *frame, heap_visitor *visit,
                       void *context);

    /* The variables and the first string constants of the function that is being named. */
    void (*each_word)(const struct heap *heap,
                      void (*visit)(void *context, uint64_t name, bool is_constant), void *context);

    /* The name under which its caller calls it. Fills NAME_MAX_SIZE bytes, or returns false. */
    bool (*name_at_call)(const struct heap *heap, char *name);
};
