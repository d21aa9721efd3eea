/* Perl's patterns at every instruction, and on damaged memory. */
#include "tests/unit/perl/script.h"
#include "tests/unit/rig/patterns.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    DAMAGED_WALKS = 3000
};

static void assert_patterns(const char *source, const char *const *stacks)
{
    rig_patterns_expect(stacks);
    script_run(source, rig_patterns_step);
    if (rig_patterns_fault())
        fail_msg("%s", rig_patterns_fault());
}

static void test_one_op_runs_several_patterns(void **unused)
{
    (void)unused;
    assert_patterns("($a, $b) = (qr/a+/i, qr/b+/); sub apply_to { 'ab' =~ $_[0] }\n"
                    "sub one { apply_to($a) } sub other { apply_to($b) }\n"
                    "sub again { 'c' =~ /c/; last_one() } sub last_one { 'c' =~ // }\n"
                    "sub run { one(); other(); again() } run(); probe(1); run(); probe(0)",
                    (const char *[]){"main::one;main::apply_to;CORE::match;[regex a+];",
                                     "main::other;main::apply_to;CORE::match;[regex b+];",
                                     "main::again;CORE::match;[regex c];", NULL});
}

static void test_a_replacement_runs_the_same_op(void **unused)
{
    (void)unused;
    assert_patterns("($a, $b) = (qr/a/, qr/b/); sub inner { replace('b', $b, sub { 1 }) }\n"
                    "sub replace { my ($text, $it, $with) = @_; $text =~ s/$it/$with->()/ge }\n"
                    "sub run { replace('aa', $a, \\&inner) } run(); probe(1); run(); probe(0)",
                    (const char *[]){"main::run;main::replace;CORE::subst;[regex a];",
                                     "main::run;main::replace;[regex a];",
                                     "main::inner;main::replace;CORE::subst;[regex b];",
                                     "main::inner;main::replace;[regex b];", NULL});
}

/* After that the op has the inner pattern, while the outer one goes on. */
static void test_code_in_a_pattern_runs_the_same_op(void **unused)
{
    (void)unused;
    assert_patterns("($a, $b) = (qr/a(?{ inner() })c+/, qr/b/); sub apply_to { 'accb' =~ $_[0] }\n"
                    "sub inner { apply_to($b) } sub run { apply_to($a) }\n"
                    "run(); probe(1); run(); probe(0)",
                    (const char *[]){"run;main::apply_to;CORE::match;[regex a(?{ inner() })c+];",
                                     "inner;main::apply_to;CORE::match;[regex b];", NULL});
}

static unsigned matching_walks;

static void walk_damaged(const ucontext_t *context)
{
    rig.settings.patterns = true;
    if (matching_walks >= DAMAGED_WALKS ||
        !(rig_sample(context, CPU_ALL_KNOWN)->flags & SAMPLE_MATCHING))
        return;
    for (unsigned i = 0; i < 8; i++, matching_walks++) {
        rig.damage = 8u << i % 4;
        rig_sample(context, CPU_ALL_KNOWN);
        rig_forget_names();
    }
    rig.damage = 0;
}

static void step_damaged(long on)
{
    rig_step(on ? walk_damaged : NULL);
}

static void test_damaged_memory_is_survived(void **unused)
{
    (void)unused;
    script_run("probe(1); 'abc' =~ /b+c/; probe(0)", step_damaged);
    assert_in_range(matching_walks, DAMAGED_WALKS, 2 * DAMAGED_WALKS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_op_runs_several_patterns),
        cmocka_unit_test(test_a_replacement_runs_the_same_op),
        cmocka_unit_test(test_code_in_a_pattern_runs_the_same_op),
        cmocka_unit_test(test_damaged_memory_is_survived),
    };
    return cmocka_run_group_tests(tests, script_start, script_end);
}
