#include "agent/runtime/go/sites.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SITES = 1 << 18,
    MAX_SEARCHES = 16,
};

/* One executable file, in any number of processes. */
struct go_program {
    uint64_t moduledata; /* from the module's base; 0 until found */
    unsigned searches;
    struct table *sites;
};

static struct go_program *program_of(const struct runtime *runtime)
{
    static struct table *programs;
    if (!programs)
        programs = table_new(sizeof(struct go_program));
    const uint64_t *key = &runtime->module.fingerprint;
    return table_value(programs, table_add(programs, key, sizeof *key, NULL));
}

bool go_sites_are_missing(const struct runtime *runtime)
{
    const struct go_program *program = program_of(runtime);
    return !program->moduledata && program->searches == MAX_SEARCHES;
}

bool go_sites_tables(struct memory *memory, const struct runtime *runtime, struct go_tables *tables)
{
    struct go_program *program = program_of(runtime);
    if (!program->moduledata && program->searches < MAX_SEARCHES) {
        program->searches++;
        uint64_t address = go_tables_locate(memory, &runtime->module);
        program->moduledata = address ? address - runtime->module.base : 0;
    }
    return program->moduledata &&
           go_tables_open(tables, memory, runtime->module.base + program->moduledata,
                          go_release(runtime->facts->version));
}

static enum go_role role_of(const char *name, unsigned flags)
{
    static const struct {
        const char *name;
        enum go_role role;
    } roles[] = {
        {"runtime.goexit", GO_EXIT},
        /* The goroutine that called these may be running elsewhere by now. */
        {"runtime.mcall", GO_ROOT},
        {"runtime.morestack", GO_ROOT},
        {"runtime.gogo", GO_ROOT},
        {"gogo", GO_ROOT},
        {"runtime.asyncPreempt", GO_INJECTED},
        {"runtime.sigpanic", GO_INJECTED},
        {"runtime.sigpanic0", GO_INJECTED},
    };
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        if (strcmp(name, roles[i].name) == 0)
            return roles[i].role;
    return flags & GO_TOP_FRAME ? GO_ROOT : flags & GO_WRITES_SP ? GO_CHANGES_STACK : GO_PLAIN;
}

/* Leaves the site without calls if `pc` is not in Go code. */
static void decode(const struct go_tables *tables, uint64_t base, uint64_t pc, struct go_site *site)
{
    struct go_function function;
    char name[NAME_MAX_SIZE];
    size_t length;
    if (!go_function_at(tables, pc, &function) ||
        !memory_string(tables->memory, tables->names + function.name, name, sizeof name, &length))
        return;
    site->frame_size = go_frame_size(tables, &function, pc);
    if (site->frame_size < 0)
        return;
    site->function = function.code.start - base;
    site->role = role_of(name, function.flags);
    site->is_housekeeping = text_starts_with(name, "runtime.") && strcmp(name, "runtime.main") != 0;

    struct go_call calls[GO_MAX_INLINED];
    site->call_count = go_calls_at(tables, &function, pc, calls, GO_MAX_INLINED);
    site->calls = alloc_zeroed(site->call_count, sizeof *calls);
    for (size_t i = 0; i < site->call_count; i++)
        site->calls[i] = (struct go_call){calls[i].name - base,
                                          calls[i].file ? calls[i].file - base : 0, calls[i].line};
}

static void forget_sites(struct go_program *program)
{
    for (uint32_t i = 0; program->sites && i < table_count(program->sites); i++)
        free(((struct go_site *)table_value(program->sites, i))->calls);
    if (program->sites)
        table_free(program->sites);
    program->sites = table_new(sizeof(struct go_site));
}

const struct go_site *go_site_of(struct memory *memory, const struct runtime *runtime,
                                 const struct native_frame *frame)
{
    const struct module *module = &runtime->module;
    uint64_t pc = native_address(frame), key = pc - module->base;
    if (!module_contains(module, pc))
        return NULL;
    struct go_program *program = program_of(runtime);
    if (!program->sites || table_count(program->sites) >= MAX_SITES)
        forget_sites(program);
    uint32_t number = table_find(program->sites, &key, sizeof key);
    if (number == TABLE_ABSENT) {
        struct go_tables tables;
        struct go_site decoded = {0};
        if (!go_sites_tables(memory, runtime, &tables))
            return NULL;
        decode(&tables, module->base, pc, &decoded);
        /* A process that ended meanwhile says nothing about the code. */
        if (!decoded.call_count && !go_sites_tables(memory, runtime, &tables))
            return NULL;
        number = table_add(program->sites, &key, sizeof key, NULL);
        *(struct go_site *)table_value(program->sites, number) = decoded;
    }
    const struct go_site *site = table_value(program->sites, number);
    return site->call_count ? site : NULL;
}
