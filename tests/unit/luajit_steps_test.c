/* Runs scripts under the CPU's trap flag, and walks the stack at every instruction of LuaJIT: no
 * sample can land anywhere else. Each stack must be the start of one that the script can have. */
#include "tests/unit/luajit/script.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <luajit-2.1/lualib.h>

enum {
    MAX_PATHS = 16,
    MAX_REPORTS = 8,
    FOREIGN_STRIDE = 7, /* outside LuaJIT, only every so many instructions are looked at */
    SYSCALL = 0x050f,
};

struct scenario {
    const char *source;           /* defines `run` */
    const char *paths[MAX_PATHS]; /* below `run` */
};

static struct {
    const struct scenario *scenario;
    unsigned phase, traps, steps, marked, wrong;
    unsigned seen[MAX_PATHS], activities[ACTIVITY_COUNT];
} tally;

static void remove_all(char *text, const char *part)
{
    for (char *at; (at = strstr(text, part));)
        memmove(at, at + strlen(part), strlen(at + strlen(part)) + 1);
}

static bool is_possible(char *text)
{
    static const char root[] = "run;";
    remove_all(text, "[gc];");
    remove_all(text, "[jit compiler];");
    /* There is no script frame before `run` is entered and after it has returned, and only then. */
    bool has_frames = text[0];
    tally.phase += has_frames != tally.phase % 2;
    if (!has_frames || tally.phase != 1 || strncmp(text, root, strlen(root)) != 0)
        return !has_frames;
    const char *rest = text + strlen(root);
    bool found = !rest[0];
    for (unsigned i = 0; i < MAX_PATHS && tally.scenario->paths[i]; i++) {
        found |= strncmp(tally.scenario->paths[i], rest, strlen(rest)) == 0;
        tally.seen[i] += strcmp(tally.scenario->paths[i], rest) == 0;
    }
    return found;
}

static void report_wrong(const char *text)
{
    const struct module *module = rig.walk.native[0].module;
    if (++tally.wrong <= MAX_REPORTS)
        fprintf(stderr, "wrong at %#lx: %s\n", rig.walk.native[0].ip - (module ? module->base : 0),
                text);
}

/* A thread that is blocked in a system call shows only two registers, and is new to the walk. */
static void compare_blocked(const ucontext_t *context, const char *expected)
{
    char text[RIG_TEXT_SIZE];
    memset(rig.walk.notes, 0, sizeof rig.walk.notes);
    rig_describe(rig_sample(context, 1u << CPU_SP | 1u << CPU_IP), text);
    if (rig.buffer.sample.flags & SAMPLE_NATIVE_FAILED) /* some C function needed rbp */
        remove_all(text, "[unwind failed];");
    if (strcmp(text, expected) != 0)
        report_wrong(text);
}

static void on_step(const ucontext_t *context)
{
    uint64_t ip = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
    const struct module *module = module_find(NULL, ip);
    uint16_t code;
    bool blocks = memory_u16(NULL, ip, &code) && code == SYSCALL;
    if (module && module->start != rig.runtime.module.start && !blocks &&
        tally.traps++ % FOREIGN_STRIDE)
        return;

    char text[RIG_TEXT_SIZE];
    const struct sample *sample = rig_sample(context, CPU_ALL_KNOWN);
    uint16_t flags = sample->flags;
    rig_describe(sample, text);
    tally.steps++;
    tally.activities[sample->activity]++;
    if (blocks && !flags)
        compare_blocked(context, text);
    if (flags & (SAMPLE_NATIVE_FAILED | SAMPLE_SCRIPT_FAILED | SAMPLE_TRUNCATED))
        tally.marked++;
    else if (!is_possible(text))
        report_wrong(text);
}

static void call_run(lua_State *state, bool stepping)
{
    lua_getglobal(state, "run");
    if (stepping)
        rig_step(on_step);
    int status = lua_pcall(state, 0, 0, 0);
    if (stepping)
        rig_step(NULL);
    if (status)
        fail_msg("%s", lua_tostring(state, -1));
}

