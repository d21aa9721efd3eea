#include "agent/observe/file_facts.h"

#include "preload/walk/walker.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

extern file_facts_learner *const __start_luasamp_file_facts[] __attribute__((weak));
extern file_facts_learner *const __stop_luasamp_file_facts[] __attribute__((weak));

/* Those that get no frames, each known by a message of its core. */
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

static bool recognise_by_message(const struct elf_file *file, struct facts *facts)
{
    for (size_t i = 0; i < sizeof interpreters / sizeof *interpreters; i++) {
        const struct interpreter *interpreter = &interpreters[i];
        if (!elf_file_find_text(file, interpreter->head, interpreter->tail) ||
            exports(file, interpreter->api))
            continue;
        snprintf(facts->walker, sizeof facts->walker, WALKER_UNKNOWN);
        snprintf(facts->version, sizeof facts->version, "%s", interpreter->name);
        snprintf(facts->problem, sizeof facts->problem, "%s", interpreter->problem);
        return true;
    }
    return false;
}

bool file_facts_learn(struct program *program, struct facts *facts)
{
    struct module_file file = {.owner = &program->identity};
    file.fd = program_open_module(program, facts->module, &file.path);
    if (file.fd < 0)
        return false;
    struct stat status;
    size_t size = fstat(file.fd, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file.fd, 0);
    bool changed = false;
    if (bytes != MAP_FAILED) {
        file.elf = (struct elf_file){bytes, size};
        for (file_facts_learner *const *learner = __start_luasamp_file_facts;
             learner < __stop_luasamp_file_facts && !changed; learner++)
            changed = (*learner)(&file, facts);
        changed = changed || (!facts->walker[0] && recognise_by_message(&file.elf, facts));
        munmap(bytes, size);
    }
    close(file.fd);
    return changed;
}
