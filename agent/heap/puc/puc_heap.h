/* The heaps of PUC Lua, for this folder only.
 *
 * A VM keeps its objects in a few lists, which begin in its global state. Up to 5.2, short strings
 * are only in the string table, and open upvalues in a ring of their own. In 5.3 upvalues are in no
 * list. Sizes are those that the collector counts. */
#pragma once

#include "agent/heap/lua/script_heap.h"
#include "preload/walk/puc/object.h"

enum {
    PUC_MARKS = 9, /* the offset of an object's colour and age */
    PUC_MAX_LISTS = 4,
    PUC_TYPES = 9,
    PUC_GLOBAL_HEAD = 432, /* the least size of a global state */
    PUC_LOCAL_SIZE = 16,
    PUC_USER_VALUE_COUNT = 10, /* an offset, from 5.4. In 5.3, that of the one value's tag */
    PUC_COLLECTABLE = 0x40,    /* in a value's tag, from 5.2 */
};

/* What the walker's layout leaves out: byte offsets, and 0 where a release has no such field. */
struct puc_heap_layout {
    struct {
        uint16_t strings; /* the array, then the number of strings, then the array's size */
        uint16_t lists[PUC_MAX_LISTS];
        uint16_t fixed;      /* the one of those lists that is never collected */
        uint16_t upvalues;   /* the head of the ring */
        uint16_t buffer;     /* the size of the one for concatenation */
        uint16_t metatables; /* those of the types; if 0, they follow the metamethods' names */
        uint16_t tail;       /* the bytes after the last of these two */
    } global;
    struct {
        uint8_t extra, size; /* before it; and its own, where the global state does not follow it */
        uint8_t call_count, globals;
    } state;
    struct {
        uint8_t metatable, length, value, size;
    } userdata;
    uint8_t upvalue_tag, upvalue_size;
};

struct puc_vm {
    uint64_t main_state, global, registry, globals;
    uint64_t metatables, global_size;
    uint64_t shared_table; /* of skynet's sharetable; or 0 */
    uint64_t count;        /* of bytes, by the collector */
    uint32_t number;
};

struct puc_heap {
    struct script_heap script;
    const struct heap_input *input;
    struct puc vm;
    const struct puc_heap_layout *layout;
    unsigned version;
    uint64_t state_size;
    uint64_t link_budget;    /* for all the chains of calls and of open upvalues */
    uint64_t external_bytes; /* of strings, which the collector does not count */
    struct puc_vm *vms;
    size_t vm_count, vm_capacity;
};

/* Once `vm` has its layout. */
const struct puc_heap_layout *puc_heap_layout(const struct puc_layout *layout);

/* decode.c */

extern const struct script_decoder puc_decoder, puc_51_decoder;

struct puc_array {
    const uint8_t *bytes; /* in the image; NULL if there are no items */
    uint64_t count, size;
};

struct puc_array puc_array_of(const struct puc_heap *heap, const uint8_t *table);
struct script_value puc_array_item(const struct puc_heap *heap, struct puc_array array,
                                   uint64_t index);

/* The start of an object, as far as any field is read of its kind; or NULL. */
const uint8_t *puc_object_at(const struct puc_heap *heap, uint64_t address, enum script_kind kind);

/* sizes.c: declares the objects of a VM. */
void puc_list_objects(struct puc_heap *heap, const struct puc_vm *vm);

/* edges.c */
void puc_each_edge(void *self, struct object object);
void puc_note_constants(struct puc_heap *heap, uint64_t proto);

static inline uint64_t puc_table_size(const struct puc_heap *heap)
{
    enum {
        LATE_NODES = 32 /* the array's size is then last */
    };
    return heap->version >= 505 ? 48 : heap->vm.layout->table_nodes == LATE_NODES ? 64 : 56;
}

/* The fields that a prototype has beside those in the walker's layout. */
static inline unsigned puc_children(const struct puc_layout *layout)
{
    return layout->proto.code + (unsigned)sizeof(uint64_t);
}

static inline unsigned puc_child_count(const struct puc_layout *layout)
{
    return layout->proto.line_count + (unsigned)sizeof(uint32_t);
}

static inline bool puc_is_c_closure(const struct puc_layout *layout, const uint8_t *closure)
{
    return layout->closure.is_c ? closure[layout->closure.is_c]
                                : closure[PUC_OBJECT_TAG] != PUC_TYPE_FUNCTION;
}
