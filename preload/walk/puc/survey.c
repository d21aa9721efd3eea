#include "preload/walk/puc/survey.h"

#include "preload/walk/puc/code.h"

#include <string.h>

enum {
    IDENT_SIZE = 64,
    MIN_EXECUTE_SIZE = 2500, /* its helpers stay under 1,000 bytes */
    MAX_USES = 8,
};

const char *const puc_for_messages[] = {"step is zero", "initial value must be a number"};

/* What calibration finds by itself, by the names that a symbol table gives it. */
static const struct known {
    const char *symbol;
    const char *source; /* of a static function, whose name a host may use too */
    uint8_t role;
    const char *name;
} known[] = {
    {"lua_call", .role = PUC_DISPATCHES},
    {"lua_callk", .role = PUC_DISPATCHES},
    {"lua_pcall", .role = PUC_DISPATCHES},
    {"lua_pcallk", .role = PUC_DISPATCHES},
    {"lua_resume", .role = PUC_DISPATCHES | PUC_RESUMES},
    {"luaD_call", .role = PUC_DISPATCHES},
    {"luaD_callnoyield", .role = PUC_DISPATCHES},
    {"luaD_pcall", .role = PUC_DISPATCHES},
    {"luaD_precall", .role = PUC_DISPATCHES},
    {"luaD_pretailcall", .role = PUC_DISPATCHES},
    {"luaD_rawrunprotected", .role = PUC_DISPATCHES},
    {"luaT_callTM", .role = PUC_DISPATCHES},
    {"luaT_callTMres", .role = PUC_DISPATCHES},
    {"luaT_callbinTM", .role = PUC_DISPATCHES},
    {"luaT_trybinTM", .role = PUC_DISPATCHES},
    {"luaV_execute", .role = PUC_DISPATCHES},
    {"luaV_finishget", .role = PUC_DISPATCHES},
    {"luaV_finishset", .role = PUC_DISPATCHES},
    {"luaV_gettable", .role = PUC_DISPATCHES},
    {"luaV_settable", .role = PUC_DISPATCHES},
    {"f_call", "lapi.", .role = PUC_DISPATCHES},
    {"ccall", "ldo.", .role = PUC_DISPATCHES},
    {"precallC", "ldo.", .role = PUC_DISPATCHES},
    {"resume", "ldo.", .role = PUC_DISPATCHES},
    {"unroll", "ldo.", .role = PUC_DISPATCHES},
    {"callTM", "lvm.", .role = PUC_DISPATCHES},
    {"callTMres", "lvm.", .role = PUC_DISPATCHES},
    {"auxresume", .role = PUC_DISPATCHES},
    {"lua_gc", .role = PUC_COLLECTS},
    {"luaC_step", .role = PUC_COLLECTS},
    {"luaC_forcestep", .role = PUC_COLLECTS},
    {"luaC_fullgc", .role = PUC_COLLECTS},
    /* package.loaded names the rest of the standard library. A pool is known by this one. */
    {"luaB_yield", .name = "coroutine.yield"},
    {"luaB_auxwrap", .name = "coroutine.wrap function"},
    {"ipairsaux", .name = "ipairs iterator"},
    {"gmatch_aux", "lstrlib.", .name = "string.gmatch iterator"},
    {"io_readline", "liolib.", .name = "io.lines iterator"},
    {"f_read", "liolib.", .name = "file:read"},
    {"f_write", "liolib.", .name = "file:write"},
    {"f_lines", "liolib.", .name = "file:lines"},
    {"f_seek", "liolib.", .name = "file:seek"},
    {"f_flush", "liolib.", .name = "file:flush"},
    {"f_close", "liolib.", .name = "file:close"},
};

struct survey {
    const struct elf_file *file;
    struct puc_facts *facts;
    uint64_t start;
    struct module_function execute;
};

static uint32_t offset_of(const struct survey *survey, uint64_t address)
{
    return address - survey->start <= UINT32_MAX ? (uint32_t)(address - survey->start) : 0;
}

/* Link-time optimisation leaves a static function no file of its own. */
static bool may_be_from(const char *source, const char *wanted)
{
    return !wanted || !strchr(source, '.') || strncmp(source, wanted, strlen(wanted)) == 0;
}

static void note_symbol(const struct elf_symbol *symbol, void *context)
{
    struct survey *survey = context;
    uint32_t offset = offset_of(survey, symbol->address);
    if (module_symbol_is(symbol->name, "luaV_execute") &&
        symbol->size > survey->execute.end - survey->execute.start)
        survey->execute =
            (struct module_function){symbol->address, symbol->address + symbol->size, 0};
    for (const struct known *at = known; at < known + sizeof known / sizeof *known; at++) {
        if (!module_symbol_is(symbol->name, at->symbol) || !may_be_from(symbol->source, at->source))
            continue;
        if (at->role)
            puc_facts_give_role(survey->facts, offset, at->role);
        if (at->name)
            puc_facts_give_name(survey->facts, offset, at->name);
    }
}

