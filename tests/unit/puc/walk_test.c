/* The PUC Lua walker, against the liblua that this is linked with. */
#include "tests/unit/rig/rig.h"

#include "preload/loader/next.h"
#include "preload/walk/hash.h"
#include "preload/walk/names.h"
#include "preload/walk/puc/survey.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <lualib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

extern const struct walker puc_walker;

enum {
    DAMAGED_FILES = 40
};

void *next_address(enum next_function function)
{
    assert_int_equal(function, NEXT_sigaction);
    return sigaction;
}

/* Calls `check` at the bottom of random nests of every kind of call. */
static const char nests[] =
    "local ways = {\n"
    "  function(f) f() end,\n"
    "  function(f) return f() end,\n"
    "  function(f) assert(pcall(f)) end,\n"
    "  function(f) (function(...) f(...) end)(1, 2, 3) end,\n"
    "  function(f) local _ = setmetatable({}, {__index = function() f() end}).x end,\n"
    "  function(f) for _ in function() f() end do end end,\n"
    "  function(f) string.gsub('a', '.', f) end,\n"
    "  function(f) coroutine.wrap(f)() end,\n"
    "  function(f)\n"
    "    local thread = coroutine.wrap(function() coroutine.yield() f() end)\n"
    "    thread() thread()\n"
    "  end,\n"
    "}\n"
    "math.randomseed(1)\n"
    "for _ = 1, 300 do\n"
    "  local f = function() check(debug.traceback()) end\n"
    "  for _ = 1, math.random(4) do\n"
    "    local way, inner = ways[math.random(#ways)], f\n"
    "    f = function() way(inner) end\n"
    "  end\n"
    "  f()\n"
    "end\n";

static unsigned checks;

static void run(lua_CFunction check, const char *source)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "check", check);
    checks = 0;
    if (luaL_loadbuffer(state, source, strlen(source), "=t") || lua_pcall(state, 0, 0, 0))
        fail_msg("%s", lua_tostring(state, -1));
    lua_close(state);
}

/* Leaf first: a line for a Lua function, C for a C function, T for tail calls. */
static void outline_traceback(const char *traceback, char *out)
{
    for (const char *line = traceback; (line = strstr(line, "\n\t"));) {
        line += 2;
        bool is_tail = strncmp(line, "(", 1) == 0;
        if (is_tail && out[-2] == 'T')
            continue;
        out += is_tail          ? sprintf(out, "T ")
               : line[0] == 't' ? sprintf(out, "%ld ", strtol(line + 2, NULL, 10))
                                : sprintf(out, "C ");
    }
}

static void outline_sample(const struct sample *sample, char *out)
{
    bool is_past_check = false;
    for (const struct frame *frame = sample->frames; frame < sample->frames + sample->depth;
         frame++) {
        if (frame->kind == FRAME_MARKER && frame->key == MARKER_COROUTINE)
            break;
        if (frame->kind == FRAME_MARKER && frame->key == MARKER_TAIL_CALL)
            out += sprintf(out, "T ");
        else if (frame->kind == FRAME_NAMED && is_past_check)
            out += frame->position ? sprintf(out, "%u ", frame->position) : sprintf(out, "C ");
        is_past_check |= frame->kind == FRAME_NAMED;
    }
}

static int compare_with_traceback(lua_State *state)
{
    ucontext_t context;
    char expected[RIG_TEXT_SIZE] = "", found[RIG_TEXT_SIZE] = "";
    getcontext(&context);
    outline_traceback(lua_tostring(state, 1), expected);
    /* From outside, a blocked thread shows only two registers. */
    uint32_t known = checks++ % 2 ? CPU_ALL_KNOWN : 1 << CPU_IP | 1 << CPU_SP | 1 << CPU_FP;
    const struct sample *sample = rig_sample(&context, known);
    outline_sample(sample, found);
    assert_string_equal(found, expected);
    assert_int_equal(sample->flags & (SAMPLE_SCRIPT_FAILED | SAMPLE_APPROXIMATE), 0);
    return 0;
}

static void agrees_with_traceback(void **unused)
{
    (void)unused;
    rig_reset();
    run(compare_with_traceback, nests);
    assert_int_equal(checks, 300);
}

static const char stepped[] = "function leaf(x) return x + 1 end\n"
                              "function maker() return function() end end\n"
                              "function tail(x) return leaf(x) end\n"
                              "function fails() error('no') end\n"
                              "function body() leaf(coroutine.yield()) end\n"
                              "function index() leaf(1) end\n"
                              "function replace() end\n"
                              "local proxy = setmetatable({}, {__index = index})\n"
                              "function work()\n"
                              "  leaf(1) maker() tail(1) pairs({}) pcall(fails)\n"
                              "  local _, thread = proxy.x, coroutine.create(body)\n"
                              "  coroutine.resume(thread) coroutine.resume(thread, 1)\n"
                              "  string.gsub('a', '.', replace)\n"
                              "end\n"
                              "collectgarbage('stop')\n"
                              "for _ = 1, 2 do check(true) work() check(false) end\n";

