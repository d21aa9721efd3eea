/* Recognises LuaJIT, with or without exported symbols, and learns its facts: first from its code,
 * and then from a state made for the purpose. */
#include "preload/calibrate/calibrator.h"
#include "preload/calibrate/luajit/code.h"
#include "preload/calibrate/luajit/compiler.h"
#include "preload/calibrate/luajit/global.h"
#include "preload/walk/luajit/cframe.h"
#include "preload/walk/luajit/stack.h"

#include <string.h>

enum {
    REGISTRY_INDEX = -10000,
    SCRIPT_RESULTS = 1,
    GC_COLLECT = 2,
    GC_STEP = 5,
    GC_STEP_KILOBYTES = 1 << 20,
    CHECKED_LINE = 3, /* of `script`: where `check` is called, in a function begun a line before */
};

static const char script[] =
    "local check, name, finalize = ...\n"
    "local function caller()\n"
    "  check(jit.version)\n"
    "end\n"
    "jit.off() caller()\n"
    "local function name_all(prefix, library)\n"
    "  for key, value in pairs(library) do\n"
    "    if type(value) == 'function' then name(value, prefix .. key) end\n"
    "  end\n"
    "end\n"
    "local function load(module) local ok, it = pcall(require, module) return ok and it end\n"
    "package.loaders = { package.loaders[1] }\n"
    "local ffi, buffer = load('ffi'), load('string.buffer')\n"
    "name_all('file:', debug.getmetatable(io.stdout))\n"
    "if buffer then name_all('buffer:', debug.getmetatable(buffer.new())) end\n"
    "if ffi then\n"
    "  name_all('cdata:', debug.getmetatable(ffi.new('int')))\n"
    "  name_all('clib:', debug.getmetatable(ffi.C))\n"
    "end\n"
    "name(ipairs({}), 'ipairs') name(('').gmatch('', ''), 'string.gmatch')\n"
    "name(coroutine.wrap(name), 'coroutine.wrap') name(io.stdin:lines(), 'file:lines')\n"
    "for module in pairs(package.preload) do load(module) end\n"
    "for module, library in pairs(package.loaded) do\n"
    "  if type(library) == 'function' then name(library, module)\n"
    "  elseif module ~= '_G' then name_all(module .. '.', library) end\n"
    "end\n"
    "name_all('', _G)\n"
    "return function() getmetatable(newproxy(true)).__gc = finalize end\n";

typedef int c_function(void *state);

static struct {
    void *(*newstate)(void);
    void (*openlibs)(void *state);
    int (*loadstring)(void *state, const char *source);
    int (*pcall)(void *state, int arguments, int results, int handler);
    void (*pushcclosure)(void *state, c_function *function, int upvalues);
    void (*pushvalue)(void *state, int index);
    void *(*newthread)(void *state);
    const void *(*topointer)(void *state, int index);
    const char *(*tolstring)(void *state, int index, size_t *size);
    int (*gc)(void *state, int what, int data);
} api;

/* For the functions that the script calls. */
static struct lesson {
    const struct candidate *candidate;
    struct facts *facts;
    struct luajit_facts *own;
    struct luajit vm;
    const char *text; /* of a string that the state keeps */
    uint32_t *collector_entry;
    bool agrees;
} lesson;

static bool find_api(const struct candidate *candidate)
{
    return (api.newstate = candidate_symbol(candidate, "luaL_newstate")) &&
           (api.openlibs = candidate_symbol(candidate, "luaL_openlibs")) &&
           (api.loadstring = candidate_symbol(candidate, "luaL_loadstring")) &&
           (api.pcall = candidate_symbol(candidate, "lua_pcall")) &&
           (api.pushcclosure = candidate_symbol(candidate, "lua_pushcclosure")) &&
           (api.pushvalue = candidate_symbol(candidate, "lua_pushvalue")) &&
           (api.newthread = candidate_symbol(candidate, "lua_newthread")) &&
           (api.topointer = candidate_symbol(candidate, "lua_topointer")) &&
           (api.tolstring = candidate_symbol(candidate, "lua_tolstring")) &&
           (api.gc = candidate_symbol(candidate, "lua_gc"));
}

