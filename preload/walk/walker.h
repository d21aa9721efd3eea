/* What a runtime's folder provides. Each declares itself with WALKER. */
#pragma once

#include "preload/walk/gc.h"
#include "preload/walk/walk.h"

enum call_kind {
    CALL_PCALL,
    CALL_RESUME,
    CALL_WORK, /* a resume of a coroutine that is new, or in a pool */
};

struct label_texts;

enum coroutine_state {
    COROUTINE_GONE,   /* the address is no state of this runtime */
    COROUTINE_OTHER,  /* new, running or dead */
    COROUTINE_EXITED, /* it has yielded for the last time */
    COROUTINE_WAITING,
    COROUTINE_IDLE,   /* in a pool, until it is given a function */
    COROUTINE_PRIMED, /* in a pool, until it is given that function's arguments */
};

/* Reads the states of a Lua VM that are on no thread's stack. */
struct coroutine_reader {
    /* Whether a VM's main state is at `address`; `head` is a copy of the 64 bytes there, so that
     * nearly all addresses are refused without a read. */
    bool (*is_main_state)(struct walk *walk, const struct runtime *runtime, uint64_t address,
                          const uint8_t *head);

    /* Goes through that VM's objects, and visits each coroutine. False if the list broke off, as it
     * may while the collector runs. */
    bool (*each)(struct walk *walk, const struct runtime *runtime, uint64_t main_state,
                 void (*visit)(uint64_t state, void *context), void *context);

    /* Where a state would begin in that block of the allocator's. */
    uint64_t (*state_in)(struct walk *walk, const struct runtime *runtime, uint64_t block);

    /* In a few reads, and so it takes a pool's coroutine for waiting. It then gives the place in
     * the code that has yielded, or 0, unless `site` is NULL. */
    enum coroutine_state (*peek)(struct walk *walk, const struct runtime *runtime, uint64_t state,
                                 uint64_t *site);

    /* Resets the walk, and sets its state and service. `with_frames` adds those of a coroutine that
     * has yielded, at 0. */
    enum coroutine_state (*look)(struct walk *walk, const struct runtime *runtime, uint64_t state,
                                 bool with_frames);

    /* On entry to lua_pcall or lua_resume with so many arguments, gives the function about to be
     * called, or the one that the coroutine was created with, and sets the service. For CALL_WORK
     * it is the handler of the work that begins. False if `state` is not this runtime's. */
    bool (*name_call)(struct walk *walk, const struct runtime *runtime, uint64_t state,
                      enum call_kind kind, int arguments, struct frame *frame);
};

struct walker {
    const char *name; /* at most 7 characters */

    /* After the native walk: adds script frames with walk_add, flags the native frames that are
     * dispatch or replaced, and sets activity, flags and service. Does nothing when the runtime is
     * not on this stack. It may stop early, by last_stack.h. Under --frames native it need only set
     * activity and service. */
    void (*walk)(struct walk *walk, const struct runtime *runtime);

    /* Optional, for frames that unwind tables do not describe. Called for every native frame, which
     * is the last of walk->native, before its table is used, unless the frame is kept from
     * the last sample. Returns true if it has filled in the caller's ip, sp, saved and known. */
    bool (*step)(struct walk *walk, const struct runtime *runtime, struct native_frame *frame,
                 struct native_frame *caller);

    const struct coroutine_reader *coroutines; /* optional */

    /* Optional, for memory profiles. Reads the heap of the VM that has this state or global state,
     * and sets the service. False if the address is neither. */
    bool (*find_heap)(struct walk *walk, const struct runtime *runtime, uint64_t address,
                      struct vm_heap *heap);

    /* Optional. Adds the labels that a script has set: for Lua those of walk->state, if that is
     * this runtime's. The walk may have no native frames. */
    void (*read_labels)(struct walk *walk, const struct runtime *runtime,
                        struct label_texts *texts);

    /* Optional, for `doctor`. Of facts that only a running VM can prove: what their stacks lack
     * and the fix, or "". NULL for those of a calibration. */
    const char *(*shortfall)(const struct facts *facts);
};

#define WALKER(identifier, ...)                                                                    \
    const struct walker identifier = {__VA_ARGS__};                                                \
    static const struct walker *const identifier##_entry                                           \
        __attribute__((used, section("luasamp_walkers"))) = &identifier

/* In the facts of an interpreter that is known only by its messages. */
#define WALKER_UNKNOWN "unknown"

/* Adds no frames, and counts each sample that is in the runtime's module as failed. */
extern const struct walker failing_walker;

/* The walker that the facts name, or NULL; failing_walker if they state a problem. */
const struct walker *walker_for(const struct facts *facts);
