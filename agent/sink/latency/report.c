#include "agent/sink/latency/report.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_ROWS = 20,
};

struct amount {
    char text[32];
};

static struct amount amount_of(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct amount amount;
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        value /= 1000;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(amount.text, sizeof amount.text, "%.*f %s", decimals, value, units[unit]);
    return amount;
}

static int by_longest(const void *left, const void *right)
{
    const struct timings_row *one = *(void *const *)left, *other = *(void *const *)right;
    if (one->durations.max != other->durations.max)
        return one->durations.max > other->durations.max ? -1 : 1;
    return strcmp(one->text, other->text);
}

static void print_split(const struct timings_row *row, FILE *out)
{
    double percent = 100 / fmax(1, (double)row->durations.sum);
    double running = percent * (double)row->running_ns, blocked = percent * (double)row->blocked_ns,
           ready = percent * (double)row->ready_ns;
    fprintf(out, "%6.1f%% %6.1f%% %5.1f%% %8.1f%%", running, blocked, ready,
            fmax(0, 100 - running - blocked - ready));
}

static void print_rows(const struct timings *timings, uint64_t limit, FILE *out)
{
    uint32_t count = 0;
    const struct timings_row **rows = alloc_zeroed(table_count(timings->rows.rows), sizeof(void *));
    for (uint32_t i = 0; i < table_count(timings->rows.rows); i++) {
        rows[count] = table_value(timings->rows.rows, i);
        count += rows[count]->durations.count > 0; /* else its calls only began */
    }
    qsort(rows, count, sizeof(void *), by_longest);
    fprintf(out, "\n%10s %8s %8s %8s %8s  %s\n", "count", "p50", "p99", "max", "total",
            timings->are_pieces ? "running blocked no CPU suspended  handler"
                                : "call    entry function");
    for (uint32_t i = 0; i < count && i < limit; i++) {
        const struct durations *durations = &rows[i]->durations;
        fprintf(out, "%10" PRIu64 " %8s %8s %8s %8s  ", durations->count,
                amount_of(durations_percentile(durations, 50)).text,
                amount_of(durations_percentile(durations, 99)).text, amount_of(durations->max).text,
                amount_of(durations->sum).text);
        if (timings->are_pieces)
            print_split(rows[i], out);
        else
            fprintf(out, "%-6s", rows[i]->call);
        fprintf(out, "  %s\n", rows[i]->text);
    }
    if (count > limit)
        fprintf(out, "%10s and %" PRIu64 " more, none slower; -l N shows N\n", "", count - limit);
    free(rows);
}

/* A thread that is off the CPU has blocked, or has been preempted and waits for its turn. */
static void print_usage(const struct call *call, FILE *out)
{
    const struct call_usage *usage = &call->usage;
    if (!call->has_usage || usage->cpu_ns >= call->duration_ns / 2)
        return;
    fprintf(out, "%10s  ran for %s; ", "", amount_of(usage->cpu_ns).text);
    if (!usage->blocks)
        fputs("never blocked, but waited for a CPU: the machine is busy, or a CPU quota ran out\n",
              out);
    else if (!usage->preemptions)
        fputs("mostly off the CPU, blocked: `luasamp record --mode wall` shows where\n", out);
    else
        fprintf(out,
                "blocked %u time%s, and was preempted %u: `luasamp record --mode wall` shows "
                "where it waits\n",
                usage->blocks, usage->blocks == 1 ? "" : "s", usage->preemptions);
}

static void print_finding(const struct slow_call *slow, FILE *out)
{
    const struct finding *finding = &slow->finding;
    for (uint32_t i = 0; i < finding->depth; i++) {
        fprintf(out, "%10s  %-4s %s", "", i ? "from" : "in", slow->stack[i]);
        if (!i)
            fprintf(out, ", in %" PRIu64 " of %" PRIu64 " CPU samples", finding->leaf_weight,
                    finding->weight);
        fputc('\n', out);
    }
}

static void print_place(const struct slow_call *slow, FILE *out)
{
    fprintf(out, "pid %u", slow->pid);
    if (slow->call.tid != slow->pid)
        fprintf(out, ", thread %u", slow->call.tid);
    if (slow->call.labels.of[WIRE_LABEL_HANDLE])
        fprintf(out, ", handle :%08x", (uint32_t)slow->call.labels.of[WIRE_LABEL_HANDLE]);
}

/* Up to its outcome. */
static void print_heading(const struct slow_call *slow, const char *kind, FILE *out)
{
    const struct call *call = &slow->call;
    uint64_t began_ns =
        clock_read(CLOCK_REALTIME) - clock_now() + call->time_ns - call->duration_ns;
    time_t seconds = (time_t)(began_ns / SECOND);
    struct tm local = {0};
    localtime_r(&seconds, &local);
    fprintf(out, "%10s  %s%s%s\n%10s  began %02d:%02d:%02d.%03u in ",
            amount_of(call->duration_ns).text, kind, *kind ? " " : "", slow->row->text, "",
            local.tm_hour, local.tm_min, local.tm_sec, (unsigned)(began_ns % SECOND / MILLISECOND));
    print_place(slow, out);
}

