/* What is foretold of a seccomp filter holds for all arguments that agree with the known bits. */
#include "preload/wire/filter.h"

#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    LENGTH = 12,
    VALUES = 8, /* of an argument or a constant: few enough to try them all */
    CALL = 5,
};

static struct sock_filter code[LENGTH];
static unsigned short seed[3] = {1, 2, 3};

static uint32_t below(size_t bound)
{
    return (uint32_t)((size_t)nrand48(seed) % bound);
}

static struct sock_filter draw_step(unsigned left)
{
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint32_t results[] = {SECCOMP_RET_ALLOW, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO | 1,
                                       SECCOMP_RET_TRAP};
    static const uint32_t fields[] = {offsetof(struct seccomp_data, nr),
                                      offsetof(struct seccomp_data, args[0]),
                                      offsetof(struct seccomp_data, args[0]) + sizeof(uint32_t),
                                      offsetof(struct seccomp_data, args[1])};
    uint32_t kind = left ? below(8) : 0;
    if (kind == 0)
        return (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, results[below(4)]);
    if (kind <= 2)
        return (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, fields[below(4)]);
    if (kind == 3)
        return (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND, below(VALUES));
    return (struct sock_filter){BPF_JMP | tests[below(4)], (uint8_t)below(left),
                                (uint8_t)below(left), below(VALUES)};
}

static enum filter_outcome run(uint32_t first, uint32_t second)
{
    const struct seccomp_data data = {.nr = CALL, .args = {first, second}};
    uint32_t value = 0;
    const struct sock_filter *step = code;
    for (; step->code != (BPF_RET | BPF_K); step++) {
        uint32_t test = BPF_OP(step->code), k = step->k;
        if (BPF_CLASS(step->code) == BPF_LD)
            memcpy(&value, (const char *)&data + k, sizeof value);
        else if (BPF_CLASS(step->code) == BPF_ALU)
            value &= k;
        else
            step += (test == BPF_JEQ   ? value == k
                     : test == BPF_JGT ? value > k
                     : test == BPF_JGE ? value >= k
                                       : (value & k) != 0)
                        ? step->jt
                        : step->jf;
    }
    return step->k == SECCOMP_RET_ALLOW  ? FILTER_PASSES
           : step->k == SECCOMP_RET_TRAP ? FILTER_HARMS
                                         : FILTER_REFUSES;
}

static bool read_step(const struct filter_program *program, size_t at, struct sock_filter *step)
{
    (void)program;
    *step = code[at];
    return true;
}

static void is_exact_or_cautious(void **state)
{
    (void)state;
    const struct filter_program program = {.length = LENGTH, .read = read_step};
    unsigned outcomes[FILTER_HARMS + 1] = {0};
    for (unsigned round = 0; round < 20000; round++) {
        for (unsigned i = 0; i < LENGTH; i++)
            code[i] = draw_step(LENGTH - 1 - i);
        const struct filter_word words[FILTER_ARGUMENTS] = {{below(VALUES), ~below(VALUES)},
                                                            {below(VALUES), UINT32_MAX}};
        enum filter_outcome foretold = filter_outcome(&program, CALL, words);
        outcomes[foretold]++;
        for (uint32_t first = 0; first < VALUES; first++) {
            if ((first ^ words[0].value) & words[0].known)
                continue;
            enum filter_outcome real = run(first, words[1].value);
            if (words[0].known == UINT32_MAX || foretold == FILTER_REFUSES || real == FILTER_HARMS)
                assert_int_equal(foretold, real);
        }
    }
    assert_true(outcomes[FILTER_PASSES] && outcomes[FILTER_REFUSES] && outcomes[FILTER_HARMS]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(is_exact_or_cautious)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
