/* One thread's stack at one instant: the native frames, then each runtime's script frames placed
 * among them, merged into a sample.
 *
 * Everything in preload/walk is async-signal-safe, allocates nothing, reaches the process only
 * through memory_read and puts a budget on every loop. A struct walk is large but mostly untouched:
 * take it from mmap or calloc, and use it from one thread at a time. */
#pragma once

#include "preload/arch/arch.h"
#include "preload/walk/key_cache.h"
#include "preload/walk/last_stack.h"
#include "preload/walk/rule.h"
#include "preload/wire/facts.h"
#include "preload/wire/record.h"
#include "preload/wire/settings.h"

enum {
    WALK_MAX_NATIVE = 4096,
    WALK_MAX_RUNTIMES = 8,
    WALK_HINTS = 8,
    WALK_KNOWN = 256,
    WALK_SCRIPT_BUDGET = 250000, /* frames that a walker may follow in one sample */
};

enum native_flag {
    NATIVE_INTERRUPTED = 1, /* ip is the next instruction, not a return address */
    NATIVE_DISPATCH = 2,    /* a VM's own plumbing: --frames mixed hides it */
    NATIVE_REPLACED = 4,    /* a script frame stands for it: only --frames native shows it */
    NATIVE_OWN = 8,         /* the library's, on its way to a sample: never shown */
    NATIVE_LINKED = 16,     /* it has a link in place of its registers */
    NATIVE_HIDING = NATIVE_DISPATCH | NATIVE_REPLACED,
};

/* Where a frame's callee has pushed its registers. The others are as the callee sees them. */
struct native_link {
    struct memory_word return_address;
    uint64_t origin; /* of the slots */
    int8_t slots[SAVED_COUNT];
    saved_set pushed;
};

static inline uint64_t native_link_slot(const struct native_link *link, unsigned saved)
{
    return link->origin + (uint64_t)((int64_t)link->slots[saved] * 8);
}

struct native_frame {
    uint64_t ip, sp;             /* the frame's slots run from sp up to the next frame's sp */
    uint64_t function;           /* the start of its unwind entry, or 0 */
    const struct module *module; /* NULL in generated code */
    union {
        uint64_t saved[SAVED_COUNT]; /* the registers as this frame sees them */
        struct native_link link;
    };
    uint64_t needed_fp; /* what its rule, or a caller's, has found in the frame pointer; or 0 */
    uint16_t links;     /* in walk->last: how many lead from it to the root */
    saved_set known;    /* a bit for each of `saved` */
    uint8_t flags;
    uint8_t role; /* what a walker has made of its address. It stays while the frame is kept */
};

_Static_assert(sizeof(struct native_link) <= SAVED_COUNT * sizeof(uint64_t), "`saved` covers it");

/* Within the instruction that the frame is at. */
static inline uint64_t native_address(const struct native_frame *frame)
{
    return frame->ip - (frame->flags & NATIVE_INTERRUPTED ? 0 : 1);
}

/* A state that a hook saw going into the VM, with the hook's stack pointer. Possibly long stale. */
struct walk_hint {
    uint64_t state, sp;
};

struct walk;
struct walker;

/* An interpreter in a process. */
struct runtime {
    const struct walker *walker;
    const struct facts *facts;
    struct module module;
    unsigned index; /* its place among the process's runtimes */
};

struct placed_frame {
    struct frame frame;
    uint32_t at;
    uint32_t position; /* in the sample, once it is merged */
};

struct walk {
    /* Set by the caller. */
    struct memory *memory;
    const struct settings *settings;
    const struct runtime *runtimes;
    unsigned runtime_count;
    struct registers registers;
    uint64_t audience; /* for whom names_known answers; with 0, nothing is kept between walks */
    uint64_t library;  /* where libluasamp.so starts; or 0 */
    uint64_t thread_pointer;            /* the CPU's; 0 if unknown */
    struct walk_hint hints[WALK_HINTS]; /* outermost first; all 0 outside the process */
    bool is_allocating;                 /* the thread has called an allocator */
    /* Optional. Called for a frame whose rule needs the frame pointer when that is unknown. */
    bool (*guess_frame_pointer)(struct walk *walk, const struct native_frame *frame, uint64_t *fp);
    /* Optional. Completes the caller of the first frame, if its link register is unknown. */
    bool (*guess_return)(struct walk *walk, const struct native_frame *frame,
                         struct native_frame *caller);

    /* Set by walkers. */
    struct wire_labels labels; /* these three as in struct sample */
    uint8_t activity;
    uint16_t flags;
    uint64_t global;                     /* the global state of the innermost Lua VM; or 0 */
    uint64_t state;                      /* and its innermost state */
    const struct runtime *state_runtime; /* whose those are, if that is known */
    /* That state has just ended a piece of work, and has gone back to its pool. */
    bool has_ended_work;
    struct native_frame *native; /* leaf first, in `frames` */
    uint32_t native_count;
    uint32_t native_new; /* the frames from here on have their roles already */
    uint32_t native_end; /* those from here on are merged already */
    uint32_t native_steps;
    uint32_t native_gap; /* frames are missing before this index; 0 if none are */
    uint32_t script_count;

