/* Walks the stack at every instruction of short scripts: no sample can land anywhere else. Each
 * stack must be the start of one that the script can have, and none may fail. */
#include "tests/unit/perl/script.h"

#include "preload/walk/perl/layout.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    MAX_PATHS = 12,
    MAX_REPORTS = 8,
};

struct scenario {
    const char *source;           /* defines `run` */
    const char *paths[MAX_PATHS]; /* below `run` */
};

static struct {
    const struct scenario *scenario;
    unsigned steps, cut, wrong, seen[MAX_PATHS];
} tally;

static bool is_possible(const char *text)
{
    static const char root[] = "<main>;main::run;";
    if (strcmp(text, "<main>;") == 0 || strcmp(text, "<main>;main::probe;") == 0)
        return true;
    if (strncmp(text, root, strlen(root)) != 0)
        return false;
    const char *rest = text + strlen(root);
    bool found = false;
    for (unsigned i = 0; i < MAX_PATHS && tally.scenario->paths[i]; i++) {
        found |= strncmp(tally.scenario->paths[i], rest, strlen(rest)) == 0;
        tally.seen[i] += strcmp(tally.scenario->paths[i], rest) == 0;
    }
    return found;
}

static void on_step(const ucontext_t *context)
{
    char text[RIG_TEXT_SIZE];
    const struct sample *sample = rig_sample(context, CPU_ALL_KNOWN);
    tally.steps++;
    if (sample->flags & SAMPLE_NATIVE_FAILED) { /* as in the last instructions of longjmp */
        tally.cut++;
        return;
    }
    rig_describe(sample, text);
    if (!is_possible(text) && ++tally.wrong <= MAX_REPORTS) {
        const struct native_frame *leaf = &rig.walk.native[0];
        fprintf(stderr, "wrong at %#lx: %s\n", leaf->ip - (leaf->module ? leaf->module->base : 0),
                text);
    }
}

static void set_stepping(long on)
{
    rig_step(on ? on_step : NULL);
}

/* As litter, it makes an op that perl has not yet filled in look like one that gets a frame. */
static uint64_t shown_op_type(void)
{
    const struct perl_facts *facts = (const struct perl_facts *)rig.facts.data;
    uint64_t type = PERL_OP_TYPES - 1;
    while (facts->ops[type] != PERL_OP_SHOWN)
        type--;
    return type;
}

/* The first run leaves every context slot stale, and takes the allocations out of the second. */
static void step_through(void **state)
{
    char *source;
    memset(&tally, 0, sizeof tally);
    const struct scenario *scenario = tally.scenario = *state;
    rig.litter = shown_op_type();
    assert_true(asprintf(&source, "%s\nrun(); probe(1); run(); probe(0)", scenario->source) > 0);
    script_run(source, set_stepping);
    free(source);
    assert_int_equal(tally.wrong, 0);
    assert_true(rig.joins > tally.steps / 4);
    assert_in_range(tally.cut, 0, tally.steps / 100);
    for (unsigned i = 0; i < MAX_PATHS && scenario->paths[i]; i++)
        if (!tally.seen[i])
            fail_msg("never seen: %s", scenario->paths[i]);
}

static struct scenario calls = {
    .source = "sub leaf { 1 } sub other { my @copy = @_ } sub jump { goto &leaf }\n"
              "sub left { leaf(); for (1) { other(1, 2) } return }\n"
              "sub right { { jump() } other() }\n"
              "sub down { $_[0] ? down($_[0] - 1) : 0 }\n"
              "sub run { left(); right(); down(2); for (1, 2) { while (1) { last } } }",
    .paths = {"main::left;main::leaf;", "main::left;main::other;", "main::right;main::jump;",
              "main::right;main::leaf;", "main::right;main::other;",
              "main::down;main::down;main::down;"},
};

static struct scenario evals = {
    .source = "sub leaf { 1 } sub fail { die $error } $error = [];\n"
              "sub calm { eval { leaf() } } sub catcher { eval { for (1) { fail() } } }\n"
              "sub plain { leaf() } sub text { eval 'leaf()' }\n"
              "sub run { calm(); plain(); catcher(); text(); plain() }",
    .paths = {"main::calm;(eval);main::leaf;", "main::catcher;(eval);main::fail;",
              "main::plain;main::leaf;", "main::text;(eval);[compile];",
              "main::text;(eval);main::leaf;"},
};

