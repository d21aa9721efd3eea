#include "agent/sink/summary.h"

#include "agent/sink/sinks.h"
#include "agent/sink/summary_patterns.h"
#include "agent/sink/unsampled.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/activity.h"
#include "collapse/model/awaited.h"
#include "collapse/model/copy.h"
#include "collapse/model/filter.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/idle.h"
#include "collapse/model/syntax.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"
#include "collapse/write/compiled.h"
#include "collapse/write/services.h"
#include "collapse/write/waits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    TOP_ROWS = 10,
    VERBOSE_TOP_ROWS = 25,
    GLIMPSED_ROWS = 5,
    LARGE_HEAP = 16 << 20, /* docs/memory.md states this */
};

#define FULL_RATE 0.9
#define EVEN_WEIGHTS 0.8

static double percent(const struct totals *totals, uint64_t weight)
{
    return 100.0 * (double)weight / (double)totals->weight;
}

void summary_print_health(const struct session *session, const struct totals *totals, FILE *out)
{
    if (session->totals.processes > 1)
        fprintf(out, ", in %u processes", session->totals.processes);
    fprintf(out, "\n  %" PRIu64 " lost; native walk failed in %.1f%%, script walk in %.1f%%",
            session->totals.lost, percent(totals, totals->native_failed),
            percent(totals, totals->script_failed));
    if (totals->truncated)
        fprintf(out, "; %.1f%% truncated", percent(totals, totals->truncated));
    fputc('\n', out);
}

static void print_amount(struct session *session, FILE *out)
{
    const struct options *options = &session->options;
    const struct totals *totals = &session->totals;
    uint32_t asked = options->settings.frequency;
    if (options->mode->unit == UNIT_SAMPLES) {
        uint64_t weight = totals->weight + totals->unsampled_shown;
        double rate = (double)asked * (double)totals->observations / (double)weight;
        fprintf(out, "luasamp: %" PRIu64 " samples, %.2f s of CPU time, at %.0f Hz", weight,
                (double)weight / asked, rate);
        if ((double)totals->observations < FULL_RATE * (double)totals->weight)
            fprintf(out, " (%u asked for; weights make up the difference)", asked);
    } else {
        fprintf(out, "luasamp: %s %s, from %" PRIu64 " samples",
                weight_rounded(session->profiles[0], totals->weight).text, options->mode->amount,
                totals->observations);
    }
    summary_print_health(session, totals, out);
    uint64_t effective = totals_effective_observations(totals);
    if ((options->mode->unit == UNIT_SAMPLES || awaited_applies(session->profiles[0])) &&
        (double)effective < EVEN_WEIGHTS * (double)totals->observations)
        fprintf(out, "  The weights are uneven: these tell as much as %" PRIu64 " equal samples\n",
                effective);
}

static void print_detail(const struct totals *totals, FILE *out)
{
    uint64_t in_vm = totals->weight - totals->activity[PROFILE_OUTSIDE];
    if (in_vm)
        fprintf(out, "  %.2f%% of samples in a VM have whole script and native stacks\n",
                100.0 * (double)totals->whole_in_vm / (double)in_vm);
    fprintf(out, "  %.2f%% have script frames placed approximately\n",
            percent(totals, totals->approximate));
}

/* Or at a pattern beneath it. */
static void end_at_script(struct profile_stack *stack, void *profile)
{
    size_t script = filter_telling_depth(profile, stack);
    while (stack->depth > script &&
           !syntax_is_pattern(profile_frame(profile, stack->frames[stack->depth - 1])->name))
        stack->depth--;
}

/* The first rows, and then patterns until there are as many of those. */
static void print_rows(const struct profile *profile, const struct tally *tally, size_t rows,
                       FILE *out)
{
    for (size_t i = 0, patterns = 0, printed = 0; i < tally->count; i++) {
        const struct tally_row *row = &tally->rows[i];
        bool is_pattern = syntax_is_pattern(row->text) && patterns++ < rows;
        if (!is_pattern && (i >= rows || !row->self))
            continue;
        if (i > printed)
            fprintf(out, "  and of the rest, these patterns:\n");
        fprintf(out, "  %5.1f%%  %5.1f%%  %s\n", weight_percent(profile, row->self),
                weight_percent(profile, row->total), row->text);
        printed = i == printed ? i + 1 : SIZE_MAX;
    }
}

static void print_hottest(const struct profile *whole, size_t rows, FILE *out)
{
    struct profile *cut = weight_unit(whole) != UNIT_SAMPLES
                              ? copy_profile(whole, end_at_script, (void *)whole)
                              : NULL;
    const struct profile *profile = cut ? cut : whole;
    struct tally *tally = tally_new(profile, &(struct tally_options){.charge_unnamed = true});
    if (tally->count)
        fprintf(out, "\n    self   total  function\n");
    print_rows(profile, tally, rows, out);
    tally_free(tally);
    profile_free(cut);
}

