/* A comparison of two profiles as plain text. */
#include "collapse/write/text.h"

#include "collapse/base/alloc.h"
#include "collapse/model/margin.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RATE_ROWS = 5,
    LIKE_BYTES = 10000 /* a stack's usual count is far less if it is one of samples */
};

static void put_change(const struct diff *diff, uint64_t old_weight, uint64_t new_weight, FILE *out)
{
    struct diff_change change = diff_change(diff, old_weight, new_weight);
    if (diff->in_bytes) {
        double growth = weight_amount(diff->new, new_weight) - weight_amount(diff->old, old_weight);
        char text[sizeof(struct weight_text) + 1];
        snprintf(text, sizeof text, "%s%s",
                 growth > 0   ? "+"
                 : growth < 0 ? "-"
                              : "",
                 weight_size(fabs(growth)).text);
        fprintf(out, "%10s %9s %10s %c ", weight_rounded(diff->old, old_weight).text,
                weight_rounded(diff->new, new_weight).text, text, change.is_chance ? '~' : ' ');
        return;
    }
    fprintf(out, "%7.1f%% %5.1f%% %+6.1f %c ", weight_percent(diff->old, old_weight),
            weight_percent(diff->new, new_weight), change.points, change.is_chance ? '~' : ' ');
}

static void put_changes(const struct diff *diff, const struct tally_row *rows, size_t count,
                        size_t top, FILE *out)
{
    size_t shown = top && top < count ? top : count;
    for (const struct tally_row *row = rows; row < rows + shown; row++) {
        put_change(diff, row->old_self, row->self, out);
        put_change(diff, row->old_total, row->total, out);
        fprintf(out, "%s\n", row->text);
    }
    if (shown < count)
        fprintf(out, "... and %zu more; --top 0 shows all\n", count - shown);
}

/* How surely the row's total grew by more than its own code explains; 0 if it did not. Of a chain
 * of callers that grew alike, the innermost has the least error. */
static double growth_as_caller(const struct diff *diff, const struct tally_row *row)
{
    struct diff_change total = diff_change(diff, row->old_total, row->total);
    if (total.is_chance ||
        total.points <= 2 * fabs(diff_change(diff, row->old_self, row->self).points))
        return 0;
    return total.error > 0 ? total.points / total.error : total.points;
}

static int by_growth(const void *left_row, const void *right_row, void *diff)
{
    double more = growth_as_caller(diff, right_row) - growth_as_caller(diff, left_row);
    return (more > 0) - (more < 0);
}

/* Callers whose total grew come before the changes that may be chance. Where the table is full,
 * they take up to a third of it from smaller changes. */
static void promote_callers(const struct diff *diff, struct tally_row *rows, size_t count,
                            size_t top)
{
    size_t real = 0, callers = 0, shown = top && top < count ? top : count;
    while (real < shown && !diff_change(diff, rows[real].old_self, rows[real].self).is_chance)
        real++;
    struct tally_row *sorted = alloc_zeroed(count, sizeof *sorted);
    size_t others = real;
    for (size_t i = real; i < count; i++)
        if (growth_as_caller(diff, &rows[i]) > 0)
            sorted[callers++] = rows[i];
        else
            rows[others++] = rows[i];
    qsort_r(sorted, callers, sizeof *sorted, by_growth, (void *)diff);
    while (real > shown - shown / 3 && shown - real < callers) {
        const struct tally_row *last = &rows[real - 1], *next = &sorted[shown - real];
        if (fabs(diff_change(diff, last->old_self, last->self).points) >=
            diff_change(diff, next->old_total, next->total).points)
            break;
        real--;
    }
    memmove(rows + real + callers, rows + real, (others - real) * sizeof *rows);
    memcpy(rows + real, sorted, callers * sizeof *rows);
    free(sorted);
}

/* Negative if it may be chance. */
static double rise_of(const struct diff *diff, const struct tally_row *row, bool by_total)
{
    struct diff_rate rate = by_total ? diff_rate(diff, row->old_total, row->total)
                                     : diff_rate(diff, row->old_self, row->self);
    return rate.is_chance || rate.error < 0 ? -1 : rate.new - rate.old;
}

