#include "agent/sink/push/parts.h"

#include "collapse/model/copy.h"
#include "preload/wire/clock.h"
#include "preload/wire/labels.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The server refuses what is stamped over an hour ago. A long period is stamped this long before
 * its end, which leaves the rest of the hour for retries. */
#define LONGEST_LEAD (600 * SECOND)

/* From the server's default limits. */
enum {
    MAX_STACKS = 16000,
    MAX_DEPTH = 1000,        /* it cuts a deeper stack's leaf off */
    DEFAULT_BYTES = 1 << 20, /* half of its burst, which a tenant's other senders share */
    SMALL_PART = 16 << 10,
};

/* Both ends of a stack say more than its middle, which is most often a recursion. */
static void shorten(struct profile *into, const struct profile_stack *stack,
                    uint32_t frames[MAX_DEPTH])
{
    const size_t root = MAX_DEPTH / 2, leaf = MAX_DEPTH - root - 1;
    memcpy(frames, stack->frames, root * sizeof *frames);
    frames[root] = profile_intern(
        into, &(struct profile_frame){.kind = PROFILE_MARKER, .name = "[truncated]"});
    memcpy(frames + root + 1, stack->frames + stack->depth - leaf, leaf * sizeof *frames);
}

struct fitted_labels {
    struct label items[2 + LABELS_MOST_SENT];
    char keys[2 + LABELS_MOST_SENT][LABELS_KEY_SIZE];
};

/* The server takes only words for keys, and has its own uses for some. */
static const char *fit_key(const char *key, char out[LABELS_KEY_SIZE])
{
    bool is_taken = isdigit((unsigned char)*key) || strcmp(key, "service_name") == 0 ||
                    strcmp(key, "pyroscope_spy") == 0 ||
                    (!isalnum((unsigned char)key[0]) && key[1] && !isalnum((unsigned char)key[1]));
    snprintf(out, LABELS_KEY_SIZE, "%s%s", is_taken ? "sample_" : "", key);
    for (char *at = out; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return out;
}

/* Each value of a label is a series on the server, and ids keep changing. */
static struct labels fit_labels(struct labels labels, struct fitted_labels *room)
{
    struct labels kept = {.items = room->items};
    for (const struct label *label = labels.items;
         label < labels.items + labels.count && kept.count < sizeof room->keys / sizeof *room->keys;
         label++) {
        const char *key = fit_key(label->key, room->keys[kept.count]);
        if ((labels_rank(key) == LABELS_OTHER_RANK || strcmp(key, LABEL_THREAD) == 0 ||
             strcmp(key, LABEL_SERVICE) == 0) &&
            !*labels_value(kept, key))
            room->items[kept.count++] = (struct label){.key = key, .value = label->value};
    }
    return kept;
}

static struct profile *fit_stacks(const struct profile *profile)
{
    struct profile *fitted = profile_new();
    *profile_header(fitted) = *profile_header(profile);
    profile_header(fitted)->keep_order = false;
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        profile_intern(fitted, profile_frame(profile, i)); /* so that the numbers agree */
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        uint32_t frames[MAX_DEPTH];
        struct profile_stack stack = profile_stack(profile, i);
        struct fitted_labels room;
        stack.labels = fit_labels(stack.labels, &room);
        if (stack.depth > MAX_DEPTH) {
            shorten(fitted, &stack, frames);
            stack.frames = frames;
            stack.depth = MAX_DEPTH;
        }
        profile_add(fitted, &stack);
    }
    return fitted;
}

struct buffer parts_store(const struct profile *profile)
{
    struct profile *fitted = fit_stacks(profile);
    struct profile_header *header = profile_header(fitted);
    if (header->duration_ns > LONGEST_LEAD)
        header->start_ns += header->duration_ns - LONGEST_LEAD;
    struct buffer stored = pprof_pack(pprof_encode(fitted, &(struct pprof_dialect){0}));
    profile_free(fitted);
    return stored;
}

struct range {
    uint32_t next, first, count;
};

static void keep_range(struct profile_stack *stack, void *context)
{
    struct range *range = context;
    if (range->next < range->first || range->next - range->first >= range->count)
        *stack = COPY_DROPPED;
    range->next++;
}

/* Parts are a millisecond apart, or the server would keep only one of them. */
struct part parts_next(const struct profile *profile, const struct parts_progress *progress,
                       const struct pprof_dialect *dialect)
{
    size_t most = progress->most_bytes ? progress->most_bytes : DEFAULT_BYTES;
    uint32_t left = profile_stack_count(profile) - progress->stacks;
    for (uint32_t count = left < MAX_STACKS ? left : MAX_STACKS;;) {
        struct profile *part =
            copy_profile(profile, keep_range, &(struct range){0, progress->stacks, count});
        profile_header(part)->start_ns += progress->parts * MILLISECOND;
        struct buffer plain = pprof_encode(part, dialect);
        profile_free(part);
        size_t size = plain.size;
        if (size <= most || count == 1)
            return (struct part){pprof_pack(plain), size, count};
        free(plain.bytes);
        /* Somewhat fewer than would seem to fit, since stacks share their names. */
        count = (uint32_t)((uint64_t)count * most / size * 7 / 8);
        count += !count;
    }
}

bool parts_shrink(struct parts_progress *progress, const struct part *part)
{
    if (part->stacks == 1 || part->plain_size <= SMALL_PART)
        return false;
    progress->most_bytes = part->plain_size / 2;
    return true;
}
