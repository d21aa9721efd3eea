/* A stopped thread's state, written out as the kernel's signal frame.
 *
 * A function that is called with its stack pointer at such a frame returns into rt_sigreturn, which
 * puts the thread back as the frame describes it. No tracer is needed for that. */
#pragma once

#include "preload/walk/module.h"

#include <signal.h>
#include <sys/types.h>
#include <sys/user.h>
#include <ucontext.h>

enum {
    VECTORS_MAX_SIZE = 16 * 1024,
    VECTORS_ALIGNMENT = 64,
    RED_ZONE_SIZE = 128,
    /* Tells a tracer that the function has returned. Ignored by default, and harmless if stray. */
    RETURN_SIGNAL = SIGURG,
};

/* The floating-point and vector registers, in XSAVE's layout. */
struct vectors {
    uint8_t bytes[VECTORS_MAX_SIZE];
    size_t size;
};

bool vectors_get(pid_t tid, struct vectors *vectors);
bool vectors_set(pid_t tid, const struct vectors *vectors);

/* The same registers in the form that a signal frame points to. */
void vectors_for_frame(const struct vectors *vectors, struct vectors *framed);

/* The code in libc that a called function returns through, in this order. */
struct return_path {
    /* __fentry__, the -pg hook, which does nothing but save registers for a moment. It leaves the
     * function's result on the stack, so far below its stack pointer. */
    uint64_t keeper, result_depth;
    uint64_t set_argument; /* pop %rdi; ret */
    uint64_t raise;        /* RETURN_SIGNAL */
    uint64_t restorer;     /* calls rt_sigreturn */
};

bool return_path_find(struct memory *memory, const struct module *libc, struct return_path *path);

struct signal_frame {
    uint64_t keeper;
    /* Repeated, to lift the stack that raise uses clear of the result. */
    struct {
        uint64_t set_argument, signal;
    } steps[32];
    uint64_t raise, restorer;

    uint64_t flags, link;
    stack_t alternate_stack;
    mcontext_t context;
    uint64_t mask;
};

/* `vectors` is an address in the process, or 0 to reset those registers. */
struct signal_frame signal_frame_of(const struct user_regs_struct *registers, uint64_t vectors,
                                    uint64_t mask, const struct return_path *path);
