#include "collapse/write/text.h"

#include "collapse/model/margin.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

static void put_share(const struct profile *profile, uint64_t weight, FILE *out)
{
    double error = margin_of_share(margin_of(profile), weight_percent(profile, weight));
    fprintf(out, "%5.1f%% ", weight_percent(profile, weight));
    if (error >= 0)
        fprintf(out, "±%-4.1f", error);
    fprintf(out, "%9s  ", weight_rounded(profile, weight).text);
}

static bool has_unnamed_leaf(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack(profile, i);
        if (tally_is_unnamed(profile_frame(profile, stack.frames[stack.depth - 1])))
            return true;
    }
    return false;
}

static void put_notes(const struct profile *profile, const struct text_options *options, FILE *out)
{
    fputs("\nSelf is spent in the function itself; total includes what it calls.\n", out);
    if (margin_of(profile).observations > 0)
        fputs("± is the sampling error (95% confidence).\n", out);
    heading_caveats(profile, NULL, out);
    if (!options->unnamed && has_unnamed_leaf(profile))
        fputs("Native code without a symbol counts for its caller; `report --unnamed` lists it.\n",
              out);
}

void text_table(const struct profile *profile, const struct text_options *options, FILE *out)
{
    heading_describe(profile, "", out);
    if (!profile_total(profile))
        return;
    struct tally *tally =
        tally_new(profile, &(struct tally_options){.charge_unnamed = !options->unnamed,
                                                   .by_total = options->by_total});
    int width = margin_of(profile).observations > 0 ? 15 : 10;
    const char *unit = weight_is_time(profile) ? "Time" : "Samples";
    fprintf(out, "\n  Self%*s   Total%*s  Function\n", width, unit, width, unit);
    size_t shown = options->top && options->top < tally->count ? options->top : tally->count;
    for (const struct tally_row *row = tally->rows; row < tally->rows + shown; row++) {
        put_share(profile, row->self, out);
        put_share(profile, row->total, out);
        fprintf(out, "%s\n", row->text);
    }
    if (shown < tally->count)
        fprintf(out, "... and %zu more; --top 0 shows all\n", tally->count - shown);
    put_notes(profile, options, out);
    tally_free(tally);
}
