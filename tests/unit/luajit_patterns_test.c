/* The patterns of LuaJIT's string functions at every instruction, and the limit on patterns. */
#include "preload/walk/hash.h"
#include "preload/walk/pattern.h"
#include "tests/unit/luajit/script.h"
#include "tests/unit/rig/patterns.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static int step(lua_State *state)
{
    rig_patterns_step(lua_toboolean(state, 1));
    return 0;
}

/* Results are strings too, and take the places of the arguments. */
static void test_no_other_string_is_taken_for_the_pattern(void **unused)
{
    (void)unused;
    lua_State *state = script_open();
    lua_register(state, "step", step);
    rig_patterns_expect(
        (const char *[]){"string.find;[regex (a)(b)];", "string.match;[regex (.)(.)(.)(.)];",
                         "string.gsub;[regex c];", "string.gmatch;[regex (d)];", NULL});
    script_run(state, "local function run()\n"
                      "  string.find('ab', '(a)(b)') string.match('wxyz', '(.)(.)(.)(.)')\n"
                      "  string.gsub('cc', 'c', function(c) return string.rep(c, '2') end)\n"
                      "  for _ in string.gmatch('dd', '(d)') do end\n"
                      "end\n"
                      "run() step(true) run() step(false)");
    lua_close(state);
    if (rig_patterns_fault())
        fail_msg("%s", rig_patterns_fault());
}

static unsigned admit(unsigned first, unsigned count, unsigned times)
{
    unsigned admitted = 0;
    for (unsigned i = first; i < first + count; i++) {
        for (unsigned time = 1; time < times; time++)
            pattern_admit(hash_word(0, i) | 1);
        admitted += pattern_admit(hash_word(0, i) | 1);
    }
    return admitted;
}

static void test_throwaway_patterns_leave_room_for_a_late_one(void **unused)
{
    (void)unused;
    const unsigned many = 10 * PATTERN_LIMIT;
    pattern_forget_all();
    assert_int_equal(admit(0, many, 1), PATTERN_FIRST_COMERS);
    assert_int_equal(admit(many, 1, 2), 1);
    assert_int_equal(admit(many + 1, many, 2), PATTERN_LIMIT - PATTERN_FIRST_COMERS - 1);
    assert_int_equal(admit(0, PATTERN_FIRST_COMERS, 1), PATTERN_FIRST_COMERS);
    pattern_forget_all();
    assert_int_equal(admit(3 * many, 1, 1), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_other_string_is_taken_for_the_pattern),
        cmocka_unit_test(test_throwaway_patterns_leave_room_for_a_late_one),
    };
    return cmocka_run_group_tests(tests, script_start, NULL);
}
