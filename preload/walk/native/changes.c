/* The native half of preload/walk/last_stack.h. New frames are made at the start of walk->frames,
 * and then moved in front of the old ones. Those lie only a little further on, so as to fill few
 * pages. */
#include "preload/walk/native/unwind.h"

#include <string.h>

enum {
    ROOM = 16 /* frames that are left free in front of the old ones */
};

static struct native_frame *kept_at(struct walk *walk, uint32_t depth)
{
    return walk->frames + walk->last.end - depth;
}

/* Moves the kept frames up to that depth away from so many new ones. Gives the depth that is left.
 */
static __attribute__((cold, noinline)) uint32_t make_room(struct walk *walk, uint32_t depth,
                                                          uint32_t count)
{
    const struct native_frame *first = kept_at(walk, depth);
    if (depth + 2 * count + ROOM > WALK_MAX_NATIVE)
        return 0;
    walk->last.end = depth + 2 * count + ROOM;
    memmove(kept_at(walk, depth), first, depth * sizeof *first);
    return depth;
}

static uint32_t keep_clear_of(struct walk *walk, uint32_t depth, uint32_t count)
{
    return !depth || depth + count <= walk->last.end ? depth : make_room(walk, depth, count);
}

/* The depth up to which each kept frame still leads to the next. */
static uint32_t check_links(struct walk *walk, uint64_t sp)
{
    const struct last_stack *last = &walk->last;
    uint32_t depth = last->depth;
    while (depth && kept_at(walk, depth)->sp < sp)
        depth--;
    size_t held = depth ? memory_holds(walk->memory, last->links, kept_at(walk, depth)->links) : 0;
    while (depth && kept_at(walk, depth)->links > held)
        depth--;
    for (const struct last_module *at = last->modules;
         at < last->modules + last->module_count && at->depth <= depth; at++)
        if (module_find(walk->memory, at->start) != at->module || at->module->start != at->start ||
            at->module->fingerprint != at->fingerprint)
            return at->depth - 1;
    return depth;
}

static bool is_same(struct walk *walk, const struct native_frame *frame,
                    const struct native_frame *kept)
{
    return frame->sp == kept->sp && frame->ip == kept->ip && !(frame->flags & NATIVE_INTERRUPTED) &&
           (!kept->needed_fp || native_saved(walk, frame, SAVED_FP) == kept->needed_fp);
}

/* False if there is no room. */
static bool keep_module(struct last_stack *last, const struct module *module, uint32_t depth)
{
    for (uint32_t i = last->module_count; i--;)
        if (last->modules[i].module == module)
            return true;
    if (!module || last->module_count == LAST_MAX_MODULES)
        return false;
    last->modules[last->module_count++] =
        (struct last_module){module, module->start, module->fingerprint, depth};
    return true;
}

/* Notes how the frames beyond `depth` lead to it, for as long as plain rules do that. */
static uint32_t keep_links(struct walk *walk, uint32_t depth)
{
    struct last_stack *last = &walk->last;
    struct native_frame *caller = kept_at(walk, depth);
    struct memory_word *link = last->links + caller->links;
    for (; depth < walk->native_count && depth < LAST_MAX_NATIVE; depth++, caller--) {
        struct native_frame *frame = caller - 1;
        if (!(caller->flags & NATIVE_LINKED) || frame->flags & NATIVE_INTERRUPTED ||
            (frame->module != caller->module && !keep_module(last, frame->module, depth + 1)))
            break;
        *link++ = caller->link.return_address;
        if (caller->needed_fp && caller->link.pushed & 1 << SAVED_FP)
            *link++ =
                (struct memory_word){native_link_slot(&caller->link, SAVED_FP), caller->needed_fp};
        else if (caller->needed_fp)
            frame->needed_fp = caller->needed_fp;
        frame->links = (uint16_t)(link - last->links);
    }
    return depth;
}

/* Puts the first `count` frames in front of the kept one at `depth`. */
static void move_new_frames(struct walk *walk, uint32_t count, uint32_t depth)
{
    struct last_stack *last = &walk->last;
    walk->native =
        memmove(kept_at(walk, depth + count), walk->frames, count * sizeof *walk->native);
    walk->native_count = walk->native_end = depth + count;
    walk->native_new = count;
    while (last->module_count && last->modules[last->module_count - 1].depth > depth)
        last->module_count--;
}

static void join(struct walk *walk, const struct native_frame *frame, uint32_t depth)
{
    struct native_frame *kept = kept_at(walk, depth);
    memcpy(kept->saved, frame->saved, sizeof kept->saved); /* or the link */
    kept->known = frame->known;
    kept->flags = frame->flags;
    move_new_frames(walk, walk->native_count - 1, depth);
    walk->last.depth = keep_links(walk, depth);
}

static void keep_whole(struct walk *walk)
{
    walk->last.end = walk->native_count + ROOM;
    move_new_frames(walk, walk->native_count, 0);
    struct native_frame *root = kept_at(walk, 1);
    root->links = 0;
    if (!(root->flags & NATIVE_INTERRUPTED) && keep_module(&walk->last, root->module, 1))
        walk->last.depth = keep_links(walk, 1);
}

uint32_t walk_native_changes(struct walk *walk)
{
    /* The leaf and its caller are made first, and then one frame in each turn. */
    uint32_t depth = keep_clear_of(walk, check_links(walk, walk->registers.value[CPU_SP]), 2);
    enum native_outcome outcome;
    native_begin(walk);
    while ((outcome = native_advance(walk)) == NATIVE_STEPPED) {
        const struct native_frame *frame = &walk->native[walk->native_count - 1];
        while (depth && kept_at(walk, depth)->sp < frame->sp)
            depth--;
        if (depth && is_same(walk, frame, kept_at(walk, depth))) {
            join(walk, frame, depth);
            return depth;
        }
        depth = keep_clear_of(walk, depth, walk->native_count + 1);
    }
    walk->last.depth = 0;
    if (outcome == NATIVE_AT_ROOT && walk->native_count <= LAST_MAX_NATIVE && walk->last.stamp)
        keep_whole(walk);
    return 0;
}