/* The next function with that use of the addresses of `used`, other than itself. */
static bool next_user(const struct elf_file *file, enum puc_code_use use,
                      const struct module_function *used, struct module_function *user)
{
    uint64_t place = user->end;
    for (unsigned i = 0;
         i < MAX_USES && (place = puc_code_find_use(file, place, use, used->start, used->end)); i++)
        if (place >= used->start && place < used->end)
            place = used->end - 1;
        else if (elf_file_function_at(file, place, user))
            return true;
    return false;
}

static bool is_large(const struct module_function *function)
{
    return function->end - function->start >= MIN_EXECUTE_SIZE;
}

/* The message may be raised in a helper of luaV_execute, or in a part that was split off it. */
static bool find_execute(const struct elf_file *file, uint64_t message,
                         struct module_function *execute)
{
    const struct module_function text = {message, message + 1, 0};
    struct module_function user = {0};
    for (unsigned i = 0; i < MAX_USES && next_user(file, PUC_CODE_LOADS, &text, &user); i++) {
        *execute = user;
        if (is_large(execute))
            return true;
        *execute = (struct module_function){0};
        for (unsigned k = 0; k < MAX_USES && next_user(file, PUC_CODE_ENTERS, &user, execute); k++)
            if (is_large(execute))
                return true;
    }
    return false;
}

/* Lua 5.2 has this message in the function that lua_resume passes to its protected call. */
static void find_resume(const struct survey *survey)
{
    const struct elf_file *file = survey->file;
    uint64_t message = elf_file_find_text(file, "cannot resume non-", "suspended coroutine");
    const struct module_function text = {message, message + 1, 0};
    struct module_function user = {0}, passer = {0};
    if (!message || !next_user(file, PUC_CODE_LOADS, &text, &user))
        return;
    const struct module_function entry = {user.start, user.start + 1, 0};
    if (next_user(file, PUC_CODE_LOADS, &entry, &passer))
        puc_facts_give_role(survey->facts, offset_of(survey, passer.start), PUC_RESUMES);
    for (unsigned i = 0; i < MAX_USES; i++) {
        puc_facts_give_role(survey->facts, offset_of(survey, user.start), PUC_RESUMES);
        if (!next_user(file, PUC_CODE_LOADS, &text, &user))
            break;
    }
}

static void find_code(struct survey *survey, uint64_t message)
{
    struct puc_facts *facts = survey->facts;
    struct module_function *execute = &survey->execute;
    find_resume(survey);
    elf_file_each_function(survey->file, SHT_SYMTAB, note_symbol, survey);
    if (is_large(execute) || (message && find_execute(survey->file, message, execute))) {
        facts->execute = offset_of(survey, execute->start);
        facts->execute_size = (uint32_t)(execute->end - execute->start);
        facts->pc_register = puc_code_pc_register(survey->file, execute);
    }
}

static bool read_ident(const struct elf_file *file, struct puc_release *release, char name[16])
{
    uint64_t address = elf_file_find_text(file, "$LuaVersion:", " Lua 5");
    address = address ? address : elf_file_find_text(file, "$Lua:", " Lua 5");
    const char *ident = address ? (const char *)elf_file_at(file, address, IDENT_SIZE) : NULL;
    return ident && puc_release_parse(ident, IDENT_SIZE, release, name);
}

/* A linker drops lua_ident where nothing uses it, but not the base library's _VERSION. */
static void read_version(const struct elf_file *file, char name[16])
{
    size_t size = strlen("Lua 5.4");
    uint64_t address = elf_file_find_text(file, "Lua ", "5.");
    const char *text = address ? (const char *)elf_file_at(file, address, size) : NULL;
    if (!text || text[size - 1] < '0' || text[size - 1] > '9')
        text = "Lua", size = strlen(text);
    memcpy(name, text, size);
    name[size] = '\0';
}

static bool has_layout(unsigned version)
{
    for (size_t i = 0; i < puc_layout_count; i++)
        if (puc_layouts[i].version == version)
            return true;
    return false;
}

bool puc_survey(const struct elf_file *file, struct facts *facts)
{
    struct survey survey = {file, (struct puc_facts *)facts->data, elf_file_start(file), {0}};
    struct puc_release release = {0};
    uint64_t message = elf_file_find_text(file, PUC_FOR, puc_for_messages[0]);
    message = message ? message : elf_file_find_text(file, PUC_FOR, puc_for_messages[1]);
    /* LuaJIT has the second of these too. */
    bool has_messages = message && elf_file_find_text(file, "C stack ", "overflow");
    bool has_ident = read_ident(file, &release, facts->version);
    if (!has_ident && !has_messages)
        return false;
    if (!has_ident)
        read_version(file, facts->version);
    memcpy(facts->walker, PUC_WALKER, sizeof PUC_WALKER);
    facts->problem[0] = '\0';
    if (has_ident && !has_layout(release.version))
        memcpy(facts->problem, PUC_UNKNOWN_LAYOUT, sizeof PUC_UNKNOWN_LAYOUT);
    survey.facts->version = (uint16_t)release.version;
    find_code(&survey, message);
    return true;
}
