/* Samples that are kept, compared or extended before they join the profile. */
#pragma once

#include "agent/symbols/program.h"

size_t stack_size(const struct sample *sample);

/* The caller frees it. */
struct sample *stack_copy(const struct sample *sample);

/* These two need the room of a union sample_buffer. */
void stack_add_leaves(struct sample *sample, const struct frame *frames, size_t count);
void stack_add_root(struct sample *sample, struct frame frame);

/* `text` includes the brackets. */
struct frame stack_marker(struct program *program, const char *text);
