#include "collapse/model/time_range.h"

#include "collapse/model/columns.h"
#include "collapse/model/comments.h"
#include "collapse/model/copy.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/pprof.h"
#include "collapse/model/stalls.h"

#include <stdlib.h>

enum {
    NEGLIGIBLE_GAPS = 100 /* less than one part in so many of the time */
};

bool time_range_overlaps(struct time_range left, struct time_range right)
{
    return left.from_ns < right.to_ns && right.from_ns < left.to_ns;
}

bool time_range_contains(struct time_range whole, struct time_range part)
{
    return whole.from_ns <= part.from_ns && part.to_ns <= whole.to_ns;
}

static struct time_range range_of(const struct profile *profile)
{
    const struct profile_header *header = profile_header(profile);
    uint64_t end_ns = profile_end_ns(profile);
    return header->start_ns
               ? (struct time_range){header->start_ns, end_ns + (end_ns == header->start_ns)}
               : (struct time_range){0};
}

struct time_extent time_range_extent(const struct profile *profile)
{
    struct time_extent extent = {range_of(profile), profile_header(profile)->start_ns};
    struct stalls *stalls = stalls_of(profile);
    for (size_t i = 0; i < stalls->count; i++)
        if (stalls->items[i].start_ns < extent.reach_ns)
            extent.reach_ns = stalls->items[i].start_ns;
    stalls_free(stalls);
    return extent;
}

static bool stall_overlaps(const struct stall *stall, const struct profile *frames,
                           const void *range)
{
    (void)frames;
    return time_range_overlaps(
        (struct time_range){stall->start_ns, stall->start_ns + stall->duration_ns},
        *(const struct time_range *)range);
}

/* Each stack's weight in some events, before and after they were clipped. */
struct shares {
    uint64_t *before, *after;
};

struct cutter {
    const struct profile_columns *columns;
    struct time_range range;
    struct shares of_weights, of_columns[PROFILE_MAX_COLUMNS];
    const struct shares *deciding[PROFILE_MAX_COLUMNS]; /* NULL for a column without times */
    uint32_t next_stack;
    int64_t values[PROFILE_MAX_COLUMNS];
    double old_sums[PROFILE_MAX_COLUMNS], new_sums[PROFILE_MAX_COLUMNS];
    bool has_left_out;
};

static uint64_t labelled_time(const struct profile_stack *stack)
{
    return strtoull(labels_value(stack->labels, PPROF_TIME_KEY), NULL, 10);
}

static bool has_labelled_times(const struct profile *profile)
{
    for (uint32_t i = 0;
         profile_header(profile)->columns.are_kept && i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (labelled_time(&stack))
            return true;
    }
    return false;
}

static struct shares clip(struct events *events, const struct profile *profile,
                          struct cutter *cutter)
{
    struct shares shares = {.before = events_totals(events, profile_stack_count(profile))};
    for (size_t i = 0; i < events_count(events); i++) {
        struct event event = events_at(events, i);
        if (event.time_ns)
            continue;
        struct profile_stack stack = profile_stack(profile, event.stack);
        cutter->has_left_out |= !labelled_time(&stack);
    }
    events_clip(events, cutter->range.from_ns, cutter->range.to_ns);
    shares.after = events_totals(events, profile_stack_count(profile));
    return shares;
}

/* A column without events of its own, such as a count of objects, shrinks as its mode's does. */
static void cut_stack(struct profile_stack *stack, void *context)
{
    struct cutter *cutter = context;
    uint32_t number = cutter->next_stack++;
    uint64_t time_ns = cutter->columns->are_kept ? labelled_time(stack) : 0;
    if (time_ns) {
        if (!time_range_overlaps((struct time_range){time_ns, time_ns + 1}, cutter->range))
            *stack = COPY_DROPPED;
        return;
    }
    stack->weight = cutter->of_weights.after[number];
    bool has_values = stack->weight;
    for (size_t i = 0; stack->values && i < cutter->columns->count; i++) {
        const struct shares *shares = cutter->deciding[i];
        int64_t value = stack->values[i];
        cutter->old_sums[i] += (double)value;
        if (shares)
            value =
                shares->before[number]
                    ? (int64_t)((__int128_t)value * shares->after[number] / shares->before[number])
                    : 0;
        cutter->new_sums[i] += (double)value;
        cutter->values[i] = value;
        has_values |= value != 0;
    }
    stack->values = stack->values && has_values ? cutter->values : NULL;
}

