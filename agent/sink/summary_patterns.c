#include "agent/sink/summary_patterns.h"

#include "collapse/model/syntax.h"
#include "preload/walk/pattern.h"

#include <string.h>

#define WORTH_ADVICE 10.0 /* percent of the time */
#define WORTH_TELLING 0.05

static bool has_pattern(const struct profile *profile, struct profile_stack stack)
{
    for (size_t i = stack.depth; i--;) {
        const char *name = profile_frame(profile, stack.frames[i])->name;
        if (syntax_is_pattern(name) || strcmp(name, PATTERN_OTHERS) == 0)
            return true;
    }
    return false;
}

static uint64_t weight_with_patterns(const struct profile *profile)
{
    uint64_t weight = 0;
    for (uint32_t i = 0; i < profile_stack_count(profile); i++)
        if (has_pattern(profile, profile_stack(profile, i)))
            weight += profile_stack(profile, i).weight;
    return weight;
}

static double percent(const struct totals *totals, uint64_t weight)
{
    return 100.0 * (double)weight / (double)(totals->weight + totals->unsampled_shown);
}

void summary_patterns_print(const struct session *session, FILE *out)
{
    const struct settings *settings = &session->options.settings;
    const struct totals *totals = &session->totals, *period = &session->period_totals;
    if (!totals->weight || settings->frames == FRAMES_NATIVE)
        return;
    double share = percent(totals, totals->matching);
    uint64_t named = totals->matching ? weight_with_patterns(session->profiles[0]) : 0;
    /* Beside another recording, the samples have what that one has asked for. */
    if (!settings->patterns && !named) {
        if (share > WORTH_ADVICE)
            fprintf(out, "  Matching patterns takes %.0f%% of the time: --patterns shows which\n",
                    share);
        return;
    }
    fprintf(out, "  Matching patterns takes %.1f%% of the time", share);
    double unknown = named < period->matching
                         ? 100.0 * (double)(period->matching - named) / (double)period->matching
                         : 0;
    if (unknown >= WORTH_TELLING)
        fprintf(out, "; in %.1f%% of that, the pattern is not known", unknown);
    fputc('\n', out);
}