static void step_through(const struct scenario *scenario, const char *preamble, unsigned rounds)
{
    lua_State *state = script_open();
    script_run(state, preamble);
    script_run(state, scenario->source);
    for (unsigned i = 0; i < rounds; i++)
        call_run(state, false);
    memset(&tally, 0, sizeof tally);
    tally.scenario = scenario;
    call_run(state, true);
    lua_close(state);
    assert_int_equal(tally.wrong, 0);
    assert_int_not_equal(tally.phase, 0);
    assert_in_range(tally.marked, 0, tally.steps / 100);
}

static void interpreted(void **state)
{
    const struct scenario *scenario = *state;
    step_through(scenario, "jit.off()", 1);
    for (unsigned i = 0; i < MAX_PATHS && scenario->paths[i]; i++)
        if (!tally.seen[i])
            fail_msg("never seen: %s", scenario->paths[i]);
    assert_int_equal(tally.activities[ACTIVITY_COMPILED], 0);
    /* A narrow build's frames are never reused. */
    assert_int_equal(rig.joins == 0, ((const struct luajit_facts *)rig.facts.data)->is_narrow);
}

static void compiled(void **state)
{
    step_through(*state, "jit.opt.start('hotloop=2', 'hotexit=2')", 300);
    assert_int_not_equal(tally.activities[ACTIVITY_COMPILED], 0);
}

static void compiling(void **state)
{
    step_through(*state, "jit.opt.start('hotloop=1', 'hotexit=1')", 0);
    assert_int_not_equal(tally.activities[ACTIVITY_JIT_COMPILER], 0);
}

static void check_native(const ucontext_t *context)
{
    const struct sample *sample = rig_sample(context, CPU_ALL_KNOWN);
    tally.steps++;
    tally.marked += (sample->flags & (SAMPLE_NATIVE_FAILED | SAMPLE_TRUNCATED)) != 0;
}

/* That library asks the CPU for its features, in the only routine that pushes a register. In a
 * virtual machine the instruction is slow enough to be sampled often. */
static void opening_jit_has_whole_native_stacks(void **unused)
{
    (void)unused;
    rig_reset();
    memset(&tally, 0, sizeof tally);
    lua_State *state = luaL_newstate();
    lua_pushcfunction(state, luaopen_jit);
    rig_step(check_native);
    lua_call(state, 0, 0);
    rig_step(NULL);
    lua_close(state);
    assert_int_not_equal(tally.steps, 0);
    assert_int_equal(tally.marked, 0);
}

/* The functions are globals, so that each has its name whoever calls it. */
static struct scenario calls = {
    .source = "function leaf(x) if x % 3 == 0 then return x, 1 end return x + 1 end\n"
              "function nothing() end\n"
              "function many(...) local a, b = leaf(...) return select('#', ...), a, b end\n"
              "function tail(x) return leaf(x) end\n"
              "function outer(x) nothing() return (many(x, 2, 3)) + tail(x) end\n"
              "function run() for i = 1, 8 do outer(i) end end\n",
    .paths = {"outer;nothing;", "outer;many;leaf;", "outer;many;select;", "outer;tail;",
              "outer;leaf;"},
};

static struct scenario recursion = {
    .source = "function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
              "function run() fib(5) end\n",
    .paths = {"fib;fib;fib;fib;fib;"},
};

static struct scenario hooks = {
    .source = "function hook() end function step(i) return i + 1 end\n"
              "function watched() debug.sethook(hook, 'l') step(1) debug.sethook() end\n"
              "function run() for i = 1, 6 do step(i) end watched() end\n",
    .paths = {"step;", "watched;debug.sethook;", "watched;hook;", "watched;step;hook;"},
};

static struct scenario builtins = {
    .source = "local list = { 3, 1, 2, x = 4 }\n"
              "function sums(i) return math.floor(i / 3) + i % 7 + math.sin(i) + i ^ 1.5 end\n"
              "function texts(i) return #(('ab'):rep(2) .. i) + ('abc'):byte(2) end\n"
              "function loops() for _ in ipairs(list) do end for _ in pairs(list) do end end\n"
              "function run() for i = 1, 5 do sums(i) texts(i) loops() end end\n",
    .paths = {"sums;math.floor;", "sums;math.sin;", "texts;string.rep;", "texts;string.byte;",
              "loops;ipairs;", "loops;pairs;"},
};

