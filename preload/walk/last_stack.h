/* What walk_sample keeps of a stack, so that the next need only walk from the leaf to a point from
 * which the rest is shown to be the same. To show that is to load words from known addresses, all
 * at once. To find frames is to follow pointers, one after another.
 *
 * Native frames are the same from one that has the same sp and ip, if the return addresses beyond
 * it are still in place, and the frame pointers that rules have used.
 *
 * A walker leaves a *mark* before each call at which it could stop, and notes what the frames from
 * there on depend on. It *joins* at a mark that it comes to again, if those words hold and the
 * native frames beyond are the same. Coming to it is what proves that the call has not returned.
 *
 * A depth counts native frames from the root, which has 1. */
#pragma once

#include "preload/walk/depends.h"
#include "preload/walk/module.h"
#include "preload/wire/record.h"

enum {
    LAST_MAX_NATIVE = 1024,
    LAST_MAX_MODULES = 16,
    LAST_MAX_MARKS = 512,
    LAST_INDEX_BITS = 7,
};

struct mark {
    uint64_t token;  /* the walker's digest of its state */
    uint32_t note;   /* the walker's own */
    uint16_t depth;  /* of the native frame under which the call goes */
    uint16_t same;   /* so many native frames must be the same: all but that one, if it is hidden */
    uint16_t words;  /* of those that are kept, how many it rests on. If it is new: its first */
    uint16_t frames; /* merged ones, from the root to the call. If it is new: its script frame */
};

struct last_stack {
    struct frame frames[SAMPLE_MAX_DEPTH]; /* merged: the last frame_count, leaf first */

    uint64_t stamp; /* stands for the audience, settings and runtimes; 0 if nothing is kept */
    uint64_t note;  /* for a walker: it lasts as long as the marks */

    uint32_t end;   /* in walk->frames, just past the root */
    uint32_t depth; /* up to which those frames can be joined */
    uint32_t hosts; /* the merged stack begins with so many, which are no runtime's */
    uint32_t module_count, mark_count, new_mark_count;
    uint32_t frame_count;
    uint32_t kept_frames;   /* of the sample being made, or just made: those that were not merged */
    uint32_t common_frames; /* and those that it shares with the one before */
    bool may_join, has_joined; /* a walker may clear the first */

    uint16_t index[1 << LAST_INDEX_BITS]; /* of marks, by token; only a hint */
    struct last_module {
        const struct module *module;
        uint64_t start, fingerprint;
        uint32_t depth; /* of its first frame */
    } modules[LAST_MAX_MODULES];

    /* So ordered that what is used of them fills few pages. */
    struct memory_word
        links[2 * LAST_MAX_NATIVE]; /* root first, as are the marks and their words */
    struct mark marks[LAST_MAX_MARKS];
    struct memory_word words[DEPENDS_MOST];
    struct mark new_marks[LAST_MAX_MARKS]; /* leaf first */
};

struct walk;

/* The mark with that token, if all that it rests on holds; else NULL. */
const struct mark *last_stack_find(const struct walk *walk, uint64_t token);

/* For a walker that is about to add a call at native frame `at`, which it has flagged already. True
 * if that call and all beyond it are added: then it must stop. Otherwise leaves a mark. */
bool last_stack_join(struct walk *walk, uint64_t token, uint32_t at, uint32_t note);
