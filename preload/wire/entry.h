/* What the library tells for --stall. An entry is a thread's outermost call into Lua, or one turn
 * of its event loop. While it lasts it shows in the thread's slot, where the agent looks now and
 * then; one that was long ends with a RECORD_STALL. */
#pragma once

#include "preload/wire/record.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    ENTRY_SLOTS = 1024
};

enum entry_kind {
    ENTRY_PCALL,
    ENTRY_RESUME,
    ENTRY_AFTER_EPOLL, /* this and the rest: a turn, by the wait before it */
    ENTRY_AFTER_SELECT,
    ENTRY_AFTER_POLL,
    ENTRY_AFTER_ACCEPT,
    ENTRY_AFTER_SLEEP,
    ENTRY_KINDS
};

/* Written by its thread. Relaxed, but for `began_ns`: that is stored with release after the rest,
 * and is 0 between entries. A reader that finds one old value before and after has the whole. */
struct entry_slot {
    _Alignas(
        64) _Atomic uint64_t program; /* that has claimed it; the agent frees those of the dead */
    _Atomic uint64_t began_ns;        /* CLOCK_MONOTONIC */
    _Atomic uint64_t cpu_ns;          /* the thread's clock then */
    _Atomic uint64_t sp;              /* a call's frames lie below this */
    _Atomic uint32_t tid;
    _Atomic uint32_t serial; /* as in the entry's samples */
    _Atomic uint32_t kind;
};

/* Written before the slot is cleared. */
struct stall_record {
    struct record record;
    uint64_t time_ns; /* of its end */
    uint64_t began_ns;
    uint64_t running_ns;
    uint32_t blocks, preemptions; /* these may include a few from just before */
    struct wire_labels labels;
    uint32_t tid, serial;
    uint8_t kind;
    uint8_t is_withdrawn; /* it has turned out to be no entry */
    uint8_t is_in_script; /* a turn of a loop that is a script's own */
    char thread[THREAD_NAME_SIZE];
};

_Static_assert(offsetof(struct stall_record, time_ns) == offsetof(struct sample, time_ns),
               "these are sorted among samples");
