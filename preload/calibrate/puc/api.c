#include "preload/calibrate/puc/api.h"

#include "preload/walk/puc/facts.h"

#include <elf.h>
#include <string.h>

enum {
    MAX_SYMBOLS = 1 << 22,
    NAME_SIZE = 40,
};

/* The dynamic symbols. With a GNU hash table the imports come first, and only exports are in it. */
struct symbols {
    struct memory *memory;
    uint64_t entries, strings;
    uint32_t imports_end, exports_start, exports_end;
};

/* The table ends with the chain of its last bucket that is in use. */
static uint32_t end_of_chains(struct memory *memory, uint64_t table)
{
    uint32_t header[4], index = 0, hash = 0;
    if (!memory_read(memory, table, header, sizeof header))
        return 0;
    uint64_t buckets = table + sizeof header + header[2] * sizeof(uint64_t);
    uint64_t chains = buckets + (header[0] - (uint64_t)header[1]) * sizeof hash;
    for (uint32_t bucket = header[0]; !index && bucket-- > 0;)
        if (!memory_u32(memory, buckets + bucket * sizeof index, &index))
            return 0;
    while (!(hash & 1) && index < MAX_SYMBOLS &&
           memory_u32(memory, chains + index * sizeof hash, &hash))
        index++;
    return index;
}

static struct symbols open_symbols(struct memory *memory, const struct module *module,
                                   bool with_exports)
{
    struct symbols symbols = {.memory = memory};
    uint64_t table;
    uint32_t count; /* the second word of either kind of table */
    bool is_gnu = module_dynamic(memory, module, DT_GNU_HASH, &table);
    if ((!is_gnu && !module_dynamic(memory, module, DT_HASH, &table)) ||
        !module_dynamic(memory, module, DT_SYMTAB, &symbols.entries) ||
        !module_dynamic(memory, module, DT_STRTAB, &symbols.strings) ||
        !memory_u32(memory, table + sizeof count, &count) || count > MAX_SYMBOLS)
        return symbols;
    symbols.imports_end = count;
    symbols.exports_start = is_gnu ? count : 0;
    symbols.exports_end = is_gnu && with_exports ? end_of_chains(memory, table) : count;
    return symbols;
}

static bool read_symbol(const struct symbols *symbols, uint32_t index, Elf64_Sym *entry,
                        char name[NAME_SIZE])
{
    size_t size;
    return memory_read(symbols->memory, symbols->entries + index * sizeof *entry, entry,
                       sizeof *entry) &&
           memory_string(symbols->memory, symbols->strings + entry->st_name, name, NAME_SIZE,
                         &size);
}

bool api_is_mangled(struct memory *memory, const struct module *module)
{
    return module_export(memory, module, PUC_MANGLED_GETTOP);
}

uint64_t api_export(struct memory *memory, const struct module *module, const char *name)
{
    uint64_t address = module_export(memory, module, name);
    if (address || !api_is_mangled(memory, module))
        return address;
    struct symbols symbols = open_symbols(memory, module, true);
    Elf64_Sym entry;
    char found[NAME_SIZE];
    for (uint32_t i = symbols.exports_start;
         i < symbols.exports_end && read_symbol(&symbols, i, &entry, found); i++)
        if (entry.st_shndx != SHN_UNDEF && module_symbol_is(found, name))
            return module->base + entry.st_value;
    return 0;
}

uint32_t api_imports(struct memory *memory, const struct module *module, const char *const *names)
{
    struct symbols symbols = open_symbols(memory, module, false);
    Elf64_Sym entry;
    char found[NAME_SIZE];
    uint32_t imported = 0;
    for (uint32_t i = 1; i < symbols.imports_end && read_symbol(&symbols, i, &entry, found); i++)
        for (unsigned k = 0; names[k] && entry.st_shndx == SHN_UNDEF; k++)
            imported |= strcmp(found, names[k]) == 0 ? 1u << k : 0;
    return imported;
}
