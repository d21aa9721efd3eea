/* The LuaJIT walker against the VM's own debug interface, and on damaged memory. */
#include "tests/unit/luajit/script.h"

#include "preload/walk/names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum {
    FUZZ_ROUNDS = 10000,
    MAX_READS = 2 * 1000 * 1000, /* in one walk of a dozen frames, however damaged */
};

/* Calls `probe` from every kind of frame. */
static const char tour[] =
    "local ffi = require('ffi')\n"
    "local function plain()\n"
    "  probe()\n"
    "end\n"
    "local function many(...) plain(...) end\n"
    "local function tail() return many(1, 2) end\n"
    "local object = setmetatable({}, { __index = function() tail() end,\n"
    "                                  __concat = function() plain() end })\n"
    "local function nested() local _ = object.field _ = object .. 'x' end\n"
    "nested() pcall(nested)\n"
    "xpcall(function() error('x') end, function() plain() end)\n"
    "table.sort({ 2, 1 }, function(a, b) nested() return a < b end)\n"
    "string.gsub('a', '.', function() pcall(string.gsub, 'b', '.', plain) end)\n"
    "ffi.cast('void (*)(void)', plain)()\n"
    "getmetatable(newproxy(true)).__gc = plain collectgarbage()\n"
    "debug.sethook(function() debug.sethook() plain() end, 'l')\n"
    "loadstring('local f = ...' .. ('\\n'):rep(70000) .. 'f() f()', '=long')(plain)\n"
    "coroutine.wrap(function() coroutine.wrap(nested)() nested() end)()\n"
    "for _ = 1, rounds do tail() end\n";

static unsigned probes;
static char seen[RIG_TEXT_SIZE];

static const struct sample *sample_here(const ucontext_t *context)
{
    return rig_sample(context, CPU_ALL_KNOWN);
}

/* `file:line;` for each Lua function of the running coroutine, leaf first. */
static void places_in_sample(const struct sample *sample, char *text)
{
    for (unsigned i = 0; i < sample->depth; i++) {
        const struct frame *frame = &sample->frames[i];
        if (frame->kind == FRAME_MARKER && frame->key == MARKER_COROUTINE)
            break;
        if (frame->kind == FRAME_NAMED && rig_name(frame->key)->file_size)
            text += sprintf(text, "%s:%u;", rig_name(frame->key)->file, frame->position);
    }
}

static void places_in_traceback(const char *traceback, char *text)
{
    for (const char *line = traceback; (line = strstr(line, "\n\t")) && (line += 2);)
        if (line[0] != '[')
            text += sprintf(text, "%.*s;", (int)(strstr(line, ": ") - line), line);
}

static int compare_with_traceback(lua_State *state)
{
    char walked[RIG_TEXT_SIZE] = "", told[RIG_TEXT_SIZE] = "";
    ucontext_t context;
    getcontext(&context);
    const struct sample *sample = sample_here(&context);
    assert_int_equal(sample->flags, 0);
    places_in_sample(sample, walked);
    luaL_traceback(state, state, NULL, 0); /* the body of debug.traceback */
    places_in_traceback(lua_tostring(state, -1), told);
    assert_string_not_equal(told, "");
    assert_string_equal(walked, told);
    probes++;
    return 0;
}

static lua_State *open_with(lua_CFunction probe, int rounds)
{
    lua_State *state = script_open();
    lua_register(state, "probe", probe);
    lua_pushinteger(state, rounds);
    lua_setglobal(state, "rounds");
    probes = 0;
    return state;
}

static void test_files_and_lines_are_those_of_a_traceback(void **unused)
{
    (void)unused;
    lua_State *state = open_with(compare_with_traceback, 500);
    script_run(state, tour);
    assert_in_range(probes, 515, 520);
    lua_close(state);
}

static int note_names(lua_State *state)
{
    (void)state;
    ucontext_t context;
    getcontext(&context);
    rig_describe(sample_here(&context), seen);
    return 0;
}

static void assert_names(const char *source, const char *expected)
{
    lua_State *state = open_with(note_names, 0);
    script_run(state, source);
    assert_string_equal(seen, expected);
    lua_close(state);
}

static void test_names_come_from_modules_and_call_sites(void **unused)
{
    (void)unused;
    assert_names("local function a() probe() end local function b() a() end b()",
                 "<main>;b;a;probe;");
    assert_names("local m = {} package.loaded.shop = m function m.buy() probe() end\n"
                 "local alias = m.buy alias()",
                 "<main>;shop.buy;probe;");
    assert_names("local class = {} function class:greet() probe() end\n"
                 "local object = setmetatable({}, { __index = class }) object:greet()",
                 "<main>;greet;probe;");
    assert_names("pcall(function() probe() end)", "<main>;pcall;<anonymous>;probe;");
}

