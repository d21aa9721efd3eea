#include "preload/host/seccomp_filter.h"

#include "preload/arch/self.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

enum {
    MAX_STEPS = 20000,
    MAX_FORKS = 64,
};

/* One way through the filter. Its accumulator is unknown once it holds an argument. */
struct path {
    uint64_t at;
    uint32_t value;
    bool is_known;
};

struct search {
    uint32_t call;
    struct path open[MAX_FORKS];
    unsigned open_count;
    bool may_pass;
};

static bool is_taken(uint16_t test, uint32_t value, uint32_t constant)
{
    return test == BPF_JEQ   ? value == constant
           : test == BPF_JGT ? value > constant
           : test == BPF_JGE ? value >= constant
                             : value & constant;
}

static bool branch(struct search *search, struct path *path, const struct sock_filter *step)
{
    if (path->is_known) {
        path->at += is_taken(BPF_OP(step->code), path->value, step->k) ? step->jt : step->jf;
        return true;
    }
    if (search->open_count == MAX_FORKS)
        return false;
    search->open[search->open_count++] = (struct path){.at = path->at + step->jt};
    path->at += step->jf;
    return true;
}

static bool finish(struct search *search, uint32_t action)
{
    search->open_count--;
    search->may_pass |= action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || action == SECCOMP_RET_ERRNO;
}

/* Moves the newest path on. False if it may end in anything but a success or an error. */
static bool advance(struct search *search, const struct sock_filter *step)
{
    struct path *path = &search->open[search->open_count - 1];
    path->at++;
    switch (step->code) {
    case BPF_RET | BPF_K:
        return finish(search, step->k & SECCOMP_RET_ACTION_FULL);
    case BPF_LD | BPF_W | BPF_ABS:
        path->value = step->k == offsetof(struct seccomp_data, nr) ? search->call : CPU_AUDIT_ARCH;
        path->is_known = step->k <= offsetof(struct seccomp_data, arch);
        return true;
    case BPF_ALU | BPF_AND:
        path->value &= step->k;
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

uint32_t seccomp_filter_action(struct memory *memory, uint64_t program, uint32_t call)
{
    struct sock_fprog header;
    struct sock_filter step;
    struct search search = {.call = call, .open = {{.is_known = true}}, .open_count = 1};
    if (!memory_read(memory, program, &header, sizeof header))
        return SECCOMP_RET_KILL_THREAD;
    for (unsigned steps = 0; search.open_count; steps++) {
        uint64_t at = search.open[search.open_count - 1].at;
        if (steps == MAX_STEPS || at >= header.len ||
            !memory_read(memory, (uint64_t)(header.filter + at), &step, sizeof step) ||
            !advance(&search, &step))
            return SECCOMP_RET_KILL_THREAD;
    }
    return search.may_pass ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO;
}
