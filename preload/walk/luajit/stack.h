/* Going down one state's stack, frame by frame. */
#pragma once

#include "preload/walk/luajit/object.h"

/* A snapshot's entry is a slot number, flags, and the instruction that gives the value. */
enum {
    LUAJIT_ENTRY_SLOT_SHIFT = 24,
    LUAJIT_ENTRY_FRAME = 0x10000,
    LUAJIT_ENTRY_CONTINUATION = 0x20000,
    LUAJIT_ENTRY_INSTRUCTION = 0xffff,
};

/* The slots that a trace has not written, from the snapshot of the place that it has reached. */
struct luajit_overlay {
    uint64_t first_slot;   /* the address of the snapshot's slot 0 */
    uint64_t instructions; /* the trace's, among which are its constants */
    uint64_t links;        /* of a narrow build: one for each entry of a frame, the last first */
    unsigned count;
    uint32_t entries[UINT8_MAX + 2];
};

struct luajit_cursor {
    uint64_t global;
    uint64_t bottom, end; /* a frame's base lies between these */
    uint64_t base;
    uint64_t pc;                          /* 0 if unknown */
    const struct luajit_overlay *overlay; /* NULL outside traces */
    struct luajit_function function;      /* set by luajit_cursor_load */
    bool has_function;                    /* not so in the placeholder frames of the VM */
};

/* What is stored as the link of the frame at `base`: LUAJIT_TRUE or another value, if a result has
 * overwritten it. */
bool luajit_read_link(const struct luajit *vm, uint64_t base, uint64_t *link);

/* Sets the bounds only. */
void luajit_cursor_open(const struct luajit *vm, struct luajit_cursor *cursor,
                        const struct luajit_state *state);

static inline bool luajit_cursor_reaches(const struct luajit_cursor *cursor, uint64_t base)
{
    return base % LUAJIT_SLOT == 0 && base >= cursor->bottom && base <= cursor->end;
}

/* Goes to the frame at `base`. False unless there is one, and `pc` is 0 or lies in its function. */
bool luajit_cursor_load(const struct luajit *vm, struct luajit_cursor *cursor, uint64_t base,
                        uint64_t pc);

enum luajit_move {
    LUAJIT_MOVED,
    LUAJIT_CROSSED, /* the caller runs on the state's previous C frame, or there is no caller */
    LUAJIT_LOST,
};

/* Goes to the caller of the frame at `base`, as if it had this link. */
enum luajit_move luajit_cursor_follow(const struct luajit *vm, struct luajit_cursor *cursor,
                                      uint64_t base, uint64_t link);

/* Goes to the caller. */
enum luajit_move luajit_cursor_next(const struct luajit *vm, struct luajit_cursor *cursor);

/* The value of one of the frame's locals, or 0 if it is unknown. */
uint64_t luajit_cursor_local(const struct luajit *vm, const struct luajit_cursor *cursor,
                             unsigned slot);
