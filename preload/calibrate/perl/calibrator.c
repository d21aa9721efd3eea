/* Recognises a perl by its exports and picks its layout table. Runs none of its code. */
#include "preload/calibrate/calibrator.h"

#include "preload/arch/self.h"
#include "preload/walk/perl/layout.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

enum {
    OLDEST_VERSION = 20,
    OPTIONS_SIZE = 1024,
    OP_NAME_SIZE = 24,
    MAX_RELOCATIONS = 1 << 16,
};

static const struct perl_layout layouts[] = {
#include "perl_layouts.inc"
};

static const char *const function_names[PERL_FUNCTION_COUNT] = {
    [PERL_FUNCTION_RUN_LOOP] = "Perl_runops_standard",
    [PERL_FUNCTION_DEBUG_LOOP] = "Perl_runops_debug",
    [PERL_FUNCTION_RUN] = "perl_run",
    [PERL_FUNCTION_PARSE] = "perl_parse",
    [PERL_FUNCTION_DESTRUCT] = "perl_destruct",
    [PERL_FUNCTION_CALL_SV] = "Perl_call_sv",
    [PERL_FUNCTION_EVAL_SV] = "Perl_eval_sv",
    [PERL_FUNCTION_ENTERSUB] = "Perl_pp_entersub",
    [PERL_FUNCTION_GOTO] = "Perl_pp_goto",
    [PERL_FUNCTION_SORT] = "Perl_pp_sort",
};

/* Those whose time grows with their data, or that wait. Each word of a list follows a space. */
static const char shown_ops[] =
    " regcomp trans sort pack unpack sprintf crypt formline readline rcatline"
    " read sysread getc recv print prtf say syswrite send open sysopen close flock stat lstat"
    " readdir glob accept connect sselect sleep system backtick fork wait waitpid";

static const char *const op_lists[] = {
    [PERL_OP_NULL] = " null",
    [PERL_OP_STATEMENT] = " nextstate dbstate",
    [PERL_OP_EVAL_BLOCK] = " entertry",
    [PERL_OP_EVAL_STRING] = " entereval",
    [PERL_OP_REQUIRE] = " require",
    [PERL_OP_DO_FILE] = " dofile",
    [PERL_OP_BRANCH] = " and or cond_expr",
    [PERL_OP_LOOP] = " leaveloop",
    [PERL_OP_LEAVING] = " return goto die",
    [PERL_OP_OPERAND] = " pushre",
    [PERL_OP_SHOWN] = shown_ops,
    [PERL_OP_MATCH] = " match subst",
    [PERL_OP_SPLIT] = " split",
    [PERL_OP_MATCH_AGAIN] = " substcont",
};

static const struct {
    const char *word;
    enum perl_option option;
} option_words[] = {
    {"MULTIPLICITY", PERL_MULTIPLICITY},   {"USE_ITHREADS", PERL_ITHREADS},
    {"USE_LONG_DOUBLE", PERL_LONG_DOUBLE}, {"USE_QUADMATH", PERL_QUADMATH},
    {"PERL_RC_STACK", PERL_COUNTED_STACK}, {"DEBUG_LEAKING_SCALARS", PERL_LEAK_TRACING},
};

static bool has_word(const char *list, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = list; size && (at = strstr(at, word)); at += size)
        if (at > list && at[-1] == ' ' && (at[size] == ' ' || !at[size]))
            return true;
    return false;
}

static uint64_t address_of(const struct candidate *candidate, const char *name)
{
    return module_export(candidate->memory, candidate->module, name);
}

static uint32_t offset_in(const struct module *module, uint64_t address)
{
    return module_contains(module, address) ? (uint32_t)(address - module->base) : 0;
}

static bool detect(const struct candidate *candidate)
{
    return address_of(candidate, function_names[PERL_FUNCTION_RUN_LOOP]) &&
           address_of(candidate, "PL_op_name");
}

static bool read_export(const struct candidate *candidate, const char *name, void *out, size_t size)
{
    uint64_t address = address_of(candidate, name);
    return address && memory_read(candidate->memory, address, out, size);
}

static bool identify(const struct candidate *candidate, struct facts *facts,
                     struct perl_layout *perl)
{
    uint8_t version, patch;
    char options[OPTIONS_SIZE];
    size_t size;
    uint64_t address = address_of(candidate, "PL_bincompat_options");
    snprintf(facts->version, sizeof facts->version, "Perl 5");
    if (!read_export(candidate, "PL_version", &version, sizeof version) ||
        !read_export(candidate, "PL_subversion", &patch, sizeof patch))
        return false;
    snprintf(facts->version, sizeof facts->version, "Perl 5.%u.%u", version, patch);
    if (version < OLDEST_VERSION || !address ||
        !memory_string(candidate->memory, address, options, sizeof options, &size))
        return false;

