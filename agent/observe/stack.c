#include "agent/observe/stack.h"

#include "collapse/base/alloc.h"
#include "preload/walk/walk.h"

#include <string.h>

enum {
    ROOM = (sizeof(union sample_buffer) - sizeof(struct sample)) / sizeof(struct frame)
};

size_t stack_size(const struct sample *sample)
{
    return sizeof *sample + sample->depth * sizeof(struct frame);
}

struct sample *stack_copy(const struct sample *sample)
{
    return memcpy(alloc_zeroed(1, stack_size(sample)), sample, stack_size(sample));
}

void stack_add_leaves(struct sample *sample, const struct frame *frames, size_t count)
{
    if (sample->depth + count > ROOM)
        return;
    memmove(sample->frames + count, sample->frames, sample->depth * sizeof *frames);
    memcpy(sample->frames, frames, count * sizeof *frames);
    sample->depth = (uint16_t)(sample->depth + count);
}

void stack_add_root(struct sample *sample, struct frame frame)
{
    if (sample->depth < ROOM)
        sample->frames[sample->depth++] = frame;
}

struct frame stack_marker(struct program *program, const char *text)
{
    return program_frame(program, LANGUAGE_MARKER, text, NULL, 0);
}
