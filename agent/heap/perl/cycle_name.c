#include "agent/heap/perl/cycle_name.h"

#include "agent/heap/perl/links.h"
#include "agent/heap/perl/names.h"
#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_HOPS = 12,        /* references count too, so this is about six steps */
    MAX_RECORD_KEYS = 64, /* a hash with more holds data, and its keys would not merge */
};

static int rank_of(enum perl_kind kind)
{
    static const int ranks[PERL_KIND_COUNT] = {
        [PERL_KIND_HASH] = -4, [PERL_KIND_SUB] = -3, [PERL_KIND_ARRAY] = -2, [PERL_KIND_GLOB] = -1};
    return ranks[kind];
}

int perl_cycle_compare(struct perl_heap *heap, struct object first, struct object second)
{
    struct perl_sv heads[] = {perl_head(heap, first.address), perl_head(heap, second.address)};
    uint64_t one = perl_class_of(heap, &heads[0]), other = perl_class_of(heap, &heads[1]);
    if (one == other)
        return rank_of(first.kind) - rank_of(second.kind);
    if (!one || !other)
        return one ? -1 : 1;
    return strcmp(perl_package_name(heap, one), perl_package_name(heap, other));
}

struct hop {
    uint64_t target;
    struct step step;
};

static void find_step(void *context, const struct edge *edge, unsigned counts)
{
    struct hop *hop = context;
    if (counts && edge->target == hop->target)
        hop->step = edge->step;
}

/* The texts of this reader's steps all last. */
static struct step step_between(struct perl_heap *heap, struct object holder, struct object held)
{
    struct hop hop = {.target = held.address};
    perl_links_each(heap, holder, (struct perl_link_visitor){find_step, &hop});
    if (hop.step.kind == STEP_KEY) {
        uint64_t body = perl_head(heap, holder.address).body;
        if (step_has_digit(hop.step.text) ||
            perl_word(heap, body + heap->layout->hv_keys) > MAX_RECORD_KEYS)
            hop.step.text = (struct span){"*", 1};
    }
    return hop.step;
}

static void spell_step(struct perl_heap *heap, struct buffer *out, struct step step)
{
    if (out->size > strlen("(") && (step.kind == STEP_TEXT || step.kind == STEP_LAZY))
        buffer_append_text(out, " -> ");
    if (step.kind == STEP_INDEX) {
        buffer_append_text(out, "[*]");
    } else if (step.kind == STEP_TEXT) {
        buffer_append(out, step.text.bytes, step.text.size);
    } else if (step.kind == STEP_KEY) {
        char *key = text_clean(step.text.bytes, step.text.size);
        buffer_append_text(out, "{");
        buffer_append_text(out, key);
        buffer_append_text(out, "}");
        free(key);
    } else if (step.kind == STEP_LAZY) {
        struct profile_frame frame = perl_frame_of(heap, step.token);
        buffer_append_text(out, frame.name);
        if (frame.file && frame.file[0]) {
            char *place = alloc_format(" (%s:%u)", frame.file, frame.line);
            buffer_append_text(out, place);
            free(place);
        }
    }
}

/* `steps[i]` leads from the i-th value of the ring to the next. */
static char *spell(struct perl_heap *heap, struct object start, const struct step *steps,
                   uint32_t from, uint32_t length)
{
    struct buffer out = {0};
    buffer_append_text(&out, "(");
    struct step label = perl_step_of_value(heap, start.address);
    spell_step(heap, &out, label.kind == STEP_NONE ? step_text(perl_type_name(start.kind)) : label);
    for (uint32_t i = 0; i < length && i < MAX_HOPS; i++) {
        struct step step = steps[(from + i) % length];
        bool repeats_label = i + 1 == length && step.kind == STEP_LAZY && label.kind == STEP_LAZY &&
                             step.token[0] == label.token[0];
        if (!repeats_label)
            spell_step(heap, &out, step);
    }
    buffer_append_text(&out, length > MAX_HOPS ? " ...)" : ")");
    return out.bytes;
}

struct perl_cycle_name perl_cycle_name(struct perl_heap *heap, const uint32_t *ring,
                                       uint32_t length)
{
    struct step steps[MAX_HOPS] = {0};
    for (uint32_t i = 0; i < length && i < MAX_HOPS; i++)
        steps[i] = step_between(heap, objects_get(heap->objects, ring[i]),
                                objects_get(heap->objects, ring[(i + 1) % length]));
    struct object first = objects_get(heap->objects, ring[0]);
    struct perl_cycle_name best = {spell(heap, first, steps, 0, length), first.address};
    /* Of equally good values to begin with, the alphabet picks the same in every such cycle. */
    for (uint32_t from = 1; from < length && length <= MAX_HOPS; from++) {
        struct object start = objects_get(heap->objects, ring[from]);
        if (perl_cycle_compare(heap, start, first) != 0)
            continue;
        char *text = spell(heap, start, steps, from, length);
        if (strcmp(text, best.text) < 0) {
            free(best.text);
            best = (struct perl_cycle_name){text, start.address};
        } else {
            free(text);
        }
    }
    return best;
}
