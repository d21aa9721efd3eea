/* The part of the closing summary that is about memory. */
#include "agent/sink/summary.h"

#include "collapse/model/comments.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/weight.h"

#include <inttypes.h>

enum {
    FEW_SAMPLES = 100
};

static void print_why_empty(const struct session *session, FILE *out)
{
    const struct totals *totals = &session->allocations;
    fputs("luasamp: no samples of memory: ", out);
    if (totals->filtered)
        fputs("none matched -L, -C, --service or --where\n", out);
    else if (session->totals.lost)
        fputs("all were lost on their way\n", out);
    else if (!session->has_seen_vm && !session->options.settings.malloc)
        fputs("no Lua VM was seen to run. --malloc samples native memory, and `luasamp heap PID` "
              "shows what an idle Lua or a Perl holds\n",
              out);
    else
        fprintf(out, "little was allocated, and a sample comes every %s; lower --alloc-interval\n",
                weight_size((double)session->options.alloc_interval).text);
}

static void print_allocated(const struct session *session, FILE *out)
{
    const struct totals *totals = &session->allocations;
    fprintf(out, "luasamp: %s allocated, from %" PRIu64 " samples",
            weight_size((double)totals->weight).text, totals->observations);
    summary_print_health(session, totals, out);
    const char *advice = totals_coarse_advice(totals);
    if (advice)
        fprintf(out, "  %s\n", advice);
}

static void print_profile(const struct session *session, size_t place, FILE *out)
{
    const struct profile *profile = session->profiles[place];
    const struct profile_header *header = profile_header(profile);
    bool is_live = header->mode->counts & MODE_COUNTS_RELEASES;
    if (is_live)
        fprintf(out, "luasamp: %s of it %s\n", weight_rounded(profile, profile_total(profile)).text,
                header->mode->amount);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++) {
        const char *text = profile_comment_text(profile, i);
        if (!comments_hold_data(text) && !totals_is_advice(text))
            fprintf(out, "  %s\n", text);
    }
    if (!is_live && session->previous[place]) {
        profile = session->previous[place];
        fputs("  In the last whole period:\n", out);
    }
    if (profile_total(profile) && profile_header(profile)->observations < FEW_SAMPLES)
        fputs("  That is few samples; a lower --alloc-interval gives surer shares\n", out);
    if (profile_total(profile))
        summary_print_functions(session, profile, out);
}

void summary_print_memory(const struct session *session, FILE *out)
{
    if (!session->allocations.weight) {
        print_why_empty(session, out);
        return;
    }
    print_allocated(session, out);
    for (const struct profile_mode *mode = modes; mode->name; mode++)
        for (size_t i = 0; mode->unit == UNIT_BYTES && session->profiles[i]; i++)
            if (profile_header(session->profiles[i])->mode == mode)
                print_profile(session, i, out);
}
