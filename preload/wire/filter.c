/* Follows every way through the filter that the unknown bits leave open. */
#include "preload/wire/filter.h"

#include "preload/arch/self.h"

#include <linux/seccomp.h>

enum {
    MAX_STEPS = 20000,
    MAX_FORKS = 64,
};

struct path {
    uint64_t at;
    struct filter_word accumulator;
};

struct search {
    uint32_t call;
    const struct filter_word *arguments;
    struct path open[MAX_FORKS];
    unsigned open_count;
    bool may_pass;
};

static struct filter_word exactly(uint32_t value)
{
    return (struct filter_word){value, UINT32_MAX};
}

/* The low half of an argument comes first. */
static struct filter_word load(const struct search *search, uint32_t offset)
{
    uint32_t half = (offset - (uint32_t)offsetof(struct seccomp_data, args)) / sizeof(uint32_t);
    if (offset == offsetof(struct seccomp_data, nr))
        return exactly(search->call);
    if (offset == offsetof(struct seccomp_data, arch))
        return exactly(CPU_AUDIT_ARCH);
    if (half / 2 >= FILTER_ARGUMENTS || !search->arguments[half / 2].known)
        return (struct filter_word){0};
    return half % 2 ? exactly(0) : search->arguments[half / 2];
}

/* Whether the test can come out that way. */
static bool may_be(bool result, const struct sock_filter *step, struct filter_word word)
{
    uint32_t least = word.value & word.known, most = word.value | ~word.known;
    uint32_t favourable = result ? most : least;
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return result ? (step->k & word.known) == least : least != most || least != step->k;
    case BPF_JGT:
        return (favourable > step->k) == result;
    case BPF_JGE:
        return (favourable >= step->k) == result;
    default:
        return ((favourable & step->k) != 0) == result;
    }
}

static bool branch(struct search *search, struct path *path, const struct sock_filter *step)
{
    bool may_fall = may_be(false, step, path->accumulator);
    if (may_fall && may_be(true, step, path->accumulator)) {
        if (search->open_count == MAX_FORKS)
            return false;
        search->open[search->open_count++] = (struct path){path->at + step->jt, path->accumulator};
    }
    path->at += may_fall ? step->jf : step->jt;
    return true;
}

/* An error of 0 feigns success. */
static bool finish(struct search *search, uint32_t result)
{
    uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    bool passes = action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
    search->open_count--;
    search->may_pass |= passes;
    return passes || (action == SECCOMP_RET_ERRNO && result & SECCOMP_RET_DATA);
}

/* Moves the newest path on. False if it may end in anything but a success or an error. */
static bool advance(struct search *search, const struct sock_filter *step)
{
    struct path *path = &search->open[search->open_count - 1];
    path->at++;
    switch (step->code) {
    case BPF_RET | BPF_K:
        return finish(search, step->k);
    case BPF_LD | BPF_W | BPF_ABS:
        path->accumulator = load(search, step->k);
        return true;
    case BPF_ALU | BPF_AND:
        path->accumulator.value &= step->k;
        path->accumulator.known |= ~step->k;
        return true;
    case BPF_JMP | BPF_JA:
        path->at += step->k;
        return true;
    case BPF_JMP | BPF_JEQ:
    case BPF_JMP | BPF_JGT:
    case BPF_JMP | BPF_JGE:
    case BPF_JMP | BPF_JSET:
        return branch(search, path, step);
    default:
        return false;
    }
}

enum filter_outcome filter_outcome(const struct filter_program *program, uint32_t call,
                                   const struct filter_word arguments[FILTER_ARGUMENTS])
{
    struct sock_filter step;
    struct search search = {call, arguments, .open = {{0, exactly(0)}}, .open_count = 1};
    for (unsigned steps = 0; search.open_count; steps++) {
        uint64_t at = search.open[search.open_count - 1].at;
        if (steps == MAX_STEPS || at >= program->length || !program->read(program, at, &step) ||
            !advance(&search, &step))
            return FILTER_HARMS;
    }
    return search.may_pass ? FILTER_PASSES : FILTER_REFUSES;
}