/* A share can fall while the time rises, so the functions that rose most are named too. */
static void put_rates(const struct diff *diff, const struct tally *tally, bool by_total, FILE *out)
{
    char *verdict = diff_rate_verdict(diff);
    if (verdict)
        fprintf(out, "\n%s\n", verdict);
    free(verdict);
    bool *is_shown = alloc_zeroed(tally->count, sizeof *is_shown);
    for (int shown = 0; shown < RATE_ROWS && diff_has_rates(diff); shown++) {
        const struct tally_row *best = NULL;
        for (const struct tally_row *row = tally->rows + tally->root_count;
             row < tally->rows + tally->count; row++)
            if (!is_shown[row - tally->rows] &&
                rise_of(diff, row, by_total) > (best ? rise_of(diff, best, by_total) : 0))
                best = row;
        if (!best)
            break;
        is_shown[best - tally->rows] = true;
        struct diff_rate rate = diff_rate(diff, by_total ? best->old_total : best->old_self,
                                          by_total ? best->total : best->self);
        if (!shown)
            fprintf(out, "What rose most in %s, per second and beyond sampling error:\n",
                    by_total ? "total" : "itself");
        fprintf(out, "%10s to %9s  %s\n", diff_rate_text(diff, rate.old).text,
                diff_rate_text(diff, rate.new).text, best->text);
    }
    free(is_shown);
}

static void put_byte_notes(const struct diff *diff, FILE *out)
{
    double samples = margin_of(diff->new).observations;
    double total = weight_amount(diff->new, profile_total(diff->new));
    if (diff_change(diff, 0, 0).error >= 0)
        fputs("\n~ marks a change within sampling error (three standard errors).\n", out);
    else if (samples > 0)
        fprintf(out,
                "\nEach sample stands for about %s, so a change of a few times that may be "
                "chance.\n",
                weight_size(total / samples).text);
}

static void put_diff_notes(const struct diff *diff, bool has_real_change, FILE *out)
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
    if (!weight_is_stated(diff->new) &&
        weight_amount(diff->new, profile_total(diff->new)) > LIKE_BYTES * (double)diff->count)
        fputs("If these files count bytes, `--mode live` or `--mode alloc` compares those.\n", out);
    heading_caveats(diff->new, diff->old, out);
}

void text_diff(const struct diff *diff, const struct text_options *options, FILE *out)
{
    heading_describe(diff->old, "Old: ", out);
    heading_describe(diff->new, "New: ", out);
    fprintf(out, diff->in_bytes ? "\n%10s%34s\n" : "\n%8s%25s\n", "Self", "Total");
    for (int i = 0; i < 2; i++)
        fprintf(out, diff->in_bytes ? "%10s %9s %10s   " : "%8s %6s %6s   ", "Old", "New",
                "Change");
    fputs("Function\n", out);
    struct tally *tally =
        diff_tally(diff, &(struct tally_options){.charge_unnamed = !options->unnamed,
                                                 .by_total = options->by_total,
                                                 .by = options->by});
    if (!options->by_total)
        promote_callers(diff, tally->rows + tally->root_count, tally->count - tally->root_count,
                        options->top);
    put_changes(diff, tally->rows, tally->root_count, options->top, out);
    fputs(tally->root_count && tally->root_count < tally->count ? "\n" : "", out);
    put_changes(diff, tally->rows + tally->root_count, tally->count - tally->root_count,
                options->top, out);
    bool has_real_change = false;
    for (const struct tally_row *row = tally->rows; row < tally->rows + tally->count; row++)
        has_real_change |= !diff_change(diff, row->old_self, row->self).is_chance ||
                           !diff_change(diff, row->old_total, row->total).is_chance;
    if (diff->in_bytes)
        put_byte_notes(diff, out);
    else
        put_diff_notes(diff, has_real_change, out);
    put_rates(diff, tally, options->by_total, out);
    tally_free(tally);
}