    struct depends depends;

    /* Between two samples the program flushes the CPU's caches, and then each page touched costs
     * more than all the work done on it. This and `known` stand in front of large hash tables. */
    struct rules_memo rules;

    struct native_frame frames[WALK_MAX_NATIVE];
    struct last_stack last;

    /* A thread without scripts touches nothing from here on. */
    uint64_t known[WALK_KNOWN]; /* for names_known */

    /* Each runtime's own. Zero at first and never cleared: what it keeps there is only a hint,
     * perhaps from another thread. */
    uint64_t notes[WALK_MAX_RUNTIMES][32];

    struct key_cache keys;
    struct memory_word noted[DEPENDS_MOST]; /* the words of `depends` */
    struct placed_frame script[2 * SAMPLE_MAX_DEPTH];

    /* For a search too large for the host's stack, on which `latency` names calls. */
    uint64_t scratch[2560];
};

/* The bytes of stack in one of the walk's frames; 0 for the last. */
static inline uint64_t native_size(const struct walk *walk, const struct native_frame *frame)
{
    return frame + 1 < walk->native + walk->native_count ? frame[1].sp - frame->sp : 0;
}

/* Whether a frame of the walk, or one that is not linked, knows an enum saved_register. The
 * address is where on the stack it was found, or 0. */
bool native_find_saved(const struct walk *walk, const struct native_frame *frame, unsigned saved,
                       struct memory_word *found);

/* The same value; 0 if it is unknown. */
static inline uint64_t native_saved(const struct walk *walk, const struct native_frame *frame,
                                    unsigned saved)
{
    struct memory_word found;
    return native_find_saved(walk, frame, saved, &found) ? found.value : 0;
}

/* Gives all those that it knows, with a bit for each. The others are 0. */
saved_set native_all_saved(const struct walk *walk, const struct native_frame *frame,
                           uint64_t values[SAVED_COUNT]);

/* Gives a frame its `saved` and `known`. Not for one that walk_sample has kept. */
void native_unlink(const struct walk *walk, struct native_frame *frame);

/* A register that calls do not preserve. At most an interrupted frame of the walk knows it. */
bool native_scratch_register(struct walk *walk, const struct native_frame *frame, unsigned number,
                             uint64_t *value);

/* The caller that a frame record at `address` names: its frame pointer, and its return address. */
void native_from_record(struct walk *walk, uint64_t address, const uint64_t record[2],
                        struct native_frame *caller);

/* The part of one of the walk's frames that may hold its caller's registers. */
struct native_span {
    uint64_t start, end;
} native_saved_span(struct walk *walk, const struct native_frame *frame);

static inline bool native_span_holds(struct native_span span, uint64_t address)
{
    return span.start <= address && address < span.end;
}

/* A sample with room for any stack, and for the frames that the agent adds to one. */
union sample_buffer {
    struct sample sample;
    uint8_t bytes[sizeof(struct sample) + 2 * SAMPLE_MAX_DEPTH * sizeof(struct frame)];
};

/* Fills the sample's frames, depth, flags, activity and labels. It walks only what has changed
 * since the last call: see last_stack.h. The walk's frames have no NATIVE_HIDING flags afterwards.
 */
void walk_sample(struct walk *walk, struct sample *sample);

/* The steps of a whole walk, for a caller that needs only some. Each use begins with the first. */
void walk_reset(struct walk *walk);
void walk_native(struct walk *walk);
void walk_frames(struct walk *walk); /* of scripts */
void walk_labels(struct walk *walk);
void walk_merge(struct walk *walk, struct sample *sample);

/* As walk_native, but takes from walk->last the frames that are unchanged, and gives their number.
 * Then it keeps the new ones there. */
uint32_t walk_native_changes(struct walk *walk);

static inline void walk_scripts(struct walk *walk)
{
    walk_frames(walk);
    if (settings_want_labels(walk->settings))
        walk_labels(walk);
}

/* Whether the frame's flags keep it out of the sample. */
static inline bool walk_hides(const struct walk *walk, const struct native_frame *frame)
{
    uint32_t shown = walk->settings->frames;
    return shown == FRAMES_SCRIPT ||
           frame->flags & (NATIVE_OWN | (shown == FRAMES_MIXED ? NATIVE_HIDING
                                         : shown == FRAMES_ALL ? NATIVE_REPLACED
                                                               : 0));
}

/* For walkers, which add frames leaf first. The frame goes between native[at], which calls it, and
 * native[at - 1]. With `at` equal to native_count it goes under all native frames. Any number may
 * be added: the middle of a deep stack is dropped. */
void walk_add(struct walk *walk, struct frame frame, uint32_t at);

static inline struct frame frame_named(uint64_t key, uint32_t line)
{
    return (struct frame){.kind = FRAME_NAMED, .key = key, .position = line};
}

static inline struct frame frame_marker(enum marker marker)
{
    return (struct frame){.kind = FRAME_MARKER, .key = marker};
}

/* The frame of the native function that starts at `address`. */
struct frame frame_of_function(struct memory *memory, uint64_t address);