/* Every stack of that program is the start of one of these. */
static const char *const possible[] = {
    "<main>;check;",
    "<main>;work;leaf;",
    "<main>;work;maker;",
    "<main>;work;tail;leaf;",
    "<main>;work;[tail call];leaf;",
    "<main>;work;pairs;",
    "<main>;work;pcall;fails;error;",
    "<main>;work;index;leaf;",
    "<main>;work;coroutine.create;",
    "<main>;work;coroutine.resume;[coroutine];body;coroutine.yield;",
    "<main>;work;coroutine.resume;[coroutine];body;leaf;",
    "<main>;work;string.gsub;replace;",
};

static unsigned failed_steps, impossible_steps;

static void check_step(const ucontext_t *context)
{
    char text[RIG_TEXT_SIZE];
    const struct sample *sample = rig_sample(context, CPU_ALL_KNOWN);
    checks++;
    if (sample->flags & (SAMPLE_NATIVE_FAILED | SAMPLE_SCRIPT_FAILED)) {
        failed_steps++;
        return;
    }
    rig_describe(sample, text);
    for (size_t i = 0; i < sizeof possible / sizeof *possible; i++)
        if (*text && strncmp(text, possible[i], strlen(text)) == 0)
            return;
    impossible_steps++;
    print_error("%s\n", text);
}

static int step_or_stop(lua_State *state)
{
    rig_step(lua_toboolean(state, 1) ? check_step : NULL);
    return 0;
}

static void no_instruction_shows_a_false_stack(void **unused)
{
    (void)unused;
    rig_reset();
    failed_steps = impossible_steps = 0;
    run(step_or_stop, stepped);
    assert_true(checks > 5000);
    if (((const struct puc_facts *)rig.facts.data)->site_count)
        assert_true(rig.joins > checks / 2);
    /* 5.1 has no flag that tells a call under construction, for an instruction or two. */
    assert_in_range(impossible_steps, 0, LUA_VERSION_NUM == 501 ? checks / 2000 : 0);
    assert_in_range(failed_steps, 0, checks / 100);
}

static int only_sample(lua_State *state)
{
    (void)state;
    ucontext_t context;
    getcontext(&context);
    rig_sample(&context, CPU_ALL_KNOWN);
    return 0;
}

static void the_comparison_of_both_walks_can_fail(void **unused)
{
    (void)unused;
    rig_reset();
    rig.is_blind = true;
    run(only_sample, nests);
    assert_int_not_equal(rig.differences, 0);
}

static const char layered[] =
    "local M = {}\n"
    "function M.leaf() check() end\n"
    "function M.down(n) if n > 0 then M.down(n - 1) else M.leaf() end end\n"
    "local function tail() return M.down(1) end\n"
    "local other = (loadstring or load)('local f = ... f()', '=other')\n"
    "function body() other(tail) end\n"
    "function M.run() assert(pcall(function() coroutine.wrap(body)() end)) end\n"
    "M.run()\n";

static int alter_each_word(lua_State *state)
{
    (void)state;
    ucontext_t context;
    getcontext(&context);
    checks = rig_alter_each_word(&context);
    return 0;
}

static void reuse_notices_whatever_changes_a_name(void **unused)
{
    (void)unused;
    rig_reset();
    run(alter_each_word, layered);
    assert_true(checks > 10);
}

/* No variable or field that the search reaches holds these functions, so only a call names them. */
static const char callers[] =
    "local hidden = {function() check('<main>;only;check;') end}\n"
    "local t = setmetatable({}, {__index = function() return hidden[1] end})\n"
    "t.only()\n"
    "hidden[1] = function() check('<main>;<anonymous>;check;') end;\n"
    "(t.first or t.second)()\n"
    "local classes = {{__call = function() check('<main>;<anonymous>;check;') end}}\n"
    "t.Point = setmetatable({}, classes[1])\n"
    "t.Point()\n"
    "first(1) second(2)\n";

static int expect_stack(lua_State *state)
{
    ucontext_t context;
    char found[RIG_TEXT_SIZE];
    getcontext(&context);
    rig_describe(rig_sample(&context, CPU_ALL_KNOWN), found);
    const char *expected = lua_tostring(state, lua_isnumber(state, 1) ? lua_upvalueindex(3) : 1);
    assert_string_equal(found, expected);
    checks++;
    return 0;
}

static void a_name_is_never_that_of_another_function(void **unused)
{
    (void)unused;
    static const char *const closures[][2] = {{"first", "<main>;first;"},
                                              {"second", "<main>;second;"}};
    rig_reset();
    checks = 0;
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "check", expect_stack);
    for (unsigned i = 0; i < 2; i++) { /* which differ only in their third upvalue */
        lua_pushinteger(state, 1);
        lua_pushinteger(state, 2);
        lua_pushstring(state, closures[i][1]);
        lua_pushcclosure(state, expect_stack, 3);
        lua_setglobal(state, closures[i][0]);
    }
    if (luaL_loadbuffer(state, callers, strlen(callers), "=t") || lua_pcall(state, 0, 0, 0))
        fail_msg("%s", lua_tostring(state, -1));
    lua_close(state);
    assert_int_equal(checks, 5);
}

