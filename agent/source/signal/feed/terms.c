#include "agent/source/signal/feed/terms.h"

#include "agent/session/sample_labels.h"
#include "collapse/model/columns.h"
#include "preload/walk/hash.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_DIFFERENCES = 16
};

struct differences {
    struct difference {
        enum terms terms; /* TERMS_MET where only a default gives way */
        char lack[96];
        const char *outcome; /* completes ", so " */
    } items[MAX_DIFFERENCES];
    size_t count;
};

__attribute__((format(printf, 4, 5))) static void add(struct differences *list, enum terms terms,
                                                      const char *outcome, const char *lack, ...)
{
    struct difference *item = &list->items[list->count++];
    va_list arguments;
    va_start(arguments, lack);
    *item = (struct difference){.terms = terms, .outcome = outcome};
    vsnprintf(item->lack, sizeof item->lack, lack, arguments);
    va_end(arguments);
}

static enum terms nearly_if(bool was_asked_for)
{
    return was_asked_for ? TERMS_NEARLY : TERMS_MET;
}

static void compare_stacks(const struct settings *ours, const struct settings *theirs,
                           const struct settings *usual, struct differences *list)
{
    static const char *const frames[] = {"mixed", "all", "script", "native"};
    /* For latency, stacks are only an addition. */
    enum terms serious = ours->time_calls ? TERMS_NEARLY : TERMS_UNMET;
    if (ours->frames != theirs->frames && !(ours->time_calls && theirs->frames != FRAMES_NATIVE))
        add(list, serious, "slow calls come without their stacks", "has --frames %s",
            frames[theirs->frames % (sizeof frames / sizeof *frames)]);
    if (ours->patterns && !theirs->patterns)
        add(list, serious, "matches come without their patterns", "has no --patterns");
    if (ours->lines && !theirs->lines)
        add(list, serious, "each function shows its line of definition", "has no --lines");
    if (ours->max_depth > theirs->max_depth)
        add(list, nearly_if(ours->max_depth != usual->max_depth), "deeper stacks are truncated",
            "has --max-depth %u", theirs->max_depth);
    if (ours->frame_pointer != theirs->frame_pointer)
        add(list, nearly_if(ours->frame_pointer), "native stacks are walked that way", "has %s",
            theirs->frame_pointer ? "--framepointer" : "--libunwind");
    if (ours->jit_exact && !theirs->jit_exact)
        add(list, TERMS_MET, "that option has no effect", "has no --jit-exact");
}

static void compare_memory(const struct settings *ours, const struct settings *theirs,
                           struct differences *list)
{
    if (!theirs->alloc_interval)
        add(list, TERMS_UNMET, NULL, "samples no allocations");
    else if (ours->tracks_live && !theirs->tracks_live)
        add(list, TERMS_UNMET, NULL, "has no --mode live");
    else if (ours->malloc != theirs->malloc)
        add(list, TERMS_UNMET, NULL, "has %s", theirs->malloc ? "--malloc" : "no --malloc");
    else if (ours->alloc_interval != theirs->alloc_interval)
        add(list, TERMS_MET, "that is the mean gap between samples here too",
            "has --alloc-interval %u", theirs->alloc_interval);
}

static void compare(const struct options *options, const struct port_recording *recording,
                    struct differences *list)
{
    const struct settings *ours = &options->settings, *theirs = &recording->settings;
    struct options usual;
    options_default(&usual);
    list->count = 0;
    if (!recording->identity) {
        add(list, TERMS_UNMET, NULL, "has no room for others, under its `ulimit -f`");
        return;
    }
    if (ours->stall_ms)
        add(list, TERMS_UNMET, NULL, "%s",
            theirs->stall_ms ? "keeps its stalls to itself" : "has no --stall");
    if (ours->watches_jit)
        add(list, TERMS_UNMET, NULL, "shares nothing about the JIT");
    if (ours->alloc_interval)
        compare_memory(ours, theirs, list);
    if (options->mode->counts & MODE_COUNTS_CPU && !theirs->frequency)
        add(list, ours->time_calls ? TERMS_NEARLY : TERMS_UNMET,
            "slow calls come without their stacks", "samples no CPU time");
    else if (options->mode->counts & MODE_COUNTS_CPU && ours->frequency > theirs->frequency)
        add(list, nearly_if(ours->frequency != usual.settings.frequency),
            "there are no more samples than that, each with a greater weight", "samples at %u Hz",
            theirs->frequency);
    if (ours->uri && !theirs->uri)
        add(list, TERMS_UNMET, NULL, "has no --by uri");
    else if (!theirs->script_labels && sample_labels_of_scripts_asked_for(options))
        add(list, TERMS_UNMET, NULL, "reads no labels from scripts");
    compare_stacks(ours, theirs, &usual.settings, list);
}

enum terms terms_judge(const struct options *options, const struct port_recording *recording,
                       struct error *lack)
{
    struct differences list;
    enum terms worst = TERMS_MET;
    compare(options, recording, &list);
    for (const struct difference *item = list.items; item < list.items + list.count; item++) {
        if (item->terms > worst) {
            worst = item->terms;
            error_set(lack, "%s", item->lack);
        }
    }
    return worst;
}

void terms_accept(struct session *session, const struct port_recording *recording)
{
    struct differences list;
    compare(&session->options, recording, &list);
    for (const struct difference *item = list.items; item < list.items + list.count; item++)
        session_warn(session, "the recording that is already running %s, so %s", item->lack,
                     item->outcome);
    if (!session->options.alloc_interval)
        return;
    session->options.alloc_interval = recording->settings.alloc_interval;
    for (struct profile **profile = session->profiles; *profile; profile++) {
        struct profile_header *header = profile_header(*profile);
        if (header->mode->unit == UNIT_BYTES)
            columns_of_memory(header->mode, session->options.alloc_interval, &header->columns);
    }
}

/* Each new period counts at a random moment in it, as the library's own do. Keeping every tenth
 * sample could fall into step with the program. */
uint64_t terms_change_rate(struct rate_change *change, uint64_t weight, uint32_t from, uint32_t to)
{
    change->taken += weight * to;
    uint64_t whole = change->taken / from, moment = (hash_word(change->seed, whole) >> 32) % from;
    uint64_t before = change->given;
    change->given = whole + (change->taken % from > moment);
    return change->given - before;
}

void terms_cut(struct sample *sample, uint32_t max_depth)
{
    if (sample->depth <= max_depth)
        return;
    uint32_t leaves = max_depth / 2, roots = max_depth - leaves;
    memmove(sample->frames + leaves, sample->frames + sample->depth - roots,
            roots * sizeof *sample->frames);
    sample->frames[leaves] = frame_marker(MARKER_TRUNCATED);
    sample->depth = (uint16_t)max_depth;
    sample->flags |= SAMPLE_TRUNCATED;
}
