/* The functions that changed most between two profiles, as a table. */
#include "collapse/write/text.h"

#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

static void put_change(const struct diff *diff, uint64_t old_weight, uint64_t new_weight, FILE *out)
{
    struct diff_change change = diff_change(diff, old_weight, new_weight);
    fprintf(out, "%7.1f%% %5.1f%% %+6.1f %c ", weight_percent(diff->old, old_weight),
            weight_percent(diff->new, new_weight), change.points, change.is_chance ? '~' : ' ');
}

static void put_notes(const struct diff *diff, bool has_real_change, FILE *out)
{
    fputs("\nEach figure is a share of its own profile; changes are in percentage points.\n", out);
    if (profile_header(diff->old)->keeps_step || profile_header(diff->new)->keeps_step)
        fputs("Any of them may come from keeping step with the tick, and not from the program.\n",
              out);
    else if (diff_change(diff, 0, 0).error < 0)
        fputs("The sampling error is unknown: a file does not say how many samples it rests on.\n",
              out);
    else if (has_real_change)
        fputs("~ marks a change within sampling error (three standard errors).\n", out);
    else
        fputs("~ marks a change within sampling error, as all of them are.\n", out);
    heading_caveats(diff->new, diff->old, out);
}

void text_diff(const struct diff *diff, const struct text_options *options, FILE *out)
{
    heading_describe(diff->old, "Old: ", out);
    heading_describe(diff->new, "New: ", out);
    struct tally *tally =
        diff_tally(diff, &(struct tally_options){.charge_unnamed = !options->unnamed,
                                                 .by_total = options->by_total});
    const struct tally_row *rows = tally->rows;
    size_t count = tally->count;
    fprintf(out, "\n%8s%25s\n", "Self", "Total");
    for (int i = 0; i < 2; i++)
        fprintf(out, "%8s %6s %6s   ", "Old", "New", "Change");
    fputs("Function\n", out);
    size_t shown = options->top && options->top < count ? options->top : count;
    for (const struct tally_row *row = rows; row < rows + shown; row++) {
        put_change(diff, row->old_self, row->self, out);
        put_change(diff, row->old_total, row->total, out);
        fprintf(out, "%s\n", row->text);
    }
    if (shown < count)
        fprintf(out, "... and %zu more; --top 0 shows all\n", count - shown);
    bool has_real_change = false;
    for (const struct tally_row *row = rows; row < rows + count; row++)
        has_real_change |= !diff_change(diff, row->old_self, row->self).is_chance ||
                           !diff_change(diff, row->old_total, row->total).is_chance;
    put_notes(diff, has_real_change, out);
    tally_free(tally);
}