static void clip_all(struct profile *profile, struct cutter *cutter)
{
    const struct profile_header *header = profile_header(profile);
    profile_keep_order(profile);
    cutter->of_weights = clip(profile_events(profile), profile, cutter);
    for (size_t i = 0; header->columns.are_kept && i < header->columns.count; i++) {
        size_t lead = columns_lead(&header->columns, i);
        if (columns_is_of_weights(header, i))
            cutter->deciding[i] = &cutter->of_weights;
        else if (profile_column_events(profile, lead)->has_times)
            cutter->deciding[i] = &cutter->of_columns[lead];
        if (cutter->deciding[i] == &cutter->of_columns[i])
            cutter->of_columns[i] = clip(profile_column_events(profile, i), profile, cutter);
    }
}

static struct profile *cut_samples(struct profile *profile, struct cutter *cutter)
{
    clip_all(profile, cutter);
    struct profile *part = copy_profile(profile, cut_stack, cutter);
    for (size_t i = 0; i < cutter->columns->count; i++) {
        if (cutter->old_sums[i] > 0 && cutter->new_sums[i] >= 0)
            profile_header(part)->columns.observations[i] =
                (uint64_t)((double)cutter->columns->observations[i] * cutter->new_sums[i] /
                           cutter->old_sums[i]);
        free(cutter->of_columns[i].before);
        free(cutter->of_columns[i].after);
    }
    free(cutter->of_weights.before);
    free(cutter->of_weights.after);
    return part;
}

static void drop_stack(struct profile_stack *stack, void *context)
{
    (void)context;
    *stack = COPY_DROPPED;
}

static uint64_t scaled(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((__uint128_t)amount * part / whole) : 0;
}

/* What the header counts without a time is taken to be spread evenly. */
static unsigned cut_header(struct profile *part, const struct profile *whole,
                           struct time_range range)
{
    struct profile_header *header = profile_header(part);
    const struct profile_header *old = profile_header(whole);
    struct time_range own = range_of(whole);
    uint64_t length_ns = own.to_ns - own.from_ns;
    header->start_ns = own.from_ns > range.from_ns ? own.from_ns : range.from_ns;
    header->end_ns = own.to_ns < range.to_ns ? own.to_ns : range.to_ns;
    if (!time_range_overlaps(own, range))
        header->start_ns = header->end_ns = 0;
    uint64_t kept_ns = header->end_ns - header->start_ns;
    header->duration_ns = scaled(old->duration_ns, kept_ns, length_ns);
    header->unsampled_hidden = scaled(old->unsampled_hidden, kept_ns, length_ns);
    header->unfiltered = scaled(old->unfiltered, profile_total(part), profile_total(whole));
    header->observations = profile_total(part) ? header->observations : 0;
    return header->duration_ns && old->duration_ns < length_ns - length_ns / NEGLIGIBLE_GAPS
               ? TIME_RANGE_HAS_GAPS
               : 0;
}

static uint64_t coarsest_step_ns(const struct profile *profile)
{
    uint64_t step_ns = events_step_ns(profile_events(profile));
    for (size_t i = 0; i < profile_header(profile)->columns.count; i++)
        if (events_step_ns(profile_column_events(profile, i)) > step_ns)
            step_ns = events_step_ns(profile_column_events(profile, i));
    return step_ns;
}

unsigned time_range_cut(struct profile **profile, struct time_range range)
{
    struct profile *whole = *profile;
    struct time_range own = range_of(whole);
    stalls_filter(whole, stall_overlaps, &range);
    heap_sizes_cut(whole, range.from_ns, range.to_ns);
    if (time_range_contains(range, own))
        return 0;
    bool overlaps = time_range_overlaps(own, range);
    if (overlaps && profile_total(whole) && !profile_events(whole)->has_times &&
        !has_labelled_times(whole))
        return TIME_RANGE_WHOLE;
    uint64_t step_ns = overlaps ? coarsest_step_ns(whole) : EVENTS_STEP_NS;
    struct cutter cutter = {.columns = &profile_header(whole)->columns,
                            .range = {range.from_ns / step_ns * step_ns,
                                      (range.to_ns + step_ns - 1) / step_ns * step_ns}};
    *profile = overlaps ? cut_samples(whole, &cutter) : copy_profile(whole, drop_stack, NULL);
    unsigned flags = cut_header(*profile, whole, cutter.range);
    if (profile_total(*profile) < profile_total(whole))
        comments_outdate(*profile);
    profile_free(whole);
    return flags | (step_ns > EVENTS_STEP_NS ? TIME_RANGE_WIDENED : 0) |
           (cutter.has_left_out ? TIME_RANGE_PARTIAL : 0);
}

const char *time_range_caveat(const struct profile_mode *mode)
{
#define ROUGH " are placed only to about a second, so the figures of a short range are rough."
    unsigned counts = mode ? mode->counts : 0;
    return counts & MODE_COUNTS_WAITS       ? "Short blocks and waits for a CPU" ROUGH
           : counts & MODE_COUNTS_SUSPENDED ? "Waits" ROUGH
                                            : NULL;
}
