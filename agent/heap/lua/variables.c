/* The edges of functions and stacks, and the names of their variables. */
#include "agent/heap/lua/script_heap.h"

#include "collapse/base/alloc.h"

#include <stdio.h>

/* A token is a prototype, and then an upvalue's number or a local's name. */
enum {
    MAX_UPVALUES = 256,
    MAX_REGISTERS = 256,
};

void script_closure_edges(struct script_heap *heap, uint64_t closure, uint64_t proto,
                          uint64_t upvalues, unsigned count)
{
    heap->closure = closure;
    script_edge(heap, proto, "[code]");
    for (uint64_t i = 0; i < count; i++) {
        uint64_t upvalue = heap->has_short_references
                               ? image_u32(heap->image, upvalues + i * sizeof(uint32_t))
                               : image_u64(heap->image, upvalues + i * sizeof(uint64_t));
        objects_edge(heap->objects,
                     &(struct edge){upvalue, .step = {STEP_LAZY, .token = {proto, i}}});
    }
}

void script_c_closure_edges(const struct script_heap *heap, uint64_t upvalues, unsigned count)
{
    size_t size = heap->decoder->value_size;
    const uint8_t *values = image_array(heap->image, upvalues, count, size);
    for (unsigned i = 0; values && i < count; i++)
        script_edge(heap, heap->decoder->value_at(heap, values + i * size).object, "[upvalues]");
}

void script_add_frame(struct script_heap *heap, const struct script_frame *frame)
{
    heap->frames =
        alloc_grow(heap->frames, &heap->frame_capacity, heap->frame_count + 1, sizeof *frame);
    heap->frames[heap->frame_count++] = *frame;
}

/* The names of a frame's first registers. Of one that has run on, only the locals that last until
 * its return are sure to be the same. */
static unsigned name_registers(const struct script_heap *heap, const struct script_frame *frame,
                               uint64_t names[MAX_REGISTERS])
{
    const struct heap_function *function = &frame->function;
    struct heap_variables locals = heap_variables(&heap->names, function, HEAP_REGISTER);
    uint32_t code_count = (uint32_t)function->sizes;
    unsigned count = 0;
    while (count < MAX_REGISTERS && heap_next_live(&heap->names, &locals, heap_running(function)) &&
           (!frame->is_behind || locals.end + UINT64_C(1) >= code_count))
        names[count++] = locals.name;
    return count;
}

/* A slot that is not in use may still point where another object now is. */
static void slot_edge(const struct script_heap *heap, const uint8_t *slot, struct step step)
{
    struct script_value value = heap->decoder->value_at(heap, slot);
    uint32_t number = value.object ? objects_find(heap->objects, value.object) : OBJECT_NONE;
    if (number != OBJECT_NONE && objects_get(heap->objects, number).kind == value.kind)
        objects_edge(heap->objects, &(struct edge){value.object, step, .is_passing = true});
}

/* Locals come first, so that they name what a temporary holds too. */
void script_stack_edges(struct script_heap *heap, uint64_t bottom, uint64_t top)
{
    size_t size = heap->decoder->value_size;
    const uint8_t *slots = top > bottom ? image_at(heap->image, bottom, top - bottom) : NULL;
    uint64_t count = slots ? (top - bottom) / size : 0, names[MAX_REGISTERS];
    while (heap->frame_count) {
        const struct script_frame *frame = &heap->frames[--heap->frame_count];
        uint64_t first = (frame->base - bottom) / size;
        unsigned named = first < count ? name_registers(heap, frame, names) : 0;
        heap->closure = frame->function.closure;
        for (unsigned i = 0; i < named && first + i < count; i++)
            if (names[i] >= MAX_UPVALUES)
                slot_edge(heap, slots + (first + i) * size,
                          (struct step){STEP_LAZY, .token = {frame->function.prototype, names[i]}});
    }
    for (uint64_t i = 0; i < count; i++)
        slot_edge(heap, slots + i * size, step_text("[stack]"));
}

static uint64_t upvalue_name(const struct script_heap *heap, const struct heap_function *function,
                             uint64_t index)
{
    struct heap_variables upvalues = heap_variables(&heap->names, function, HEAP_UPVALUE);
    for (uint64_t i = 0; i <= index; i++)
        if (!heap_next_variable(&heap->names, &upvalues))
            return 0;
    return upvalues.name;
}

void script_name_step(void *self, const uint64_t token[2], struct profile_frame *frame)
{
    struct script_heap *heap = self;
    struct heap_function function;
    struct name place = {0};
    char name[NAME_MAX_SIZE];
    bool is_upvalue = token[1] < MAX_UPVALUES;
    frame->name = is_upvalue ? "[upvalues]" : "[stack]";
    if (!heap->names.reader->read_function(&heap->names, heap->closure, &function))
        return;
    uint64_t variable = is_upvalue ? upvalue_name(heap, &function, token[1]) : token[1];
    if (heap_copy_text(&heap->names, heap_text(&heap->names, variable), name))
        snprintf(heap->name, sizeof heap->name, "%s %s", is_upvalue ? "upvalue" : "local", name);
    else if (is_upvalue) /* stripped code */
        snprintf(heap->name, sizeof heap->name, "upvalue #%u", (unsigned)token[1] + 1);
    else
        return;
    chunk_read(heap->names.memory, heap_text(&heap->names, function.chunk), &heap->chunk);
    chunk_describe(&heap->chunk, &place);
    *frame =
        (struct profile_frame){.name = heap->name, .file = place.file, .line = function.first_line};
}
