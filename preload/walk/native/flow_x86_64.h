/* Following a function's flow of control, to learn its frame at each instruction.
 *
 * One thread at a time. */
#pragma once

#include "preload/walk/native/entries_x86_64.h"
#include "preload/walk/native/instruction_x86_64.h"
#include "preload/walk/rule.h"

enum {
    FLOW_MOST_STEPS = 8192,
    FLOW_UNKNOWN_DEPTH = -1,
};

struct frame_state {
    int32_t depth; /* from rsp to the caller's */
    int8_t saved[SAVED_COUNT];
    bool has_fp; /* rbp points to the caller's, just below the return address */
    bool is_root;
};

struct step {
    uint32_t offset;   /* from the flow's start */
    uint32_t function; /* likewise */
    struct instruction instruction;
    struct frame_state before;
    uint16_t trial; /* 0 unless `before` is known */
    bool is_queued;
};

struct flow {
    uint64_t start, end;
    uint32_t count;
    struct step steps[FLOW_MOST_STEPS];
};

/* For the code between the entries on either side of an address. NULL if that is too long, or
 * cannot be read. The result holds until the next call. */
const struct flow *flow_follow(struct memory *memory, const struct stretch *stretch,
                               uint64_t address);
