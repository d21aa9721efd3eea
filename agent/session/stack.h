/* Samples that are kept, compared or extended before they join the profile. */
#pragma once

#include "agent/session/session.h"

size_t stack_size(const struct sample *sample);

/* The caller frees it. */
struct sample *stack_copy(const struct sample *sample);

/* These two need the room of a union sample_buffer. */
void stack_add_leaves(struct sample *sample, const struct frame *frames, size_t count);
void stack_add_root(struct sample *sample, struct frame frame);

/* `text` includes the brackets. */
struct frame stack_marker(struct program *program, const char *text);

enum stack_state {
    STACK_RUNNING,
    STACK_BLOCKED,
    STACK_READY,
    STACK_STATE_COUNT
};

/* The frame that keeps the states apart in wall mode. */
struct frame stack_state_marker(struct program *program, enum stack_state state);

struct stack_credit {
    struct session *session;
    uint64_t microseconds[STACK_STATE_COUNT]; /* credited, and not filtered out */
};

/* Adds time off the CPU to the profile, on behalf of so many polls. `stack` has no `ip`, which
 * tells it from a CPU sample. */
void stack_credit(struct stack_credit *credit, struct program *program, const struct sample *stack,
                  enum stack_state state, uint64_t time_ns, uint64_t sightings);
