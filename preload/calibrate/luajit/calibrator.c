/* Recognises LuaJIT, with or without exported symbols, and learns its facts. */
#include "preload/calibrate/luajit/code.h"
#include "preload/calibrate/luajit/scratch.h"

#include <string.h>

/* The global state as it has been since 2020, for hosts in which no scratch state can be made. */
enum {
    USUAL_MODE = 184,
    USUAL_OBJECTS = 40,
    USUAL_REGISTRY = 272,
};

static bool detect(const struct candidate *candidate)
{
    struct module_function interpreter;
    return candidate_symbol(candidate, "luaJIT_setmode") ||
           luajit_code_find(candidate->memory, candidate->module, &interpreter);
}

static const char *learn(const struct candidate *candidate, struct facts *facts)
{
    struct luajit_facts *own = (struct luajit_facts *)facts->data;
    struct module_function interpreter;
    if (!luajit_code_find(candidate->memory, candidate->module, &interpreter))
        return "its interpreter has no unwind table; build it without LUAJIT_NO_UNWIND";
    if (!luajit_code_read(candidate->memory, candidate->module, &interpreter, own))
        return "it is version 2.0 or was built without GC64; use LuaJIT 2.1, built without "
               "LUAJIT_DISABLE_GC64";
    enum luajit_scratch_result result = luajit_scratch_run(candidate, facts);
    if (result == LUAJIT_SCRATCH_DIFFERS)
        return "it lays out its stack in an unknown way";
    if (result == LUAJIT_SCRATCH_NO_API && own->mode == USUAL_MODE) {
        own->objects = USUAL_OBJECTS;
        own->registry = USUAL_REGISTRY;
    }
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