static void copy_text(char *out, size_t capacity, const char *text)
{
    size_t size = text ? strnlen(text, capacity) : capacity;
    if (size < capacity)
        memcpy(out, text, size + 1);
}

/* Reads the stack as the walker would, and compares it with what the script is known to do. */
static int check(void *address)
{
    const struct luajit *vm = &lesson.vm;
    struct luajit_state state;
    struct luajit_cursor cursor;
    struct luajit_cframe cframe;
    struct luajit_running running;
    int32_t mode;
    lesson.text = api.tolstring(address, 1, NULL);
    copy_text(lesson.facts->version, sizeof lesson.facts->version, lesson.text);
    if (!luajit_read_state(vm, (uint64_t)address, &state))
        return 0;
    luajit_cursor_open(vm, &cursor, &state);
    lesson.agrees =
        luajit_read_mode(vm, state.global, &mode) && mode == LUAJIT_IN_C &&
        luajit_read_running(vm, state.global, &running) && running.state == (uint64_t)address &&
        luajit_read_cframe(vm, state.cframe, &cframe) && cframe.state == (uint64_t)address &&
        !cframe.previous && cframe.results == SCRIPT_RESULTS + 1 &&
        luajit_cursor_load(vm, &cursor, state.base, 0) &&
        luajit_cursor_next(vm, &cursor) == LUAJIT_MOVED &&
        cursor.function.proto.first_line == CHECKED_LINE - 1 &&
        luajit_line(vm, &cursor.function, cursor.pc) == CHECKED_LINE;
    return 0;
}

/* A later name replaces an earlier one. */
static int name(void *state)
{
    struct luajit_function function;
    if (luajit_read_function(&lesson.vm, (uint64_t)api.topointer(state, 1), &function) &&
        function.closure.builtin > LUAJIT_C_FUNCTION)
        copy_text(lesson.own->builtins[function.closure.builtin], LUAJIT_BUILTIN_NAME_SIZE,
                  api.tolstring(state, 2, NULL));
    return 0;
}

/* The collector's entry is what lua_gc has called. */
static int finalize(void *state)
{
    (void)state;
    const struct walk *walk = calibrate_backtrace(lesson.candidate);
    for (uint32_t i = 2; lesson.collector_entry && i < walk->native_count; i++) {
        uint64_t entry = walk->native[i - 1].function, base = lesson.candidate->module->base;
        if (walk->native[i].function == (uint64_t)api.gc && entry &&
            entry - base != lesson.own->interpreter)
            *lesson.collector_entry = (uint32_t)(entry - base);
    }
    return 0;
}

/* The script's result, which makes garbage, is on top of the stack. */
static void find_collector_entry(void *state, int what, uint32_t *entry)
{
    lesson.collector_entry = NULL;
    api.gc(state, GC_COLLECT, 0);
    api.pushvalue(state, -1);
    if (api.pcall(state, 0, 0, 0) != 0)
        return;
    lesson.collector_entry = entry;
    api.gc(state, what, GC_STEP_KILOBYTES);
}

static void ignore_samples(void)
{
}

/* The field in which LuaJIT's own profiler puts the letter of its mode. */
static uint16_t find_markers(void *state, const uint8_t *global)
{
    void (*start)(void *state, const char *mode, void (*callback)(void), void *data) =
        candidate_symbol(lesson.candidate, "luaJIT_profile_start");
    void (*stop)(void *state) = candidate_symbol(lesson.candidate, "luaJIT_profile_stop");
    if (!start || !stop || !lesson.own->traces)
        return 0;
    uint16_t offset = lesson.own->dispatch;
    start(state, "fi100000", ignore_samples, NULL);
    while (offset > lesson.own->traces && bytes_u32(global, offset) != LUAJIT_MARK_FUNCTIONS)
        offset = (uint16_t)(offset - sizeof(uint32_t));
    stop(state);
    start(state, "li100000", ignore_samples, NULL);
    bool follows = bytes_u32(global, offset) == LUAJIT_MARK_LINES;
    stop(state);
    return follows ? offset : 0;
}

