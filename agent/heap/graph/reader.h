/* What a runtime provides for `luasamp heap`. Each has a folder in agent/heap, and declares itself
 * with OBJECT_READER.
 *
 * A reader only decodes: it lists VMs, objects, roots, and the edges of one object. What is
 * reachable, what retains what, which keys merge and how chains fold is worked out in this folder.
 * It is called in the order of struct object_reader. */
#pragma once

#include "agent/heap/image/image.h"
#include "collapse/base/error.h"
#include "collapse/base/span.h"
#include "collapse/model/profile.h"
#include "preload/walk/walk.h"

/* The objects of one runtime in one image. */
struct objects;

/* What a reader reads. */
struct heap_input {
    struct image *image;
    /* For the walkers' own readers. Its memory is the image, and the read-only parts of files. */
    struct walk *walk;
    const struct runtime *runtime;
};

/* A heap with an allocator or a count of its own. Texts are copied. */
struct vm_description {
    const char *service; /* gives it a root frame [service NAME]; or NULL */
    const char *group;   /* else a root frame such as "[code cache]"; or NULL */
    uint64_t own_count;  /* the bytes that the runtime says it has; 0 if it keeps no count */
};

struct object {
    uint64_t address; /* a multiple of 8 within the image. Edges lead to exactly this */
    uint64_t size;    /* with all the blocks that only it can own */
    uint32_t vm;
    uint8_t kind; /* an index into the reader's kinds */
};

struct object_kind {
    const char *name; /* in the plural: "tables" */
    bool is_leaf;     /* it never has an edge. Say so: these cost much less */
};

enum step_kind {
    STEP_NONE,  /* the target counts as a part of its holder */
    STEP_TEXT,  /* `text` is a frame's name, such as "[metatable]" or "%main::cache" */
    STEP_KEY,   /* `text` is a key: the user's data, any bytes. Like ones merge into [*] */
    STEP_INDEX, /* [*]: a number, or another key that is not text */
    STEP_LAZY,  /* name_step is asked, once for each `token` */
};

/* What an edge adds to a path. Texts must last until each_edge returns. */
struct step {
    enum step_kind kind;
    bool is_name; /* a key that is known to be a word of the program: it never merges */
    union {
        struct span text;
        uint64_t token[2];
    };
};

static inline struct step step_text(const char *text)
{
    return (struct step){STEP_TEXT, .text = {text, __builtin_strlen(text)}};
}

/* A weak reference is no edge: leave it out. */
struct edge {
    uint64_t target; /* an edge to what is no object is ignored */
    struct step step;
    uint64_t key;    /* of an ephemeron: it holds only while this object is reachable; or 0 */
    bool is_passing; /* a slot of a stack: it counts only for what nothing lasting holds */
};

struct object_reader {
    const char *walker; /* the name in the facts */
    enum profile_kind language;
    const struct object_kind *kinds;    /* at most 32 */
    const char *key_before, *key_after; /* around a key, where a path is spelled out: "{", "}" */
    const char *unreached;              /* the frame for what no root leads to: "[garbage]" */

    /* Calls objects_add_vm and objects_add. Returns the `self` of the other calls; or NULL, with
     * the cause and the remedy. `input` lasts until close. */
    void *(*open)(struct objects *objects, const struct heap_input *input, struct error *error);

    /* Calls objects_root. From here on, objects can be looked up. */
    void (*add_roots)(void *self);

    /* Calls objects_edge for each reference that the object holds. Only for reachable objects,
     * and perhaps more than once, with the same result. */
    void (*each_edge)(void *self, struct object object);

    /* Optional. Sets the name, and perhaps the file and the line; they are copied at once. With no
     * name, it is STEP_NONE. */
    void (*name_step)(void *self, const uint64_t token[2], struct profile_frame *frame);

    /* Optional. All that the roots lead to is now reached. For the rest, such as cycles that are
     * never freed, it may call objects_root again. Each such root at once takes all that it leads
     * to and that nothing has reached yet. */
    void (*add_late_roots)(void *self);

    void (*close)(void *self);
};

#define OBJECT_READER(identifier, ...)                                                             \
    const struct object_reader identifier = {__VA_ARGS__};                                         \
    static const struct object_reader *const identifier##_entry                                    \
        __attribute__((used, section("luasamp_object_readers"))) = &identifier

/* During open. */

uint32_t objects_add_vm(struct objects *objects, const struct vm_description *vm);

/* False if it cannot be one, or was added before: so a list that leads in a circle ends. */
bool objects_add(struct objects *objects, struct object object);

/* At any time. */

/* Bytes of a VM that belong to no object, under a frame such as "[string table]". */
void objects_add_overhead(struct objects *objects, uint32_t vm, const char *frame, uint64_t size);

/* So many bytes of the objects' sizes are not in the VM's own count. */
void objects_add_uncounted(struct objects *objects, uint32_t vm, uint64_t size);

/* A sentence for the user, about what the snapshot lacks. Each is shown once. */
void objects_remark(struct objects *objects, const char *text);

/* After open. Objects are numbered from 0, in order of address. */

#define OBJECT_NONE UINT32_MAX

uint32_t objects_count(const struct objects *objects);
uint32_t objects_find(const struct objects *objects, uint64_t address);
struct object objects_get(const struct objects *objects, uint32_t number);
bool objects_is_reached(const struct objects *objects, uint32_t number);

/* One bit of each object is the reader's own. */
void objects_mark(struct objects *objects, uint32_t number);
bool objects_is_marked(const struct objects *objects, uint32_t number);

/* Shows the object at this path under its VM, whatever else holds it. Of two calls for one object,
 * the first counts. Roots may share a path. */
void objects_root(struct objects *objects, uint64_t address, const struct step *steps,
                  size_t count);

/* During each_edge. An edge into another VM holds only what that VM itself does not. */
void objects_edge(struct objects *objects, const struct edge *edge);

/* During each_edge, before the first edge with a STEP_KEY: how many such keys the object has, and
 * how many of those step_has_digit. Whether they merge depends on it. */
void objects_expect_keys(struct objects *objects, uint64_t count, uint64_t with_digits);

bool step_has_digit(struct span key);
