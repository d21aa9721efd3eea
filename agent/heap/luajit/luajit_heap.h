/* The heaps of LuaJIT, for this folder only. preload/walk/luajit/layout.h describes the VM.
 *
 * A VM keeps its objects in one list. Strings are only in the string table, and open upvalues and
 * userdata that await a finalizer in rings of their own. Sizes are those that the collector counts.
 */
#pragma once

#include "agent/heap/lua/script_heap.h"
#include "preload/walk/luajit/object.h"

/* The data of a userdata of type LUAJIT_BUFFER. */
struct luajit_buffer {
    uint64_t size;
    uint64_t state; /* with flags */
    uint64_t source, strings, metatables;
};

enum {
    LUAJIT_BUFFER = 3,
    LUAJIT_BUFFER_READS_SOURCE = 2,
    LUAJIT_BUFFER_BORROWS = 4,
};

struct luajit_vm {
    uint64_t main_state, global, registry;
    uint64_t count; /* of bytes, by the collector */
    uint32_t number;
};

struct luajit_heap {
    struct script_heap script;
    struct luajit vm;
    struct luajit_vm *vms;
    size_t vm_count, vm_capacity;
};

/* False unless so many bytes are in the image. */
static inline bool luajit_heap_read(const struct luajit_heap *heap, uint64_t address, void *out,
                                    size_t size)
{
    const uint8_t *bytes = image_at(heap->script.image, address, size);
    if (bytes)
        __builtin_memcpy(out, bytes, size);
    return bytes != NULL;
}

/* The same as luajit_read_as, and faster. */
static inline bool luajit_heap_object(const struct luajit_heap *heap, uint64_t address,
                                      enum luajit_kind kind, void *out, size_t size)
{
    if (!heap->vm.is_narrow)
        return luajit_heap_read(heap, address, out, size);
    const uint8_t *bytes = image_at(heap->script.image, address, luajit_narrow_size(kind, size));
    if (bytes)
        luajit_widen(kind, bytes, out, size);
    return bytes != NULL;
}

/* 0 where there is no copy. */
static inline uint64_t luajit_heap_reference(const struct luajit_heap *heap, uint64_t address)
{
    struct image *image = heap->script.image;
    return heap->vm.is_narrow ? image_u32(image, address) : image_u64(image, address);
}

/* Where the global state has the FFI's state, and then the VM's own roots. */
static inline uint64_t luajit_heap_types(const struct luajit_heap *heap, uint64_t global)
{
    return global + heap->vm.facts->trace_base + LUAJIT_WIDTH(&heap->vm, reference);
}

/* SCRIPT_KINDS if it is no object's. */
static inline enum script_kind luajit_script_kind(uint64_t kind)
{
    static const uint8_t kinds[] = {SCRIPT_STRING, SCRIPT_UPVALUE,  SCRIPT_THREAD,
                                    SCRIPT_PROTO,  SCRIPT_FUNCTION, SCRIPT_TRACE,
                                    SCRIPT_CDATA,  SCRIPT_TABLE,    SCRIPT_USERDATA};
    return kind - LUAJIT_STRING < sizeof kinds ? kinds[kind - LUAJIT_STRING] : SCRIPT_KINDS;
}

/* sizes.c: declares the objects of a VM. */
void luajit_list_objects(struct luajit_heap *heap, const struct luajit_vm *vm);

/* False unless that userdata is one. */
bool luajit_read_buffer(const struct luajit_heap *heap, uint64_t address,
                        const struct luajit_userdata *userdata, struct luajit_buffer *buffer);

/* edges.c */
extern const struct script_decoder luajit_decoder;
void luajit_each_edge(void *self, struct object object);
void luajit_note_constants(struct luajit_heap *heap, uint64_t proto);
