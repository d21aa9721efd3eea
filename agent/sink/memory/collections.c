#include "agent/sink/memory/collections.h"

#include "preload/wire/clock.h"

/* Between glimpses that are further apart, the time of a collection is not known. */
#define LONGEST_GAP (250 * MILLISECOND)

/* Between generational collections the state says that marking goes on. */
static enum gc_phase phase_of(const struct gc_status *status)
{
    return status->is_generational && status->phase == GC_MARKING ? GC_RESTING : status->phase;
}

static bool has_firm_estimate(const struct gc_layout *layout, const struct gc_status *status)
{
    return !status->is_generational && (status->phase == GC_RESTING ||
                                        (status->phase == GC_MARKING && !layout->estimate_grows));
}

/* Two collections leave the colour as it was. */
static bool has_major_step(const struct gc_layout *layout, const struct gc_status *before,
                           const struct gc_status *now, bool has_flipped)
{
    if (before->is_generational)
        return (before->phase != GC_SWEEPING && now->phase != GC_SWEEPING &&
                before->major_estimate != now->major_estimate) ||
               (has_flipped && !now->is_generational && now->phase == GC_SWEEPING);
    return has_flipped || (before->phase == GC_MARKING && phase_of(now) == GC_RESTING) ||
           (has_firm_estimate(layout, before) && has_firm_estimate(layout, now) &&
            before->estimate != now->estimate);
}

/* A sweep without a new colour is the atomic step, a full collection that first sweeps to be rid of
 * the marks, or the second of two. What came before it tells more about what follows. */
static bool is_unclear(const struct gc_status *before, const struct gc_status *now)
{
    return !before->is_generational && !now->is_generational && before->white == now->white &&
           before->phase < GC_SWEEPING && now->phase >= GC_SWEEPING;
}

static void finish_sweep(struct collections *collections)
{
    collections->judged_ns = collections->judging_ns;
    collections->proven_ns = collections->proving_ns;
}

void collections_see(struct collections *collections, const struct gc_layout *layout,
                     struct gc_status status, uint64_t time_ns)
{
    const struct gc_status *before = &collections->last;
    if (time_ns < collections->last_ns || is_unclear(before, &status))
        return;
    uint64_t proven_ns = collections->proven_ns, gap_ns = time_ns - collections->last_ns;
    bool has_flipped = status.white && before->white && status.white != before->white;
    bool is_major = has_major_step(layout, before, &status, has_flipped);
    if (collections->last_ns && (has_flipped || is_major)) {
        finish_sweep(collections);
        collections->judging_ns = collections->last_ns;
        collections->proving_ns = is_major ? collections->last_ns : collections->proving_ns;
    }
    if (status.phase != GC_SWEEPING)
        finish_sweep(collections);
    if (collections->proven_ns != proven_ns && gap_ns && gap_ns <= LONGEST_GAP)
        collections->completed_ns = time_ns;
    collections->last = status;
    collections->last_ns = time_ns;
}
