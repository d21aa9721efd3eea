/* The Perl walker on damaged memory and damaged facts: it may fail, but it stays within its own
 * buffers and its budget. */
#include "preload/walk/hash.h"
#include "preload/walk/perl/layout.h"
#include "tests/unit/perl/script.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    ROUNDS = 3000, /* at each probe */
    MAX_READS = 8 * WALK_SCRIPT_BUDGET,
};

static const char tour[] =
    "use utf8; use feature qw(defer); no warnings;\n"
    "sub café { probe() } my sub private { café() }\n"
    "sub Tied::TIESCALAR { bless [], 'Tied' } sub Tied::FETCH { eval { private() } }\n"
    "sub Mortal::DESTROY { tie my $tied, 'Tied'; my $copy = $tied }\n"
    "BEGIN { apply(sub { probe() }) }\n"
    "private();\n"
    "@_ = sort { bless [], 'Mortal'; 0 } 1, 2;\n"
    "eval 'BEGIN { probe() } 1' or die;\n"
    "unshift @INC, sub { \\'probe(); 1' }; require Anything;\n"
    "'a' =~ /a(?{ probe() })/; { defer { café() } }\n"
    "sub down { $_[0] ? down($_[0] - 1) : goto &probe } down(20);\n";

static struct {
    unsigned marked, clean;
} walks;

static void walk_once(const ucontext_t *context, unsigned round)
{
    rig.reads = 0;
    rig.settings.frames = round % 2 ? FRAMES_ALL : FRAMES_MIXED;
    rig.settings.max_depth = round % 5 ? SAMPLE_MAX_DEPTH : 4;
    if (round % 8 == 0)
        rig_forget_names();
    if (round % 16 == 0)
        memset(rig.walk.notes, 0, sizeof rig.walk.notes);
    const struct sample *sample =
        rig_sample(context, round % 3 ? CPU_ALL_KNOWN : 1u << CPU_SP | 1u << CPU_IP | 1u << CPU_FP);
    assert_in_range(sample->depth, 1, SAMPLE_MAX_DEPTH);
    assert_in_range(rig.reads, 1, MAX_READS);
    walks.marked += (sample->flags & SAMPLE_SCRIPT_FAILED) != 0;
    walks.clean += !sample->flags;
}

static void damage_memory(long unused)
{
    (void)unused;
    ucontext_t context;
    getcontext(&context);
    for (unsigned round = 0; round < ROUNDS; round++) {
        rig.damage = 4u << round % 7;
        walk_once(&context, round);
    }
    rig.damage = 0;
}

/* The agent walks with facts that the profiled process may have written. */
static void damage_facts(long unused)
{
    (void)unused;
    struct perl_facts *facts = (struct perl_facts *)rig.facts.data, sound = *facts;
    ucontext_t context;
    getcontext(&context);
    rig.damage = UINT32_MAX; /* lets the walker warn */
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i <= round % 4; i++) {
            uint64_t choice = hash_word(0, rig.random++);
            uint32_t values[] = {0, UINT32_MAX, (uint32_t)(choice >> 32), (uint8_t)(choice >> 32)};
            size_t word = (choice >> 8) % (sizeof sound / sizeof *values);
            memcpy((char *)facts + word * sizeof *values, &values[choice % 4], sizeof *values);
        }
        walk_once(&context, round);
        *facts = sound;
    }
    rig.damage = 0;
}

static void fuzz(void (*probe)(long))
{
    memset(&walks, 0, sizeof walks);
    rig.random = 1;
    script_run(tour, probe);
    assert_int_not_equal(walks.marked, 0);
    assert_int_not_equal(walks.clean, 0);
}

static void test_damaged_memory_is_survived(void **unused)
{
    (void)unused;
    fuzz(damage_memory);
}

static void test_damaged_facts_are_survived(void **unused)
{
    (void)unused;
    fuzz(damage_facts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_damaged_memory_is_survived),
        cmocka_unit_test(test_damaged_facts_are_survived),
    };
    return cmocka_run_group_tests(tests, script_start, script_end);
}