static struct scenario files = {
    .source = "sub leaf { 1 } @INC = sub { \\'BEGIN { leaf() } leaf()' };\n"
              "sub run { delete $INC{'File.pm'}; require File }",
    .paths = {"main::__ANON__;", "require;[compile];", "require;main::BEGIN;main::leaf;",
              "require;main::leaf;"},
};

static struct scenario magic = {
    .source = "sub leaf { 1 } sub Mortal::DESTROY { leaf() }\n"
              "sub Tied::TIESCALAR { bless [], 'Tied' } sub Tied::FETCH { eval { leaf() } }\n"
              "sub Number::add { leaf() } package Number { use overload '+' => \\&add }\n"
              "tie $tied, 'Tied'; $number = bless [], 'Number';\n"
              "sub fetch { $copy = $tied } sub sum { $copy = $number + 1 }\n"
              "sub drop { $copy = bless [], 'Mortal'; undef $copy; return }\n"
              "sub run { fetch(); sum(); drop() }",
    .paths = {"main::fetch;Tied::FETCH;(eval);main::leaf;", "main::sum;Number::add;main::leaf;",
              "main::drop;Mortal::DESTROY;main::leaf;"},
};

static struct scenario sorting = {
    .source =
        "sub leaf { 1 } sub order { leaf() }\n"
        "sub by_block { @_ = sort { leaf() } 1, 2, 3 } sub by_sub { @_ = sort order 1, 2, 3 }\n"
        "sub run { by_block(); by_sub() }",
    .paths = {"main::by_block;CORE::sort;(sort block);main::leaf;",
              "main::by_sub;CORE::sort;main::order;main::leaf;"},
};

static struct scenario patterns = {
    .source = "sub leaf { 1 } $pattern = qr/a(?{ leaf() })/;\n"
              "sub inline { 'a' =~ /a(?{ leaf() })/ } sub closure { 'a' =~ $pattern }\n"
              "sub replace { ($copy = 'aa') =~ s/a/leaf()/ge }\n"
              "sub run { inline(); closure(); replace() }",
    .paths = {"main::inline;CORE::match;", "main::inline;main::leaf;",
              "main::closure;CORE::regcomp;", "main::closure;CORE::match;",
              "main::closure;main::__ANON__;main::leaf;", "main::replace;CORE::subst;",
              "main::replace;main::leaf;"},
};

static struct scenario xs = {
    .source = "sub leaf { 1 } sub jump { goto &utf8::is_utf8 }\n"
              "sub inner { apply(\\&leaf) } sub ask { main->can('leaf'); utf8::valid('a') }\n"
              "sub run { apply(\\&inner); ask(); jump('a') }",
    .paths = {"main::apply;main::inner;main::apply;main::leaf;", "main::ask;UNIVERSAL::can;",
              "main::ask;utf8::valid;", "main::jump;", "utf8::is_utf8;"},
};

static struct scenario features = {
    .source = "use feature qw(try defer signatures); no warnings;\n"
              "sub leaf ($x = 1) { 1 } sub fail { die $error } $error = [];\n"
              "sub trying { try { fail() } catch ($caught) { leaf() } }\n"
              "sub deferring { defer { leaf() } return }\n"
              "sub run { trying(); deferring() }",
    .paths = {"main::trying;main::fail;", "main::trying;main::leaf;",
              "main::deferring;main::leaf;"},
};

static void alter_each_word(long unused)
{
    (void)unused;
    ucontext_t context;
    getcontext(&context);
    tally.steps = rig_alter_each_word(&context);
}

static void reuse_notices_whatever_changes_a_name(void **unused)
{
    (void)unused;
    script_run("sub Inner::leaf { probe() } sub down { $_[0] ? down($_[0] - 1) : Inner::leaf() }\n"
               "sub Tied::TIESCALAR { bless [], 'Tied' } sub Tied::FETCH { eval { down(1) } }\n"
               "#line 7 a/file/elsewhere.pl\n"
               "sub fetch { tie my $tied, 'Tied'; for (1) { my $copy = $tied } }\n"
               "sub run { apply(\\&fetch) } run()",
               alter_each_word);
    assert_true(tally.steps > 10);
}

#define TEST(scenario) ((struct CMUnitTest){#scenario, step_through, NULL, NULL, &(scenario)})

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reuse_notices_whatever_changes_a_name),
        TEST(calls),
        TEST(evals),
        TEST(files),
        TEST(magic),
        TEST(sorting),
        TEST(patterns),
        TEST(xs),
        TEST(features),
    };
    return cmocka_run_group_tests(tests, script_start, script_end);
}