    perl->version = version;
    for (size_t i = 0; i < sizeof option_words / sizeof *option_words; i++)
        if (has_word(options, option_words[i].word))
            perl->options |= option_words[i].option;
    uint16_t interpreter_size;
    if (perl->options & PERL_MULTIPLICITY &&
        read_export(candidate, "PL_interp_size", &interpreter_size, sizeof interpreter_size))
        perl->interpreter_size = interpreter_size;
    return true;
}

/* Newer perls do not export the functions of ops, but list them. */
static void find_op_function(const struct candidate *candidate, size_t type, uint32_t *offset)
{
    uint64_t list, function;
    if (!*offset && (list = address_of(candidate, "PL_ppaddr")) &&
        memory_u64(candidate->memory, list + type * sizeof function, &function))
        *offset = offset_in(candidate->module, function);
}

/* Op numbers change with every version; their names do not. */
static void classify_ops(const struct candidate *candidate, struct perl_facts *perl)
{
    uint64_t names = address_of(candidate, "PL_op_name"), address;
    char name[OP_NAME_SIZE];
    size_t size;
    perl->op_names = offset_in(candidate->module, names);
    for (size_t type = 0; type < PERL_OP_TYPES; type++) {
        if (!memory_u64(candidate->memory, names + type * sizeof address, &address) ||
            !offset_in(candidate->module, address) ||
            !memory_string(candidate->memory, address, name, sizeof name, &size) ||
            strncmp(name, "freed", strlen("freed")) == 0)
            break;
        for (size_t op = PERL_OP_NULL; op < sizeof op_lists / sizeof *op_lists; op++)
            if (has_word(op_lists[op], name))
                perl->ops[type] = (uint8_t)op;
        for (size_t i = PERL_FUNCTION_ENTERSUB; i < PERL_FUNCTION_COUNT; i++)
            if (strcmp(name, function_names[i] + strlen("Perl_pp_")) == 0)
                find_op_function(candidate, type, &perl->functions[i]);
    }
}

/* Turns each variable that the module reaches through its offset table into that table's slot. */
static void find_slots(const struct candidate *candidate, struct perl_global *const *globals,
                       size_t count)
{
    uint64_t table, size, symbols, relative = 0;
    if (!module_dynamic(candidate->memory, candidate->module, DT_RELA, &table) ||
        !module_dynamic(candidate->memory, candidate->module, DT_RELASZ, &size) ||
        !module_dynamic(candidate->memory, candidate->module, DT_SYMTAB, &symbols))
        return;
    module_dynamic(candidate->memory, candidate->module, DT_RELACOUNT, &relative);
    Elf64_Rela entry;
    Elf64_Sym symbol;
    for (uint64_t i = relative; i < size / sizeof entry && i - relative < MAX_RELOCATIONS; i++) {
        if (!memory_read(candidate->memory, table + i * sizeof entry, &entry, sizeof entry))
            return;
        if (ELF64_R_TYPE(entry.r_info) != CPU_RELOCATION_ADDRESS ||
            !memory_read(candidate->memory, symbols + ELF64_R_SYM(entry.r_info) * sizeof symbol,
                         &symbol, sizeof symbol) ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        for (size_t j = 0; j < count; j++)
            if (!globals[j]->is_indirect && globals[j]->offset == symbol.st_value)
                *globals[j] = (struct perl_global){(uint32_t)entry.r_offset, true};
    }
}

static void find_globals(const struct candidate *candidate, struct perl_facts *perl)
{
#define NAME(name) "PL_" #name,
#define GLOBAL(name) &perl->pl_##name,
    static const char *const names[] = {"PL_curinterp", "PL_thr_key", PERL_VARIABLES(NAME)};
    struct perl_global *const globals[] = {&perl->first_interpreter, &perl->thread_key,
                                           PERL_VARIABLES(GLOBAL)};
    size_t count = sizeof names / sizeof *names;
    for (size_t i = 0; i < count; i++)
        globals[i]->offset = offset_in(candidate->module, address_of(candidate, names[i]));
    find_slots(candidate, globals, count);
}

static void calibrate(const struct candidate *candidate, struct facts *facts)
{
    struct perl_facts *perl = (struct perl_facts *)facts->data;
    *perl = (struct perl_facts){0};
    facts->problem[0] = 0;
    if (!identify(candidate, facts, &perl->layout)) {
        snprintf(facts->problem, sizeof facts->problem, "Perl frames need perl 5.20 or later");
        return;
    }
    for (size_t i = PERL_FUNCTION_OTHER + 1; i < PERL_FUNCTION_COUNT; i++)
        perl->functions[i] = offset_in(candidate->module, address_of(candidate, function_names[i]));
    perl->matcher = offset_in(candidate->module, address_of(candidate, "Perl_regexec_flags"));
    classify_ops(candidate, perl);
    find_globals(candidate, perl);
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (perl_layout_fits(&layouts[i], &perl->layout)) {
            perl->layout = layouts[i];
            return;
        }
    }
    snprintf(facts->problem, sizeof facts->problem,
             "there is no layout table for this perl: build luasamp with make PERL=/its/path");
}

CALIBRATOR(perl_calibrator, .walker = PERL_WALKER, .detect = detect, .calibrate = calibrate);
