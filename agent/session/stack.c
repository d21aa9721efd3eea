#include "agent/session/stack.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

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

struct frame stack_state_marker(struct program *program, enum stack_state state)
{
    static const char *const texts[] = {
        [STACK_RUNNING] = "[running]",
        [STACK_BLOCKED] = "[blocked]",
        [STACK_READY] = "[waiting for a CPU]",
    };
    return stack_marker(program, texts[state]);
}

void stack_credit(struct stack_credit *credit, struct program *program, const struct sample *stack,
                  enum stack_state state, uint64_t time_ns, uint64_t sightings)
{
    union sample_buffer buffer;
    memcpy(&buffer, stack, stack_size(stack));
    buffer.sample.time_ns = clock_now();
    buffer.sample.weight = (time_ns + MICROSECOND / 2) / MICROSECOND;
    if (!buffer.sample.weight)
        return;
    if (session_options(credit->session)->mode == MODE_WALL)
        stack_add_root(&buffer.sample, stack_state_marker(program, state));
    uint64_t before = session_totals(credit->session)->weight;
    session_add_sum(credit->session, program, &buffer.sample, sightings);
    credit->microseconds[state] += session_totals(credit->session)->weight - before;
}