static void test_a_tail_call_does_not_inherit_a_name(void **unused)
{
    (void)unused;
    assert_names("local function a() probe() end local function b() return a() end b()",
                 "<main>;a;probe;");
    assert_names("local function a() probe() end\n"
                 "local function get() return { b = function() return a() end } end get().b()",
                 "<main>;a;probe;");
}

static bool look_at(uint64_t state)
{
    enum coroutine_state found =
        rig.runtime.walker->coroutines->look(&rig.walk, &rig.runtime, state, true);
    walk_merge(&rig.walk, &rig.buffer.sample);
    return found == COROUTINE_WAITING;
}

static void append_stack(uint64_t state, void *text)
{
    char one[RIG_TEXT_SIZE];
    if (!look_at(state))
        return;
    rig_describe(&rig.buffer.sample, one);
    sprintf((char *)text + strlen(text), "%s\n", one);
}

static const char sleepers[] = "function nap() coroutine.yield() end\n"
                               "function first() nap() end function second() pcall(nap) end\n"
                               "kept = { coroutine.create(first), coroutine.create(second),\n"
                               "         coroutine.create(nap), coroutine.create(os.time) }\n"
                               "for _, i in ipairs({ 1, 2, 4 }) do coroutine.resume(kept[i]) end\n";

static lua_State *kept_thread(lua_State *state, int index)
{
    lua_getglobal(state, "kept");
    lua_rawgeti(state, -1, index);
    return lua_tothread(state, -1);
}

static bool is_main_state(const void *address)
{
    return rig.runtime.walker->coroutines->is_main_state(&rig.walk, &rig.runtime, (uint64_t)address,
                                                         address);
}

static void test_suspended_coroutines_are_listed(void **unused)
{
    (void)unused;
    char text[RIG_TEXT_SIZE] = "";
    lua_State *state = script_open();
    script_run(state, sleepers);
    assert_true(is_main_state(state));
    assert_false(is_main_state(kept_thread(state, 1)));
    rig.runtime.walker->coroutines->each(&rig.walk, &rig.runtime, (uint64_t)state, append_stack,
                                         text);
    assert_string_equal(text, "second;pcall;nap;coroutine.yield;\nfirst;nap;coroutine.yield;\n");
    lua_close(state);
}

static const char *name_call(const void *state, enum call_kind kind, int arguments)
{
    struct frame frame;
    return rig.runtime.walker->coroutines->name_call(&rig.walk, &rig.runtime, (uint64_t)state, kind,
                                                     arguments, &frame)
               ? rig_name(frame.key)->text
               : "(none)";
}

static void test_calls_are_named_on_entry(void **unused)
{
    (void)unused;
    lua_State *state = script_open();
    script_run(state, sleepers);
    assert_string_equal(name_call(kept_thread(state, 2), CALL_RESUME, 0), "second");
    assert_string_equal(name_call(kept_thread(state, 3), CALL_RESUME, 0), "nap");
    lua_getglobal(state, "first");
    lua_pushinteger(state, 1);
    assert_string_equal(name_call(state, CALL_PCALL, 1), "first");
    assert_string_equal(name_call(state, CALL_PCALL, 0), "(none)");
    assert_string_equal(name_call(state, CALL_PCALL, 1000), "(none)");
    assert_string_equal(name_call(&rig, CALL_PCALL, 0), "(none)");
    lua_close(state);
}

static unsigned marked_walks, clean_walks;

static void begin_damage(unsigned round)
{
    rig.damage = 4u << round % 7;
    rig.reads = 0;
    if (round % 8 == 0)
        rig_forget_names();
}

/* Lua also calls this through the FFI, from inside traces. */
void fuzz_here(void);
void fuzz_here(void)
{
    ucontext_t context;
    getcontext(&context);
    for (unsigned round = 0; round < FUZZ_ROUNDS / 10; round++) {
        begin_damage(round);
        const struct sample *sample = rig_sample(
            &context, round % 3 ? CPU_ALL_KNOWN : 1u << CPU_SP | 1u << CPU_IP | 1u << CPU_FP);
        assert_in_range(sample->depth, 1, SAMPLE_MAX_DEPTH);
        assert_in_range(rig.reads, 1, MAX_READS);
        marked_walks += (sample->flags & SAMPLE_SCRIPT_FAILED) != 0;
        clean_walks += !sample->flags;
    }
    rig.damage = 0;
}