static void print_call(const struct slow_call *slow, FILE *out)
{
    static const char *const outcomes[] = {
        [CALL_RETURNED] = "returned",      [CALL_YIELDED] = "yielded",
        [CALL_FAILED] = "raised an error", [CALL_JUMPED] = "was left by an error or a yield",
        [CALL_BEGAN] = "had not ended",
    };
    const struct call *call = &slow->call;
    print_heading(slow, slow->row->call, out);
    fprintf(out, "; %s\n", outcomes[call->outcome]);
    if (call->outcome != CALL_BEGAN)
        print_usage(call, out);
    else if (slow->is_asleep)
        fprintf(out, "%10s  blocked when last seen; while it is, `luasamp dump %u` shows where\n",
                "", slow->pid);
    print_finding(slow, out);
}

static void print_piece(const struct slow_call *slow, FILE *out)
{
    static const char *const outcomes[] = {
        [CALL_RETURNED] = "ended",
        [CALL_YIELDED] = "was dropped after its last yield, where its time ends",
        [CALL_FAILED] = "raised an error",
        [CALL_BEGAN] = "had not ended",
    };
    const struct slow_wait *wait = &slow->wait;
    uint64_t held_ns = slow->split.running_ns + slow->split.blocked_ns + slow->split.ready_ns +
                       slow->split.unended_ns;
    uint64_t suspended_ns = slow->split.yields && slow->call.duration_ns > held_ns
                                ? slow->call.duration_ns - held_ns
                                : 0;
    print_heading(slow, "", out);
    fprintf(out, "; %s\n%10s  running %s, blocked %s, suspended %s in %" PRIu64 " yield%s",
            outcomes[slow->call.outcome], "", amount_of(slow->split.running_ns).text,
            amount_of(slow->split.blocked_ns).text, amount_of(suspended_ns).text,
            slow->split.yields, slow->split.yields == 1 ? "" : "s");
    if (slow->split.ready_ns >= slow->call.duration_ns / 100 && slow->split.ready_ns)
        fprintf(out, "; waited for a CPU for %s", amount_of(slow->split.ready_ns).text);
    if (slow->split.unended_ns)
        fprintf(out, "; then held its thread for %s", amount_of(slow->split.unended_ns).text);
    fputc('\n', out);
    if (slow->split.blocked_ns > slow->call.duration_ns / 2)
        fprintf(out, "%10s  `luasamp record --mode wall` shows where it blocks\n", "");
    for (uint32_t i = 0; i < wait->depth; i++) {
        fprintf(out, "%10s  %-4s %s", "", i ? "from" : "at", wait->stack[i]);
        if (!i)
            fprintf(out, ", suspended for %s", amount_of(wait->ns).text);
        fputc('\n', out);
    }
    print_finding(slow, out);
}

static void print_list(const struct timings *timings, const struct slow_list *list, FILE *out)
{
    for (size_t i = 0; i < list->count; i++)
        (timings->are_pieces ? print_piece : print_call)(&list->calls[i], out);
}

static void print_unfinished(const struct timings *timings, FILE *out)
{
    const struct unfinished_report *unfinished = &timings->unfinished;
    if (unfinished->open.count)
        fprintf(out, "\n%s that had not ended, and for how long they were seen:\n",
                timings->are_pieces ? "Pieces" : "Calls");
    print_list(timings, &unfinished->open, out);
    if (unfinished->outside.count)
        fputs("\nScripts that ran outside any timed call, as in lua_call or in a call that began "
              "before attaching:\n",
              out);
    for (size_t i = 0; i < unfinished->outside.count; i++) {
        const struct slow_call *slow = &unfinished->outside.calls[i];
        fprintf(out, "%10s  of CPU time in ", amount_of(slow->call.duration_ns).text);
        print_place(slow, out);
        fputc('\n', out);
        print_finding(slow, out);
    }
}

void latency_print(const struct timings *timings, const struct options *options, uint64_t lost,
                   FILE *out)
{
    fprintf(out, "%" PRIu64 " %s\n", timings->microseconds.count,
            timings->are_pieces ? "pieces of work in coroutines"
                                : "calls of lua_pcall and lua_resume");
    if (timings->unfinished.count)
        fprintf(out, "%" PRIu64 " more had not ended\n", timings->unfinished.count);
    if (lost && timings->are_pieces)
        fprintf(out,
                "%" PRIu64 " resumes were lost, since they came too fast; %" PRIu64
                " more pieces were open meanwhile, and are left out\n",
                lost, timings->broken);
    else if (lost)
        fprintf(out, "%" PRIu64 " more were lost, since they came too fast; short ones go first\n",
                lost);
    if (timings->untimed)
        fprintf(out,
                "%" PRIu64 " more were left unseen, as by a C++ exception; their time is in the "
                "call around them\n",
                timings->untimed);
    /* A server always has some coroutines that go on for good, so those come last. */
    if (!timings->are_pieces || !timings->microseconds.count)
        print_unfinished(timings, out);
    if (!timings->microseconds.count)
        return;
    char *histogram = histogram_text(&timings->microseconds, "microseconds");
    fprintf(out, "\n%s", histogram);
    free(histogram);
    print_rows(timings, options->limit ? options->limit : DEFAULT_ROWS, out);
    fprintf(out, "\nThe slowest %s:\n", timings->are_pieces ? "pieces" : "calls");
    print_list(timings, &timings->slowest, out);
    if (timings->are_pieces)
        print_unfinished(timings, out);
}
