/* A Lua VM as the naming of its functions sees it: tables, closures and frames, joined by named
 * links. PUC Lua and LuaJIT each supply a heap_reader, which only decodes. Every rule is in this
 * folder. Slow: only for names that are not yet known. */
#pragma once

#include "preload/walk/memory.h"

enum {
    HEAP_MAX_FRAMES = 256,
    HEAP_MAX_KEY = 63,
    HEAP_NODE_REACH = 256, /* the bytes that read_node may look at */
};

enum heap_type {
    HEAP_OTHER, /* or unknown */
    HEAP_STRING,
    HEAP_TABLE,
    HEAP_FUNCTION,
    HEAP_USERDATA,
};

/* A value, and the variable or field that has it. Names and strings are for `text_of`. */
struct heap_link {
    enum heap_type type;
    uint64_t object;
    uint64_t name; /* 0 for a link without one, such as to a metatable */
    uint64_t slot; /* so many bytes here tie the name to the link; 0 if the text itself does */
    uint8_t slot_size;
    uint32_t line;   /* of a local: where it came to life */
    bool is_globals; /* the table is a closure's environment */
};

/* Of a C function, only `closure` and `call` count. Instructions have 4 bytes. */
struct heap_function {
    uint64_t closure;   /* 0 if only the prototype is known */
    uint64_t prototype; /* 0 for a C function */
    uint64_t code;
    uint64_t chunk; /* the string that names it */
    uint64_t sizes; /* the same wherever this code is loaded; the low half counts instructions */
    uint32_t first_line, last_line;

    /* If it is a frame's. */
    uint64_t pc;      /* just past the running instruction */
    const void *call; /* the reader's own */
};

enum heap_place {
    HEAP_REGISTER, /* of a frame. The live locals fill these in order */
    HEAP_UPVALUE,
    HEAP_ENVIRONMENT, /* where that is no upvalue */
    HEAP_CONSTANT,    /* of a frame's function */
    HEAP_REGISTRY,
};

struct heap_table {
    uint64_t metatable, nodes, count;
    uint8_t node_size;
    uint8_t slot_size; /* the first bytes of a node, which have its key and its value */
};

/* Goes through the names of a function's locals or upvalues. */
struct heap_variables {
    enum heap_place place;
    uint32_t left;
    uint64_t next, limit; /* the reader's own */

    uint64_t name, slot; /* as in struct heap_link */
    uint32_t first, end; /* of a local: the instructions at which it is live */
};

struct heap_instruction {
    enum {
        HEAP_WRITES, /* something unnamed to `target`, or reads that */
        HEAP_LOADS,  /* `target` with what `place` has at `source`, or with a field of that */
        HEAP_CALLS,  /* `target` */
        HEAP_JUMPS,  /* over `distance` instructions */
        HEAP_NO_TARGET,
        HEAP_STORES,  /* `target` in the upvalue `source` */
        HEAP_INDEXES, /* as HEAP_LOADS, with a key that is in the register `key` */
        HEAP_QUOTES,  /* loads `target` with the string constant `key`; only LuaJIT tells */
        HEAP_SPREADS, /* loads `target` and those after it with `...` */
    } kind;
    unsigned target;
    enum heap_place place;
    unsigned source;
    bool has_key;
    unsigned key; /* the constant that names the field */
    int distance;
    bool is_method; /* the load also makes the field's owner the first argument */
};

struct heap;
typedef void heap_visitor(void *context, const struct heap_link *link);
typedef void heap_frame_visitor(void *context, const struct heap_function *frame);

struct heap_reader {
    uint8_t first_argument; /* so many registers above the function that is called */

    /* The address of a name's bytes, which end in NUL; or 0. */
    uint64_t (*text_of)(const struct heap *heap, uint64_t name);

    /* False if it is not a Lua function, or not a table. */
    bool (*read_function)(const struct heap *heap, uint64_t closure, struct heap_function *out);
    bool (*read_table)(const struct heap *heap, uint64_t table, struct heap_table *out);

