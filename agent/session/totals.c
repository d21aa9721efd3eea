#include "agent/session/totals.h"

#include "preload/wire/schedule.h"

#include <string.h>

enum profile_activity activity_in_profile(unsigned activity)
{
    static const enum profile_activity in_profile[ACTIVITY_COUNT] = {
        [ACTIVITY_OUTSIDE] = PROFILE_OUTSIDE,   [ACTIVITY_INTERPRETED] = PROFILE_INTERPRETED,
        [ACTIVITY_COMPILED] = PROFILE_COMPILED, [ACTIVITY_C] = PROFILE_IN_C,
        [ACTIVITY_GC] = PROFILE_IN_COLLECTOR,   [ACTIVITY_JIT_COMPILER] = PROFILE_IN_COMPILER,
    };
    return activity < ACTIVITY_COUNT ? in_profile[activity] : PROFILE_OUTSIDE;
}

/* A sample that has waited for a long system call to end is as good as all that it stands for. */
void totals_add(struct totals *totals, const struct sample *sample, uint32_t frequency)
{
    uint64_t weight = sample->weight;
    enum profile_activity activity = activity_in_profile(sample->activity);
    uint64_t usual = 1 + 2 * frequency / rate_of_tick();
    bool has_waited = sample->flags & SAMPLE_IN_SYSCALL && weight > usual;
    totals->observations += sample->count;
    totals->of_kind[sample->kind] += weight;
    totals->weight += weight;
    double parts = sample->kind == SAMPLE_SUSPENDED && sample->count ? (double)sample->count : 1;
    totals->squares += (double)weight * (double)(has_waited ? usual : weight) / parts;
    totals->activity[activity] += weight;
    totals->native_failed += sample->flags & SAMPLE_NATIVE_FAILED ? weight : 0;
    totals->script_failed += sample->flags & SAMPLE_SCRIPT_FAILED ? weight : 0;
    totals->approximate += sample->flags & SAMPLE_APPROXIMATE ? weight : 0;
    totals->truncated += sample->flags & SAMPLE_TRUNCATED ? weight : 0;
    totals->coarse += sample->flags & SAMPLE_COARSE ? weight : 0;
    totals->matching += sample->flags & SAMPLE_MATCHING ? weight : 0;
    if (activity != PROFILE_OUTSIDE &&
        !(sample->flags & (SAMPLE_NATIVE_FAILED | SAMPLE_SCRIPT_FAILED)))
        totals->whole_in_vm += weight;
}

/* By Kish's formula. */
uint64_t totals_effective_observations(const struct totals *totals)
{
    double effective = (double)totals->weight * (double)totals->weight / totals->squares + 0.5;
    return effective < (double)totals->observations ? (uint64_t)effective : totals->observations;
}

static const char coarse_advice[] =
    "Compiled code may be charged to the wrong one of the functions or lines that LuaJIT inlined: "
    "start the program with `luasamp record --jit-exact`";

const char *totals_coarse_advice(const struct totals *totals)
{
    return totals->coarse && 100 * totals->coarse >= totals->weight ? coarse_advice : NULL;
}

bool totals_is_advice(const char *text)
{
    return strcmp(text, coarse_advice) == 0;
}
