#include "collapse/model/stall_time.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"

#include <stdlib.h>

enum {
    MICROSECOND = 1000
};

struct builder {
    struct profile *profile;
    struct buffer frames;
    struct profile_stack stack;
};

struct profile *stall_time_new(void)
{
    struct profile *profile = profile_new();
    profile_header(profile)->mode = mode_counting(MODE_COUNTS_CPU | MODE_COUNTS_WAITS);
    return profile;
}

static void push(struct builder *builder, const struct profile_frame *frame)
{
    uint32_t number = profile_intern(builder->profile, frame);
    buffer_append(&builder->frames, &number, sizeof number);
}

static void push_name(struct builder *builder, enum profile_kind kind, const char *name)
{
    push(builder, &(struct profile_frame){.kind = kind, .name = name});
}

/* Adds the frames as a stack, and goes back to the first `size` bytes of them. */
static void add(struct builder *builder, uint64_t time_ns, size_t size)
{
    builder->stack.frames = (const uint32_t *)builder->frames.bytes;
    builder->stack.depth = builder->frames.size / sizeof *builder->stack.frames;
    builder->stack.weight = (time_ns + MICROSECOND / 2) / MICROSECOND;
    profile_add(builder->profile, &builder->stack);
    builder->frames.size = size;
}

static void add_state(struct builder *builder, const struct stall *stall, enum stall_state state,
                      const struct profile *frames)
{
    size_t roots = builder->frames.size;
    uint64_t left_ns = stall->in_state_ns[state];
    char *name = alloc_format("[%s]", stall_state_name(state));
    push_name(builder, PROFILE_MARKER, name);
    free(name);
    size_t with_state = builder->frames.size;
    for (const struct stall_stack *at = stall->stacks; at < stall->stacks + stall->stack_count;
         at++) {
        if (at->state != state || at->time_ns > left_ns)
            continue;
        for (size_t i = 0; i < at->depth; i++)
            push(builder, profile_frame(frames, at->frames[i]));
        add(builder, at->time_ns, with_state);
        left_ns -= at->time_ns;
    }
    push_name(builder, PROFILE_MARKER, STALL_NO_STACK);
    add(builder, left_ns, roots);
}

void stall_time_add(struct profile *profile, const struct stall *stall,
                    const struct profile *frames, const struct label *extra)
{
    struct buffer labels = {0};
    buffer_append(&labels, stall->labels.items, stall->labels.count * sizeof *extra);
    if (extra)
        buffer_append(&labels, extra, sizeof *extra);
    struct builder builder = {
        .profile = profile,
        .stack = {.labels = {(const void *)labels.bytes, labels.size / sizeof *extra},
                  .time_ns = stall->start_ns}};
    char service[LABELS_FRAME_SIZE];
    push_name(&builder, PROFILE_ROOT, *stall->program ? stall->program : "[unnamed]");
    if (labels_frame(stall->labels, LABEL_SERVICE, service))
        push_name(&builder, PROFILE_ROOT, service);
    uint64_t left_ns = stall->duration_ns;
    for (enum stall_state state = 0; state < STALL_STATES; left_ns -= stall->in_state_ns[state++])
        add_state(&builder, stall, state, frames);
    push_name(&builder, PROFILE_MARKER, STALL_NO_STATE);
    add(&builder, left_ns, 0);
    free(builder.frames.bytes);
    free(labels.bytes);
}
