/* What a walk needs to know about one instruction of a Go program, decoded once and kept. */
#pragma once

#include "agent/runtime/go/tables.h"
#include "preload/walk/walk.h"

enum go_role {
    GO_PLAIN,
    GO_ROOT,          /* the bottom of a thread's own stack */
    GO_EXIT,          /* the bottom of a goroutine's */
    GO_CHANGES_STACK, /* its caller may be on another */
    GO_INJECTED,      /* a signal handler has made it look called */
};

enum {
    GO_MAX_INLINED = 32
};

/* Addresses are offsets from the module's base. */
struct go_site {
    uint64_t function;
    int32_t frame_size;
    enum go_role role;
    bool is_housekeeping; /* the runtime's own, as opposed to the program's */
    size_t call_count;
    struct go_call *calls;
};

/* False if the runtime's tables are in an unknown format, or not relocated yet. */
bool go_sites_tables(struct memory *memory, const struct runtime *runtime,
                     struct go_tables *tables);

/* Whether the tables have been searched for in vain so often that they will not be found. */
bool go_sites_are_missing(const struct runtime *runtime);

/* The site of a frame, or NULL if it is not in Go code. It holds until the next call. */
const struct go_site *go_site_of(struct memory *memory, const struct runtime *runtime,
                                 const struct native_frame *frame);