static unsigned marked;

static int sample_damaged(lua_State *state)
{
    (void)state;
    ucontext_t context;
    getcontext(&context);
    for (unsigned i = 0; i < 10; i++) {
        rig.damage = 2u << i;
        rig.reads = 0;
        if (i % 3 == 0)
            rig_forget_names();
        marked += !!(rig_sample(&context, CPU_ALL_KNOWN)->flags & SAMPLE_SCRIPT_FAILED);
        assert_in_range(rig.reads, 1, 10 * WALK_SCRIPT_BUDGET);
    }
    return 0;
}

static void survives_damaged_memory(void **unused)
{
    (void)unused;
    rig_reset();
    marked = 0;
    run(sample_damaged, nests);
    assert_true(marked > 100);
}

/* A profiled process can write the facts that the agent walks it with. */
static int sample_with_damaged_facts(lua_State *state)
{
    static struct facts sound;
    ucontext_t context;
    (void)state;
    getcontext(&context);
    sound = rig.facts;
    for (unsigned i = 0; i < 10; i++) {
        uint64_t random = hash_word(0, checks++) >> 16;
        size_t reach =
            i % 2 ? sizeof(struct puc_layout) : offsetof(struct puc_facts, library_names);
        ((uint8_t *)rig.facts.data)[random % reach] = (uint8_t)(random >> 32);
        rig_forget_names();
        assert_in_range(rig_sample(&context, CPU_ALL_KNOWN)->depth, 1, SAMPLE_MAX_DEPTH);
    }
    rig.facts = sound;
    return 0;
}

static void survives_damaged_facts(void **unused)
{
    (void)unused;
    rig_reset();
    rig.has_false_facts = true;
    run(sample_with_damaged_facts, nests);
}

static int calibrate(void **unused)
{
    (void)unused;
    rig_calibrate(&puc_walker, (uint64_t)lua_newstate);
    return 0;
}

static struct elf_file map_library(void)
{
    Dl_info library;
    assert_true(dladdr((void *)rig.runtime.module.start, &library));
    int fd = open(library.dli_fname, O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    struct elf_file file = {mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0), size};
    close(fd);
    return file;
}

/* The agent surveys whatever file a target has loaded. Its headers are at both ends. */
static void survives_a_damaged_file(void **unused)
{
    (void)unused;
    static struct facts facts;
    const struct elf_file sound = map_library();
    unsigned recognised = 0;
    for (uint64_t round = 0; round < DAMAGED_FILES; round++) {
        size_t size = round % 4 ? sound.size : sound.size * (round + 1) / DAMAGED_FILES;
        uint8_t *bytes = memcpy(malloc(size), sound.bytes, size);
        for (uint64_t i = 0; i < 40; i++) {
            uint64_t random = hash_word(round, i) >> 16, at = (random >> 8) % MODULE_HEAD_SIZE;
            bytes[i % 4 ? size - 1 - 2 * at : at] = (uint8_t)random;
        }
        memset(&facts, 0, sizeof facts);
        recognised += puc_survey(&(struct elf_file){bytes, size}, &facts);
        free(bytes);
    }
    assert_in_range(recognised, 1, DAMAGED_FILES - 1);
}

/* The facts that the same library would get if it exported nothing. */
static int survey(void **unused)
{
    (void)unused;
    const struct puc_facts calibrated = *(const struct puc_facts *)rig.facts.data;
    struct puc_facts *surveyed = (void *)rig.facts.data;
    const struct elf_file file = map_library();
    memset(&rig.facts, 0, sizeof rig.facts);
    assert_true(puc_survey(&file, &rig.facts));
    assert_int_equal(surveyed->execute, calibrated.execute);
    if (calibrated.pc_register)
        assert_int_equal(surveyed->pc_register, calibrated.pc_register);
    /* The library is stripped, which the walker would warn of. */
    for (unsigned i = 0; i < OFFSETS_SIZE; i++)
        if (calibrated.roles.values[i] & PUC_COLLECTS)
            puc_facts_give_role(surveyed, calibrated.roles.keys[i], PUC_COLLECTS);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_traceback),
        cmocka_unit_test(no_instruction_shows_a_false_stack),
        cmocka_unit_test(reuse_notices_whatever_changes_a_name),
        cmocka_unit_test(a_name_is_never_that_of_another_function),
        cmocka_unit_test(survives_damaged_memory),
        cmocka_unit_test(survives_damaged_facts),
    };
    const struct CMUnitTest joins[] = {cmocka_unit_test(the_comparison_of_both_walks_can_fail)};
    const struct CMUnitTest files[] = {cmocka_unit_test(survives_a_damaged_file)};
    int failures = cmocka_run_group_tests_name("calibrated", tests, calibrate, NULL);
    failures += cmocka_run_group_tests_name("joins", joins, NULL, NULL);
    failures += cmocka_run_group_tests_name("surveyed", tests, survey, NULL);
    return failures + cmocka_run_group_tests_name("files", files, NULL, NULL);
}
