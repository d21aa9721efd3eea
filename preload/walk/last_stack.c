#include "preload/walk/hash.h"
#include "preload/walk/walk.h"

#include <string.h>

enum {
    INCOMPLETE =
        SAMPLE_NATIVE_FAILED | SAMPLE_SCRIPT_FAILED | SAMPLE_APPROXIMATE | SAMPLE_TRUNCATED,
};

static unsigned index_of(uint64_t token)
{
    return (unsigned)(token * 0x9e3779b97f4a7c15u >> (64 - LAST_INDEX_BITS));
}

const struct mark *last_stack_find(const struct walk *walk, uint64_t token)
{
    const struct last_stack *last = &walk->last;
    unsigned number = last->index[index_of(token)];
    return number < last->mark_count && last->marks[number].token == token && last->may_join &&
                   walk->depends.is_open
               ? &last->marks[number]
               : NULL;
}

bool last_stack_join(struct walk *walk, uint64_t token, uint32_t at, uint32_t note)
{
    struct last_stack *last = &walk->last;
    if (!last->may_join || !walk->depends.is_open || at + 1 >= walk->native_count)
        return false;
    uint32_t depth = walk->native_count - at, same = depth - walk_hides(walk, &walk->native[at]);
    const struct mark *mark = last_stack_find(walk, token);
    if (mark && mark->depth == depth && mark->same == same) {
        last->mark_count = (uint32_t)(mark - last->marks) + 1;
        last->kept_frames = mark->frames;
        last->has_joined = true;
        walk->native_end = at;
        walk->depends.is_open = false;
        return true;
    }
    if (last->new_mark_count == LAST_MAX_MARKS)
        walk->depends.is_open = false;
    else
        last->new_marks[last->new_mark_count++] = (struct mark){
            .token = token,
            .note = note,
            .depth = (uint16_t)depth,
            .same = (uint16_t)same,
            .words = (uint16_t)walk->depends.count,
            .frames = (uint16_t)walk->script_count,
        };
    walk->depends.stack_from = walk->native[at + 1].sp;
    return false;
}

static uint64_t stamp_of(const struct walk *walk)
{
    const struct settings *settings = walk->settings;
    uint64_t stamp = hash_join(hash_join(0, walk->audience),
                               (uint64_t)settings->max_depth << 32 | settings->frames << 16 |
                                   (uint32_t)settings->lines << 8 | settings->frame_pointer);
    for (const struct runtime *at = walk->runtimes; at < walk->runtimes + walk->runtime_count; at++)
        stamp = hash_join(hash_join(stamp, (uint64_t)at->walker),
                          at->module.fingerprint + at->module.start);
    return walk->audience ? hash_word(0, stamp) | 1 : 0;
}

/* Leaves only the marks that can be joined, with so many native frames unchanged. */
static void check_marks(struct walk *walk, uint32_t same)
{
    struct last_stack *last = &walk->last;
    const struct mark *end = last->marks + last->mark_count;
    while (end > last->marks && end[-1].same > same)
        end--;
    size_t held = end > last->marks ? memory_holds(walk->memory, last->words, end[-1].words) : 0;
    while (end > last->marks && end[-1].words > held)
        end--;
    last->mark_count = (uint32_t)(end - last->marks);
}

static void keep_marks(struct walk *walk, const struct sample *sample)
{
    struct last_stack *last = &walk->last;
    const struct depends *depends = &walk->depends;
    uint32_t end = depends->count,
             words = last->mark_count ? last->marks[last->mark_count - 1].words : 0;
    for (uint32_t i = last->new_mark_count; i--;) {
        const struct mark *left = &last->new_marks[i];
        uint32_t count = end - left->words;
        if (left->words < depends->known_from || left->same > last->depth ||
            left->frames >= walk->script_count || count > DEPENDS_MOST - words ||
            last->mark_count == LAST_MAX_MARKS)
            return;
        memcpy(last->words + words, depends->words + left->words, count * sizeof *last->words);
        words += count;
        end = left->words;
        last->index[index_of(left->token)] = (uint16_t)last->mark_count;
        struct mark *mark = &last->marks[last->mark_count++];
        *mark = *left;
        mark->words = (uint16_t)words;
        mark->frames = (uint16_t)(sample->depth - walk->script[left->frames].position);
    }
}

static bool is_hosts(const struct walk *walk, const struct native_frame *frame)
{
    for (unsigned i = 0; i < walk->runtime_count; i++)
        if (frame->module->start == walk->runtimes[i].module.start)
            return false;
    return frame->module->start != walk->library && !(frame->flags & NATIVE_HIDING);
}

static void count_hosts(struct walk *walk)
{
    struct last_stack *last = &walk->last;
    uint32_t most = last->depth;
    if (!last->has_joined && walk->script_count && walk->settings->frames != FRAMES_NATIVE) {
        uint32_t outermost = walk->native_count - walk->script[walk->script_count - 1].at;
        most = outermost < most ? outermost : most;
    }
    last->hosts = last->hosts < most ? last->hosts : most;
    while (!last->has_joined && last->hosts < most &&
           is_hosts(walk, &walk->native[walk->native_count - 1 - last->hosts]))
        last->hosts++;
}

static void keep_frames(struct last_stack *last, const struct sample *sample)
{
    struct frame *end = last->frames + SAMPLE_MAX_DEPTH;
    const struct frame *new_end = sample->frames + sample->depth;
    uint32_t common = last->kept_frames;
    uint32_t most = sample->depth < last->frame_count ? sample->depth : last->frame_count;
    while (common < most && memcmp(end - common - 1, new_end - common - 1, sizeof *end) == 0)
        common++;
    memcpy(end - sample->depth, sample->frames, (sample->depth - common) * sizeof *end);
    last->frame_count = sample->depth;
    last->common_frames = common;
}

void walk_sample(struct walk *walk, struct sample *sample)
{
    struct last_stack *last = &walk->last;
    const struct settings *settings = walk->settings;
    uint64_t stamp = stamp_of(walk);
    if (stamp != last->stamp || !stamp)
        last->depth = last->frame_count = 0;
    last->stamp = stamp;
    walk_reset(walk);
    uint32_t same = walk_native_changes(walk);
    check_marks(walk, same);
    last->hosts = last->hosts < same ? last->hosts : same;
    last->kept_frames = settings->frames == FRAMES_SCRIPT ? 0 : last->hosts;
    last->new_mark_count = 0;
    walk->native_end = walk->native_count - last->hosts;
    if (walk->runtime_count > 1) /* the roles would be another runtime's */
        walk->native_new = walk->native_count;
    walk->depends.is_open = stamp;
    walk->depends.words = walk->noted;
    /* A line depends on more words than it takes to read it. */
    last->may_join = walk->runtime_count == 1 && !walk->native_gap && !settings->lines &&
                     settings->frames != FRAMES_NATIVE;

    walk_frames(walk);
    bool is_noted = walk->depends.is_open || last->has_joined;
    walk->depends.is_open = false;
    if (settings_want_labels(settings))
        walk_labels(walk);
    walk_merge(walk, sample);

    last->mark_count = last->has_joined ? last->mark_count : 0;
    if (sample->flags & INCOMPLETE) {
        last->mark_count = last->hosts = 0;
    } else {
        count_hosts(walk);
        if (is_noted)
            keep_marks(walk, sample);
    }
    keep_frames(last, sample);
    for (uint32_t at = 0; at <= walk->native_end && at < walk->native_count; at++)
        walk->native[at].flags &= (uint8_t)~NATIVE_HIDING;
}
