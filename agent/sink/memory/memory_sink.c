/* Completes a period's profiles for the sinks after it: live memory, heap sizes, and remarks on
 * what a memory profile cannot show. */
#include "agent/sink/sinks.h"

#include "agent/session/sample_labels.h"
#include "agent/sink/memory/live.h"
#include "agent/sink/memory/sizes.h"
#include "preload/wire/clock.h"

#define TICK (250 * MILLISECOND)
#define SHORTEST_POLL SECOND

enum {
    COST_LIMIT = 500 /* polls and sweeps take at most one part in so many of the time */
};

struct memory_sink {
    struct wakeup wakeup;
    struct heaps heaps;
    struct sizes sizes;
    struct live *live; /* NULL without that mode */
    uint64_t poll_due_ns;
    bool has_native;
};

static void tick(void *state)
{
    struct memory_sink *self = state;
    uint64_t now = clock_now(), began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool polls = now >= self->poll_due_ns;
    if (polls)
        heaps_poll(&self->heaps);
    sizes_note(&self->sizes, &self->heaps, heaps_are_over(&self->heaps));
    heaps_prune(&self->heaps, 0);
    if (polls && self->live)
        live_sweep(self->live);
    uint64_t rest = COST_LIMIT * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    if (polls)
        self->poll_due_ns = now + (rest > SHORTEST_POLL ? rest : SHORTEST_POLL);
    self->wakeup.due_ns = now + (rest < TICK ? TICK : rest < SHORTEST_POLL ? rest : SHORTEST_POLL);
}

static void prepare(void *state)
{
    heaps_poll(&((struct memory_sink *)state)->heaps);
}

static void take_sample(void *state, struct program *program, const struct sample *sample)
{
    struct memory_sink *self = state;
    if (sample->kind != SAMPLE_ALLOCATED)
        return;
    heaps_process(&self->heaps, program)->allocated += sample->weight;
    self->has_native |= sample->depth && sample->frames->kind == FRAME_MARKER &&
                        sample->frames->key == MARKER_MALLOC;
    if (self->live)
        live_add(self->live, program, sample);
}

static void take_heap(void *state, struct program *program, const struct heap_record *record,
                      bool may_read)
{
    struct memory_sink *self = state;
    const struct heap_vm *vm = heaps_take(&self->heaps, program, record, may_read);
    if (self->live && record->block)
        live_release(self->live, program, vm, record);
}

static void add_remarks(const struct memory_sink *self, struct profile *profile)
{
    const struct session *session = self->wakeup.session;
    bool is_live = profile_header(profile)->mode->counts & MODE_COUNTS_RELEASES;
    if (self->has_native && profile_has_kind(profile, PROFILE_PERL))
        profile_comment(profile,
                        "Perl takes small values from arenas, which it never gives back, and "
                        "whoever needs a new arena pays for all of it: these shares can blame the "
                        "wrong sub. `luasamp heap PID` shows what holds the memory.");
    else if (self->has_native && is_live && profile_has_kind(profile, PROFILE_LUA))
        profile_comment(profile, "Native memory counts as live until it is freed, even while its "
                                 "Lua object waits for the collector.");
    if (is_live && session->totals.lost_releases)
        profile_comment(profile, "Live memory is too high: the news that some blocks were freed "
                                 "was lost. Raise --alloc-interval.");
}

/* A sample of small objects stands for one mean gap, and larger ones tell more. */
static void count_observations(const struct totals *allocations, struct profile *profile)
{
    double gap = allocations->weight ? allocations->intervals / (double)allocations->weight : 1;
    uint64_t samples = (uint64_t)((double)profile_total(profile) / gap);
    profile_header(profile)->observations = samples + !samples;
}

static bool take_profile(void *state, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct memory_sink *self = state;
    struct session *session = self->wakeup.session;
    heaps_settle(&self->heaps);
    heaps_prune(&self->heaps, moment == PROFILE_OF_PERIOD ? clock_now() : 0);
    sizes_note(&self->sizes, &self->heaps, heaps_are_over(&self->heaps));
    for (struct profile **profile = session->profiles; *profile; profile++) {
        const struct profile_mode *mode = profile_header(*profile)->mode;
        profile_clear_comments(*profile);
        if (mode->counts & MODE_COUNTS_RELEASES)
            live_fill(self->live, session_renew(session, profile));
        if (mode->unit == UNIT_BYTES) {
            count_observations(&session->allocations, *profile);
            add_remarks(self, *profile);
        }
        sizes_fill(&self->sizes, *profile);
    }
    if (moment == PROFILE_OF_PERIOD)
        sizes_clear(&self->sizes);
    return true;
}

static void release(void *state)
{
    struct memory_sink *self = state;
    heaps_free(&self->heaps);
    sizes_clear(&self->sizes);
    if (self->live)
        live_free(self->live);
}

bool memory_sink_add(struct session *session, struct error *error)
{
    static const struct sink_calls calls = {.poll = tick,
                                            .prepare = prepare,
                                            .take_sample = take_sample,
                                            .take_heap = take_heap,
                                            .take_profile = take_profile,
                                            .release = release};
    const struct options *options = &session->options;
    if (!options->settings.heap_sizes)
        return glimpse_sink_add(session, error);
    struct memory_sink *self = session_add_sink(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now() + TICK / 10;
    self->sizes.by_handle = sample_labels_asked_for(options, LABEL_HANDLE);
    heaps_init(&self->heaps);
    if (options->settings.tracks_live)
        self->live = live_new(session, &self->heaps);
    return true;
}