static const void *run(void *state, const char *source)
{
    return api.loadstring(state, source) == 0 && api.pcall(state, 0, 1, 0) == 0
               ? api.topointer(state, -1)
               : NULL;
}

/* Whether the state agrees with what was read from the code. Takes SIGPROF and its timer. */
static bool try_state(void *state, struct luajit_facts *own)
{
    api.openlibs(state);
    if (api.loadstring(state, script) != 0)
        return false;
    api.pushcclosure(state, check, 0);
    api.pushcclosure(state, name, 0);
    api.pushcclosure(state, finalize, 0);
    if (api.pcall(state, 3, SCRIPT_RESULTS, 0) != 0 || !lesson.agrees)
        return false;
    find_collector_entry(state, GC_STEP, &own->collector_step);
    find_collector_entry(state, GC_COLLECT, &own->collector_cycle);

    struct luajit_state main_state;
    struct luajit_landmarks landmarks = {(uint64_t)state,
                                         (uint64_t)api.topointer(state, REGISTRY_INDEX),
                                         (uint64_t)api.newthread(state), lesson.text};
    if (!luajit_read_state(&lesson.vm, (uint64_t)state, &main_state) ||
        !luajit_global_learn(&lesson.vm, &landmarks, own))
        return false;
    const uint8_t *global = (const uint8_t *)main_state.global;
    own->markers = find_markers(state, global);
    if (own->traces)
        luajit_compiler_learn(&lesson.vm, state, global, run, own);
    return true;
}

static bool detect(const struct candidate *candidate)
{
    struct module_function interpreter;
    return candidate_symbol(candidate, "luaJIT_setmode") ||
           luajit_code_find(candidate->memory, candidate->module, &interpreter);
}

static bool is_version_2_0(const struct candidate *candidate)
{
    char name[] = "luaJIT_version_2_0_0";
    for (char *digit = name + strlen(name) - 1; *digit <= '5'; ++*digit)
        if (candidate_symbol(candidate, name))
            return true;
    return false;
}

static const char *learn(const struct candidate *candidate, struct facts *facts)
{
    struct luajit_facts *own = (struct luajit_facts *)facts->data;
    struct module_function interpreter;
    if (is_version_2_0(candidate))
        return "it is version 2.0; use LuaJIT 2.1, which runs the same scripts";
    if (!luajit_code_find(candidate->memory, candidate->module, &interpreter))
        return "its interpreter has no unwind table; build it without LUAJIT_NO_UNWIND";
    if (!luajit_code_read(candidate->memory, candidate->module, &interpreter, own))
        return "it is version 2.0, or a fork with another interpreter; use LuaJIT 2.1 from its "
               "author, from OpenResty or in Tarantool";
    luajit_global_assume(own);
    own->has_fibers = candidate_symbol(candidate, "fiber_yield") != NULL;
    uint64_t closer = (uint64_t)candidate_symbol(candidate, "lua_close");
    facts->closer = closer ? closer - candidate->module->start : 0;
    lesson = (struct lesson){
        .candidate = candidate,
        .facts = facts,
        .own = own,
        .vm = {.memory = candidate->memory, .facts = own, .is_narrow = luajit_is_narrow(own)}};
    void *state = find_api(candidate) ? api.newstate() : NULL;
    if (state && !try_state(state, own))
        return "it lays out its stack in an unknown way; use LuaJIT 2.1 from its author, from "
               "OpenResty or in Tarantool";
    return "";
}

static void calibrate(const struct candidate *candidate, struct facts *facts)
{
    memcpy(facts->version, "LuaJIT", sizeof "LuaJIT");
    const char *problem = learn(candidate, facts);
    memcpy(facts->problem, problem, strlen(problem) + 1);
}

CALIBRATOR(luajit_calibrator, .walker = "luajit", .detect = detect, .calibrate = calibrate,
           .runs_code = true);
