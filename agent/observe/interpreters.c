#include "agent/observe/interpreters.h"

#include "preload/walk/elf_file.h"
#include "preload/walk/walker.h"

#include <stdio.h>
#include <string.h>

static const struct interpreter {
    const char *name;
    const char *head, *tail; /* of the message */
    const char *api;         /* one that exports this is its calibrator's to judge */
    const char *problem;
} interpreters[] = {
    {"LuaJIT", "attempt to yield across C", "-call boundary", "luaJIT_setmode",
     "its interpreter has no unwind table; build it without LUAJIT_NO_UNWIND"},
    {"Perl", "Can't undef ", "active subroutine", "perl_run",
     "it does not export its API; link it with -Wl,-E"},
    {"Luau", "invalid 'for' %s ", "(number expected, got %s)", NULL,
     "luasamp reads PUC Lua 5.1 to 5.5, LuaJIT 2.1 and Perl"},
};

static void cross_off(const struct elf_symbol *symbol, void *context)
{
    const char **wanted = context;
    if (*wanted && strcmp(symbol->name, *wanted) == 0)
        *wanted = NULL;
}

static bool exports(const struct elf_file *file, const char *name)
{
    const char *wanted = name;
    elf_file_each_function(file, SHT_DYNSYM, cross_off, (void *)&wanted);
    return wanted != name;
}

bool interpreters_recognise(const struct inspection *inspection, struct facts *facts)
{
    const struct elf_file file = {inspection->file, inspection->size};
    for (size_t i = 0; i < sizeof interpreters / sizeof *interpreters; i++) {
        const struct interpreter *interpreter = &interpreters[i];
        if (!elf_file_find_text(&file, interpreter->head, interpreter->tail) ||
            exports(&file, interpreter->api))
            continue;
        snprintf(facts->walker, sizeof facts->walker, WALKER_UNKNOWN);
        snprintf(facts->version, sizeof facts->version, "%s", interpreter->name);
        snprintf(facts->problem, sizeof facts->problem, "%s", interpreter->problem);
        return true;
    }
    return false;
}