    /* Has a name only if the node has a value under a string. */
    struct heap_link (*read_node)(const struct heap *heap, const uint8_t *node);

    struct heap_link (*read_value)(const struct heap *heap, const struct heap_function *function,
                                   enum heap_place place, unsigned index);

    /* Sets `left` and the reader's own fields, for the `place` that is given. */
    void (*open_variables)(const struct heap *heap, const struct heap_function *function,
                           struct heap_variables *variables);
    bool (*read_variable)(const struct heap *heap, struct heap_variables *variables);

    struct heap_instruction (*decode)(const struct heap *heap, const struct heap_function *frame,
                                      uint32_t index);
    uint32_t (*line_at)(const struct heap *heap, const struct heap_function *frame, uint64_t pc);

    /* The Lua frames around the function that is being named: its callers, nearest first, and then
     * those of the VM's main state. */
    void (*each_frame)(const struct heap *heap, heap_frame_visitor *visit, void *context);

    /* Visits its caller, if that is a Lua function. True if the VM is sure that the caller's
     * running instruction has called it, with no tail call between them. */
    bool (*visit_caller)(const struct heap *heap, heap_frame_visitor *visit, void *context);
};

struct heap {
    const struct heap_reader *reader;
    struct memory *memory;
    const void *vm, *cursor;       /* the reader's own */
    uint64_t global;               /* the VM's global state */
    struct heap_function function; /* that is being named */
};

static inline uint64_t heap_text(const struct heap *heap, uint64_t name)
{
    return name ? heap->reader->text_of(heap, name) : 0;
}

/* For a text of at most HEAP_MAX_KEY bytes. */
bool heap_name_is(const struct heap *heap, uint64_t name, const char *text);

/* Fills NAME_MAX_SIZE bytes, fitted as text.h does. False, with "", for no name or an empty one. */
bool heap_copy_text(const struct heap *heap, uint64_t text, char *out);

/* Visits the metatable and the fields with string keys. Gives the number of nodes that it went
 * through. A table that is too large to be a module has none. */
uint32_t heap_each_field(const struct heap *heap, uint64_t table, heap_visitor *visit,
                         void *context);

/* The same for the fields with any other key. Their links have no name, and may be of no value. */
void heap_each_other(const struct heap *heap, uint64_t table, heap_visitor *visit, void *context);

/* A table's own field, by a short text. */
struct heap_link heap_field(const struct heap *heap, struct heap_link table, const char *key);

/* The same by the text of a string, of at most HEAP_MAX_KEY bytes. Equal strings of skynet's may be
 * two objects. */
struct heap_link heap_field_like(const struct heap *heap, struct heap_link table, uint64_t string);

/* A field by its name, through __index tables too. */
struct heap_link heap_index(const struct heap *heap, struct heap_link table, uint64_t key);

/* package.loaded. */
struct heap_link heap_loaded(const struct heap *heap);

struct heap_variables heap_variables(const struct heap *heap, const struct heap_function *function,
                                     enum heap_place place);
bool heap_next_variable(const struct heap *heap, struct heap_variables *variables);

/* As heap_next_variable, but passes over the locals that are not live at an instruction. */
bool heap_next_live(const struct heap *heap, struct heap_variables *variables, uint32_t index);

/* A frame's live locals, or a function's upvalues with its environment. */
void heap_each_variable(const struct heap *heap, const struct heap_function *function,
                        enum heap_place place, heap_visitor *visit, void *context);

static inline struct heap_instruction
heap_decode(const struct heap *heap, const struct heap_function *function, uint32_t index)
{
    return index < (uint32_t)function->sizes ? heap->reader->decode(heap, function, index)
                                             : (struct heap_instruction){.kind = HEAP_NO_TARGET};
}

/* The number of the instruction that a frame is running. */
static inline uint32_t heap_running(const struct heap_function *frame)
{
    return frame->pc > frame->code ? (uint32_t)((frame->pc - frame->code) / sizeof(uint32_t) - 1)
                                   : 0;
}