void summary_print_functions(const struct session *session, const struct profile *whole, FILE *out)
{
    size_t rows = session->options.verbose ? VERBOSE_TOP_ROWS : TOP_ROWS;
    if (awaited_applies(whole))
        waits_print(whole, rows / 2, "  ", out);
    else
        print_hottest(whole, rows, out);
    fputc('\n', out);
    compiled_print(whole, rows, "  ", out);
    services_print(whole, rows, "  ", out);
    services_print_labels(whole, &session->options.by, rows, "  ", out);
}

static void print_remarks(const struct session *session, FILE *out)
{
    for (uint32_t i = 0; i < table_count(session->remarks); i++)
        fprintf(out, "  %s\n", (const char *)table_key(session->remarks, i, NULL));
}

static void print_without_idle(const struct session *session, const struct profile *profile,
                               FILE *out)
{
    struct profile *kept = filter_without_idle(profile);
    char *remark = filter_idle_remark(profile);
    fprintf(out, "  %s\n", remark);
    summary_print_functions(session, kept, out);
    free(remark);
    profile_free(kept);
}

static void print_with_idle(const struct session *session, const struct profile *profile, FILE *out)
{
    char *advice = idle_advice(profile);
    if (advice)
        fprintf(out, "  %s\n", advice);
    summary_print_functions(session, profile, out);
    free(advice);
}

/* Nobody has asked for these, so only large ones are worth a line. */
static void print_glimpsed_heaps(const struct profile *profile, FILE *out)
{
    struct heap_sizes *sizes = heap_sizes_of(profile);
    size_t shown = 0;
    for (size_t i = 0; i < sizes->count && shown < GLIMPSED_ROWS; i++) {
        if (!sizes->series[i].is_glimpsed || sizes->series[i].peak < LARGE_HEAP)
            continue;
        char *line = heap_sizes_line(&sizes->series[i]);
        fprintf(out, "%s%s\n", shown++ ? "" : HEAP_SIZES_HEADING "\n", line);
        free(line);
    }
    fputs(shown ? "\n" : "", out);
    heap_sizes_free(sizes);
}

static void print_time(struct session *session, FILE *out)
{
    const struct options *options = &session->options;
    const struct totals *totals = &session->totals;
    const char *remark;
    bool is_empty = !totals->weight;
    const struct profile *previous = session->previous[0];
    if (is_empty)
        unsampled_print_why_empty(session, out);
    else
        print_amount(session, out);
    unsampled_print_causes(session, out);
    char *activity = activity_line(totals->activity, totals->unsampled_shown);
    if (activity && options->mode->counts & MODE_COUNTS_CPU)
        fprintf(out, "  %s\n", activity);
    free(activity);
    if (!is_empty && options->verbose)
        print_detail(&session->totals, out);
    if ((remark = totals_coarse_advice(totals)))
        fprintf(out, "  %s\n", remark);
    summary_patterns_print(session, out);
    print_remarks(session, out);
    if (!is_empty && previous)
        fprintf(out, "  In the last whole period:\n");
    if (is_empty)
        return;
    const struct profile *profile = previous ? previous : session->profiles[0];
    (options->filter.hides_idle ? print_without_idle : print_with_idle)(session, profile, out);
    print_glimpsed_heaps(profile, out);
}

static void print_heap_sizes(const struct session *session, FILE *out)
{
    char *text;
    size_t size;
    FILE *table = alloc_stream(&text, &size);
    heap_sizes_print(session->profiles[0], session->options.verbose ? 0 : TOP_ROWS, table);
    fclose(table);
    if (size)
        fprintf(out, "%s\n", text + 1);
    free(text);
}

void summary_print(struct session *session, FILE *out)
{
    bool has_time = session->options.mode->unit != UNIT_BYTES;
    if (has_time)
        print_time(session, out);
    if (session->options.settings.alloc_interval) {
        summary_print_memory(session, out);
        print_heap_sizes(session, out);
    }
    if (!has_time)
        print_remarks(session, out);
    if (session->stalls)
        summary_print_stalls(session, out);
    if (session->path && strcmp(session->path, "-") != 0)
        fprintf(out, "Wrote %s%s\n", session->path,
                session->previous[0] ? ", and a file for each earlier period" : "");
}

static bool take_profile(void *self, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct session *session = ((struct wakeup *)self)->session;
    if (moment == PROFILE_LAST && !session->has_failed)
        summary_print(session, stderr);
    return true;
}

bool summary_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {.take_profile = take_profile};
    if (!session->options.quiet)
        session_add_sink(session, &calls, sizeof(struct wakeup));
    return true;
}
