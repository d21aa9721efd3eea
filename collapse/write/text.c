#include "collapse/write/text.h"

#include "collapse/model/columns.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/margin.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

#include <stdlib.h>

struct table_view {
    const struct profile *profile;
    const struct text_options *options;
    FILE *out;
};

static void put_share(const struct profile *profile, uint64_t weight, FILE *out)
{
    double error = margin_of_share(margin_of(profile), weight_percent(profile, weight));
    fprintf(out, "%5.1f%% ", weight_percent(profile, weight));
    if (error >= 0)
        fprintf(out, "±%-4.1f", error);
    fprintf(out, "%9s  ", weight_rounded(profile, weight).text);
}

static void put_rows(const struct table_view *view, const struct tally_row *rows, size_t count)
{
    size_t top = view->options->top, shown = top && top < count ? top : count;
    for (const struct tally_row *row = rows; row < rows + shown; row++) {
        put_share(view->profile, row->self, view->out);
        put_share(view->profile, row->total, view->out);
        fprintf(view->out, "%s\n", row->text);
    }
    if (shown < count)
        fprintf(view->out, "... and %zu more; --top 0 shows all\n", count - shown);
}

/* The caller frees the tally. */
static struct tally *put_tally(struct table_view view)
{
    struct tally_options options = {.charge_unnamed = !view.options->unnamed,
                                    .by_total = view.options->by_total,
                                    .by = view.options->by};
    struct tally *tally = tally_new(view.profile, &options);
    put_rows(&view, tally->rows, tally->root_count);
    fputs(tally->root_count && tally->root_count < tally->count ? "\n" : "", view.out);
    put_rows(&view, tally->rows + tally->root_count, tally->count - tally->root_count);
    return tally;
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
    const struct profile_header *header = profile_header(profile);
    fprintf(out, "\nSelf is %s the function itself; total includes what it calls.\n",
            weight_is_time(profile) || weight_unit(profile) == UNIT_SAMPLES ? "spent in"
                                                                            : "due to");
    if (columns_offer_choice(header)) {
        char *types = weight_type_list(profile);
        fprintf(out, "--mode chooses among %s.\n", types);
        free(types);
    }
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
    static const char *const units[] = {[UNIT_SAMPLES] = "Samples",
                                        [UNIT_MICROSECONDS] = "Time",
                                        [UNIT_BYTES] = "Size",
                                        [UNIT_OTHER] = "Count"};
    int width = margin_of(profile).observations > 0 ? 15 : 10;
    const char *unit = units[weight_unit(profile)];
    fprintf(out, "\n  Self%*s   Total%*s  Function\n", width, unit, width, unit);
    tally_free(put_tally((struct table_view){profile, options, out}));
    heap_sizes_print(profile, options->top, out);
    put_notes(profile, options, out);
}
