#include "agent/sink/unsampled.h"

#include "preload/wire/clock.h"

#include <sys/param.h>

/* A process that has lasted so many seconds with next to no CPU time was waiting. */
#define IDLE_AFTER 0.4
#define IDLE_SHARE 0.05

static uint64_t unsampled_weight(const struct totals *totals)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < UNSAMPLED_CAUSES; i++)
        weight += totals->unsampled[i];
    return weight;
}

static void print_little_time(const struct totals *totals, uint32_t frequency, FILE *out)
{
    double elapsed = (double)(totals->ended_ns - totals->began_ns) / SECOND;
    double used =
        (double)unsampled_weight(totals) / frequency + (double)totals->unbooked_ns / SECOND;
    if (elapsed >= IDLE_AFTER && used < IDLE_SHARE * elapsed)
        fprintf(out,
                "the process was idle, with %.0f ms of CPU time in %.1f s: try --mode offcpu\n",
                1000 * used, elapsed);
    else if (unsampled_weight(totals) < 3)
        fprintf(out, "the process used %.0f ms of CPU time, too little for a sample at %u Hz\n",
                1000 * used, frequency);
    else
        fprintf(out, "%.2f s of CPU time went by unseen\n", used);
}

void unsampled_print_why_empty(struct session *session, FILE *out)
{
    const struct options *options = &session->options;
    const struct totals *totals = &session->totals;
    fputs("luasamp: no samples: ", out);
    if (totals->filtered && options->where.count > (options->service != NULL))
        fputs("none matched --where\n", out);
    else if (totals->filtered)
        fputs("none matched -L, -C or --service\n", out);
    else if (totals->lost && totals->has_library)
        fputs("all were lost on their way\n", out);
    else if (options->mode->when_empty)
        fprintf(out, "%s\n", options->mode->when_empty);
    else if (!options->user && totals->observed)
        fputs("none was in the kernel, and -K keeps no others\n", out);
    else
        print_little_time(totals, options->settings.frequency, out);
}

static void print_cause(struct session *session, uint64_t weight, const char *text, FILE *out)
{
    const struct totals *totals = &session->totals;
    uint64_t all = totals->observed + unsampled_weight(totals);
    if (weight)
        fprintf(out, "  %.1f%% not sampled (%.2f s): %s\n", 100 * (double)weight / (double)all,
                (double)weight / session->options.settings.frequency, text);
}

/* Takes a known cause's part out of the rest. */
static uint64_t take(uint64_t *rest, uint64_t known)
{
    known = known < *rest ? known : *rest;
    *rest -= known;
    return known;
}

/* A child that has ended leaves its missed time in its parent's figure. This is the part of that
 * whose cause the library has measured. A silent stretch may also have counted as the kernel's. */
static uint64_t known_in_children(const struct totals *totals, uint64_t period_ns)
{
    uint64_t known = totals->lost + totals->collided_ns / period_ns +
                     MAX(totals->silent_ns, totals->unplaced_kernel_ns) / period_ns;
    known -= MIN(known, totals->unsampled[UNSAMPLED_THREADS]);
    return MIN(known, totals->unsampled[UNSAMPLED_CHILDREN]);
}

void unsampled_print_causes(struct session *session, FILE *out)
{
    const struct totals *totals = &session->totals;
    uint64_t period_ns = SECOND / session->options.settings.frequency;
    uint64_t explained = known_in_children(totals, period_ns);
    uint64_t threads = totals->unsampled[UNSAMPLED_THREADS] + explained;
    uint64_t in_workers = totals->unsampled[UNSAMPLED_IO_URING];
    print_cause(session, in_workers,
                "in the kernel's threads for io_uring, which run none of the program's code", out);
    if (!totals->has_library) {
        print_cause(session, unsampled_weight(totals) - in_workers,
                    "in threads and processes that ended, or slept, before ptrace could stop them",
                    out);
        return;
    }
    print_cause(session, take(&threads, totals->lost), "its samples were lost on their way", out);
    print_cause(session, take(&threads, totals->silent_ns / period_ns),
                "in long stretches that no signal broke: a hypervisor paused the machine, the "
                "sampling signal was blocked, or no tick met the thread",
                out);
    print_cause(
        session, take(&threads, totals->collided_ns / period_ns),
        "its samples fell due while another signal was being delivered; a lower -F loses fewer",
        out);
    print_cause(session, take(&threads, totals->unplaced_kernel_ns / period_ns),
                "in the kernel, where only a tick can take a sample, and none came; "
                "--engine ptrace needs no tick",
                out);
    print_cause(session, threads,
                "while programs and threads started and ended, ran only between the kernel's "
                "ticks, or had the sampling signal blocked",
                out);
    print_cause(session, totals->unsampled[UNSAMPLED_PROCESS],
                "in a program that did not join the profile, as one that is static, set-user-id, "
                "started with a cleared environment, or under another luasamp; try --engine ptrace",
                out);
    print_cause(session, totals->unsampled[UNSAMPLED_CHILDREN] - explained,
                "in child processes, while they started and ended or without the library", out);
}
