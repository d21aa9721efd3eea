#include "agent/sink/jit/report.h"

#include "agent/sink/jit/explain.h"
#include "collapse/base/alloc.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_ROWS = 10,
    /* A hot function is interpreted for one such part of the time in Lua code, and in so many
     * samples. docs/jit.md states both. */
    HOT_PARTS = 100,
    HOT_SAMPLES = 3,
};

static int by_interpreted(const void *left_item, const void *right_item)
{
    const struct found_function *left = *(const void *const *)left_item,
                                *right = *(const void *const *)right_item;
    if (left->interpreted != right->interpreted)
        return left->interpreted < right->interpreted ? 1 : -1;
    return strcmp(left->text, right->text);
}

static void print_share(const struct profile *profile, uint64_t weight, FILE *out)
{
    double percent = weight_percent(profile, weight);
    double error = margin_of_share(margin_of(profile), percent);
    fprintf(out, "%5.1f%% ", percent);
    if (error >= 0)
        fprintf(out, "±%-4.1f  ", error);
    else
        fprintf(out, "%7s", "");
}

static void print_functions(const struct findings *findings, const struct session *session,
                            FILE *out)
{
    const struct found_function **hot =
        alloc_zeroed(table_count(findings->functions) + 1, sizeof(void *));
    size_t count = 0, most = session->options.limit ? session->options.limit : DEFAULT_ROWS;
    const struct found_function *function;
    for (uint32_t number = 0; (function = findings_item(findings->functions, number)); number++)
        if (function->interpreted >= HOT_SAMPLES &&
            function->interpreted * HOT_PARTS >= findings->interpreted + findings->compiled)
            hot[count++] = function;
    qsort(hot, count, sizeof(void *), by_interpreted);
    if (count)
        fputs("\n Interpreted   Compiled     Function\n", out);
    else if (findings->compiled + findings->interpreted >= HOT_PARTS)
        fputs("\nNo function spends much time in the interpreter.\n", out);
    else
        fputs("\nToo few samples are in Lua code to find a hot interpreted function: put the "
              "program under load, record for "
              "longer, or raise -F.\n",
              out);
    for (size_t i = 0; i < count && i < most; i++) {
        print_share(session->profiles[0], hot[i]->interpreted, out);
        print_share(session->profiles[0], hot[i]->compiled, out);
        fprintf(out, "%s\n", hot[i]->text);
        explain_function(findings, hot[i], out);
    }
    if (count > most)
        fprintf(out, "... and %zu more; -l %zu shows all\n", count - most, count);
    free(hot);
}

/* The sums of the counts, and the greatest of the rest. */
static struct found_vm merge_vms(const struct findings *findings)
{
    struct found_vm all = {0};
    const struct found_vm *vm;
    for (uint32_t number = 0; (vm = findings_item(findings->vms, number)); number++) {
        all.flushes += MAX(vm->flushes, vm->refusals);
        all.refusals += vm->refusals;
        all.has_flushed_full_table |= vm->has_flushed_full_table && vm->flushes > vm->refusals;
        all.most_traces = MAX(all.most_traces, vm->most_traces);
        all.most_code_bytes = MAX(all.most_code_bytes, vm->most_code_bytes);
        all.last.max_traces = MAX(all.last.max_traces, vm->last.max_traces);
        all.last.max_code_kilobytes = MAX(all.last.max_code_kilobytes, vm->last.max_code_kilobytes);
    }
    return all;
}

static void print_flushes(const struct findings *findings, const struct found_vm *all, FILE *out)
{
    fprintf(out, "All traces were flushed at least %" PRIu64 " time%s.\n", all->flushes,
            all->flushes > 1 ? "s" : "");
    if (all->refusals)
        fprintf(out,
                "  The cache was full: the machine code reached maxmcode %" PRIu64 " time%s. "
                "Raise it with jit.opt.start(\"maxmcode=KB\").\n",
                all->refusals, all->refusals > 1 ? "s" : "");
    if (all->has_flushed_full_table)
        fputs("  The cache is probably full: the table of traces has grown to maxtrace. Raise it "
              "with jit.opt.start(\"maxtrace=N\").\n",
              out);
    if (all->refusals || all->has_flushed_full_table)
        return;
    fputs(findings->is_hooked
              ? "  Neither limit was seen to be reached: look for a call of jit.flush.\n"
              : "  It was not maxtrace: look for a call of jit.flush, or raise maxmcode.\n",
          out);
}

static void print_cache(const struct findings *findings, FILE *out)
{
    struct found_vm all = merge_vms(findings);
    if (!all.last.max_traces)
        return;
    fprintf(out,
            "\nTrace cache: up to %" PRIu32 " traces were seen (maxtrace=%" PRIu32 "), and %" PRIu64
            " KB of machine code (maxmcode=%" PRIu32 ")%s.\n",
            all.most_traces, all.last.max_traces, howmany(all.most_code_bytes, 1024),
            all.last.max_code_kilobytes, table_count(findings->vms) > 1 ? " in one VM" : "");
    if (all.flushes)
        print_flushes(findings, &all, out);
    else
        fputs("No flush was seen.\n", out);
}

static void print_aborts(const struct findings *findings, const struct options *options, FILE *out)
{
    uint64_t aborts = 0;
    const struct found_cause *cause;
    for (uint32_t number = 0; (cause = findings_item(findings->causes, number)); number++)
        aborts += cause->aborts;
    if (findings->is_unreadable)
        fputs("\nThe compiler of this LuaJIT cannot be read, so reasons and flushes are missing. "
              "That takes a build that exports the Lua API.\n",
              out);
    else if (!findings->is_hooked)
        fputs("\nAborts were not watched, which takes luasamp's library in the process, and a "
              "LuaJIT that imports its unwinder.\n",
              out);
    if (findings->is_hooked && !aborts)
        fputs("\nNo trace aborted during the recording.\n", out);
    if (aborts)
        fprintf(out, "\n%" PRIu64 " trace%s aborted during the recording%s\n", aborts,
                aborts > 1 ? "s" : "", options->verbose ? ":" : "; -v lists all.");
    if (options->verbose)
        explain_all_aborts(findings, out);
    if (findings->is_hooked && options->pid)
        fputs("Aborts from before attaching have left no line. To see them, reload or restart the "
              "program under `luasamp jit`.\n",
              out);
}

void jit_report_print(const struct findings *findings, const struct session *session, FILE *out)
{
    heading_describe(session->profiles[0], "", out);
    print_functions(findings, session, out);
    print_cache(findings, out);
    print_aborts(findings, &session->options, out);
    if (findings->is_cut)
        fputs("The program has more functions than can be kept: later findings are missing.\n",
              out);
    if (session->totals.lost)
        fprintf(out, "%" PRIu64 " samples or records were lost.\n", session->totals.lost);
    if (findings->interpreted)
        fputs("Shares are of all CPU time, without callees. ± is the sampling error (95% "
              "confidence).\n",
              out);
}
