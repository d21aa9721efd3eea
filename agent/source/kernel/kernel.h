/* Kernel frames, placed on a sample as -k, -K and -d ask. Whole stacks need privilege; without it
 * there is the system call and, for a blocked thread, its wait channel. */
#pragma once

#include "agent/os/threads.h"
#include "agent/session/session.h"

enum {
    KERNEL_MAX_DEPTH = 127
};

/* Leaf first. */
struct kernel_stack {
    struct frame frames[KERNEL_MAX_DEPTH];
    size_t depth;
};

void kernel_push(struct kernel_stack *stack, struct program *program, const char *name);

/* A negative number is an unknown call. */
void kernel_push_call(struct kernel_stack *stack, struct program *program, long number);

/* These two need the room of a union sample_buffer. */
void kernel_place(const struct options *options, struct program *program,
                  const struct kernel_stack *stack, struct sample *sample);

/* `call` is as in struct thread_block. */
void kernel_add_blocked(struct session *session, struct program *program,
                        const struct thread *thread, long call, struct sample *sample);

/* Adds the filter that puts kernel frames on CPU samples. */
void kernel_filter_add(struct session *session);