static struct scenario metamethods = {
    .source =
        "function get(_, k) return k end function set() end function add() return 1 end\n"
        "function less() return true end function join() return 'x' end\n"
        "function call(_, x) return x end function same() return false end\n"
        "local meta = { __index = get, __newindex = set, __add = add, __lt = less,\n"
        "               __concat = join, __call = call, __eq = same }\n"
        "local a, b = setmetatable({}, meta), setmetatable({}, meta)\n"
        "function use(i) a.x = a[i] + (a + b) return a < b, a == b, 'x' .. a .. 'y', a(i) end\n"
        "function run() for i = 1, 5 do use(i) end end\n",
    .paths = {"use;get;", "use;set;", "use;add;", "use;less;", "use;join;", "use;call;",
              "use;same;"},
};

static struct scenario callbacks = {
    .source = "function before(a, b) return a < b end function swap(s) return s end\n"
              "function safe(i) return i, i end\n"
              "function work(i) table.sort({ 3, 1, 2 }, before) string.gsub('ab', '.', swap) end\n"
              "function guard(i) pcall(safe, i) xpcall(safe, print, i) end\n"
              "function run() work() for i = 1, 6 do guard(i) end end\n",
    .paths = {"work;table.sort;before;", "work;string.gsub;swap;", "guard;pcall;safe;",
              "guard;xpcall;safe;"},
};

static struct scenario coroutines = {
    .source = "function pause(x) coroutine.yield(x, x) end\n"
              "function inner() while true do for _ = 1, 6 do end pause(1) end end\n"
              "local wrapped = coroutine.wrap(inner)\n"
              "function outer() while true do wrapped() pause(2) end end\n"
              "function brief(x) return x end\n"
              "local thread = coroutine.create(outer)\n"
              "function once() coroutine.wrap(brief)(1) end\n"
              "function run() for i = 1, 3 do coroutine.resume(thread, i, i) end once() end\n",
    .paths = {"coroutine.resume;[coroutine];outer;pause;coroutine.yield;",
              "coroutine.resume;[coroutine];outer;coroutine.wrap;[coroutine];inner;pause;"
              "coroutine.yield;",
              "once;coroutine.wrap;[coroutine];brief;"},
};

static struct scenario foreign = {
    .source = "local ffi = require('ffi')\n"
              "ffi.cdef('int getppid(void); void qsort(void *, size_t, size_t, void *);')\n"
              "local getppid, qsort, list = ffi.C.getppid, ffi.C.qsort, ffi.new('int[2]')\n"
              "function order() return 0 end\n"
              "local callback = ffi.cast('int (*)(void *, void *)', order)\n"
              "function ask() return getppid() + 1 end\n"
              "function sort() qsort(list, 2, 4, callback) end jit.off(sort)\n"
              "function run() for _ = 1, 6 do ask() end sort() end\n",
    .paths = {"ask;cdata:__call;", "sort;cdata:__call;order;"},
};

static struct scenario errors = {
    .source = "function fail() error('no', 0) end function handler(e) return e end\n"
              "function try() xpcall(fail, handler) end\n"
              "function run() for _ = 1, 6 do end try() end\n",
    .paths = {"try;xpcall;fail;error;handler;"},
};

static struct scenario garbage = {
    .source = "function finalize() end collectgarbage('setpause', 100)\n"
              "proxy = newproxy(true) getmetatable(proxy).__gc = finalize\n"
              "function make(i) kept = { i, i } end\n"
              "function sweep() newproxy(proxy) collectgarbage() end\n"
              "function run() for i = 1, 20 do make(i) end sweep() end\n",
    .paths = {"make;", "sweep;newproxy;", "sweep;collectgarbage;finalize;"},
};

#define TEST(mode, scenario)                                                                       \
    {                                                                                              \
#scenario " " #mode, mode, NULL, NULL, &(scenario)                                         \
    }
#define TESTS(scenario)                                                                            \
    TEST(interpreted, scenario), TEST(compiled, scenario), TEST(compiling, scenario)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TESTS(calls),
        TESTS(builtins),
        TESTS(metamethods),
        TESTS(callbacks),
        TESTS(coroutines),
        TESTS(foreign),
        TESTS(errors),
        TESTS(garbage),
        TESTS(recursion),
        TESTS(hooks),
        cmocka_unit_test(opening_jit_has_whole_native_stacks),
    };
    return cmocka_run_group_tests(tests, script_start, NULL);
}