static int fuzz_probe(lua_State *state)
{
    (void)state;
    fuzz_here();
    return 0;
}

static void test_damaged_stacks_are_survived(void **unused)
{
    (void)unused;
    lua_State *state = open_with(fuzz_probe, 1);
    rig.random = 1;
    script_run(state, tour);
    script_run(state, "local ffi = require('ffi') ffi.cdef('void fuzz_here(void);')\n"
                      "jit.opt.start('hotloop=2')\n"
                      "local function inner(...) ffi.C.fuzz_here() end\n"
                      "local function outer(i) inner(i) end\n"
                      "for i = 1, 20 do outer(i) end\n");
    assert_int_not_equal(marked_walks, 0);
    assert_int_not_equal(clean_walks, 0);
    lua_close(state);
}

static void ignore_stack(uint64_t state, void *count)
{
    *(unsigned *)count += look_at(state);
}

static void test_damaged_coroutines_are_survived(void **unused)
{
    (void)unused;
    unsigned listed = 0;
    struct frame frame;
    lua_State *state = script_open();
    script_run(state, sleepers);
    uint64_t thread = (uint64_t)kept_thread(state, 2);
    rig.random = 2;
    for (unsigned round = 0; round < FUZZ_ROUNDS; round++) {
        begin_damage(round);
        rig.runtime.walker->coroutines->each(&rig.walk, &rig.runtime, (uint64_t)state, ignore_stack,
                                             &listed);
        rig.runtime.walker->coroutines->name_call(&rig.walk, &rig.runtime, thread, round % 3, 0,
                                                  &frame);
        assert_in_range(rig.reads, 1, MAX_READS);
    }
    assert_in_range(listed, 1, 2 * FUZZ_ROUNDS);
    lua_close(state);
}

/* The agent takes facts from the profiled process. */
static int walk_with_damaged_facts(lua_State *state)
{
    (void)state;
    static struct facts sound;
    ucontext_t context;
    getcontext(&context);
    sample_here(&context);
    sound = rig.facts;
    for (unsigned at = 0; at < offsetof(struct luajit_facts, builtins); at++) {
        for (unsigned bit = 0; bit < 8; bit += 3) {
            ((uint8_t *)rig.facts.data)[at] ^= (uint8_t)(1 << bit);
            rig_forget_names();
            assert_in_range(sample_here(&context)->depth, 1, SAMPLE_MAX_DEPTH);
            rig.facts = sound;
        }
    }
    memset(((struct luajit_facts *)rig.facts.data)->builtins, 'x',
           sizeof((struct luajit_facts *)NULL)->builtins);
    rig_forget_names();
    rig_describe(sample_here(&context), seen);
    rig.facts = sound;
    return 0;
}

static void test_damaged_facts_are_survived(void **unused)
{
    (void)unused;
    lua_State *state = open_with(walk_with_damaged_facts, 0);
    rig.has_false_facts = true;
    script_run(state, "pcall(probe)");
    assert_string_equal(seen, "<main>;xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx;probe;");
    lua_close(state);
}

static int alter_each_word(lua_State *state)
{
    (void)state;
    ucontext_t context;
    getcontext(&context);
    probes = rig_alter_each_word(&context);
    return 0;
}

static void test_reuse_notices_whatever_changes_a_name(void **unused)
{
    (void)unused;
    lua_State *state = open_with(alter_each_word, 0);
    script_run(state, "local M = {}\n"
                      "function M.leaf() probe() end\n"
                      "function M.down(n) if n > 0 then M.down(n - 1) else M.leaf() end end\n"
                      "local other = loadstring('local f = ... f(1)', '=other')\n"
                      "function body() other(M.down) end\n"
                      "function M.run() assert(pcall(string.gsub, 'a', '.', body)) end\n"
                      "M.run()\n");
    assert_true(probes > 10);
    lua_close(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_and_lines_are_those_of_a_traceback),
        cmocka_unit_test(test_names_come_from_modules_and_call_sites),
        cmocka_unit_test(test_a_tail_call_does_not_inherit_a_name),
        cmocka_unit_test(test_reuse_notices_whatever_changes_a_name),
        cmocka_unit_test(test_suspended_coroutines_are_listed),
        cmocka_unit_test(test_calls_are_named_on_entry),
        cmocka_unit_test(test_damaged_stacks_are_survived),
        cmocka_unit_test(test_damaged_coroutines_are_survived),
        cmocka_unit_test(test_damaged_facts_are_survived),
    };
    return cmocka_run_group_tests(tests, script_start, NULL);
}
