#include "agent/symbols/symbol_table.h"

#include "collapse/base/alloc.h"
#include "preload/wire/record.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

enum {
    MAX_EXPORTS = 1 << 20,
    MAX_NAME = 4096,
    MAX_NESTED = 4, /* symbols that lie inside another */
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

struct symbol {
    uint64_t address;
    uint32_t size, name;
    uint32_t rank; /* among those at one address, the lowest is shown */
    char *readable;
};

void symbol_table_add(struct symbol_table *symbols, const Elf64_Sym *entry, const char *name)
{
    int type = ELF64_ST_TYPE(entry->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF || !name ||
        !*name || symbols->names.size > INT32_MAX)
        return;
    size_t size = strnlen(name, MAX_NAME), underscores = strspn(name, "_");
    bool is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
    bool is_versioned = memchr(name, '@', size);
    symbols->items =
        alloc_grow(symbols->items, &symbols->capacity, symbols->count + 1, sizeof *symbols->items);
    symbols->items[symbols->count++] = (struct symbol){
        .address = entry->st_value,
        .size = (uint32_t)entry->st_size,
        .name = (uint32_t)symbols->names.size,
        .rank = (uint32_t)(!entry->st_size << 24 | is_versioned << 23 | is_local << 22) |
                (uint32_t)((underscores & 7) << 16 | size),
    };
    buffer_append(&symbols->names, name, size);
    buffer_append(&symbols->names, "", 1);
    symbols->is_sorted = false;
}

void symbol_table_read_file(struct symbol_table *symbols, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym entry;
        for (int i = 0; data && gelf_getsym(data, i, &entry); i++)
            symbol_table_add(symbols, &entry, elf_strptr(elf, header.sh_link, entry.st_name));
    }
}

/* Nothing states the table's size: it ends where the next one begins. */
static uint64_t end_of_table(struct memory *memory, const struct module *module, uint64_t table)
{
    static const int64_t others[] = {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM};
    uint64_t end = UINT64_MAX, other;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (module_dynamic(memory, module, others[i], &other) && other > table && other < end)
            end = other;
    return end - table <= MAX_EXPORTS * sizeof(Elf64_Sym) ? end : table;
}

void symbol_table_read_memory(struct symbol_table *symbols, struct memory *memory,
                              const struct module *module)
{
    uint64_t table, strings;
    if (!module_dynamic(memory, module, DT_SYMTAB, &table) ||
        !module_dynamic(memory, module, DT_STRTAB, &strings))
        return;
    Elf64_Sym entry;
    for (uint64_t end = end_of_table(memory, module, table);
         table + sizeof entry <= end && memory_read(memory, table, &entry, sizeof entry);
         table += sizeof entry) {
        char name[MAX_NAME];
        size_t size;
        if (memory_string(memory, strings + entry.st_name, name, sizeof name, &size))
            symbol_table_add(symbols, &entry, name);
    }
}

static bool is_better(const struct symbol_table *symbols, const struct symbol *one,
                      const struct symbol *other)
{
    const char *names = symbols->names.bytes;
    return one->rank != other->rank ? one->rank < other->rank
                                    : strcmp(names + one->name, names + other->name) < 0;
}

/* A radix sort: qsort on libc's symbols would be a tenth of a short profile's cost. */
static void sort_by_address(struct symbol_table *symbols)
{
    struct symbol *spare = alloc_zeroed(symbols->count, sizeof *spare);
    uint64_t differing = 0;
    for (size_t i = 0; i < symbols->count; i++)
        differing |= symbols->items[i].address ^ symbols->items[0].address;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        struct symbol *from = symbols->items;
        for (size_t i = 0; i < symbols->count; i++)
            starts[(from[i].address >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < symbols->count; i++)
            spare[starts[(from[i].address >> shift) % DIGITS]++] = from[i];
        symbols->items = spare;
        spare = from;
    }
    symbols->capacity = symbols->count;
    free(spare);
}

static void sort(struct symbol_table *symbols)
{
    sort_by_address(symbols);
    struct symbol *items = symbols->items;
    size_t kept = 0;
    for (size_t i = 0; i < symbols->count; i++) {
        if (!kept || items[kept - 1].address != items[i].address)
            items[kept++] = items[i];
        else if (is_better(symbols, &items[i], &items[kept - 1]))
            items[kept - 1] = items[i];
    }
    symbols->count = kept;
    symbols->is_sorted = true;
}

const char *symbol_table_find(struct symbol_table *symbols, uint64_t address, uint64_t start)
{
    if (!symbols->count)
        return NULL;
    if (!symbols->is_sorted)
        sort(symbols);
    size_t low = 0, high = symbols->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= low && back <= MAX_NESTED; back++) {
        struct symbol *symbol = &symbols->items[low - back];
        if (symbol->size ? address - symbol->address >= symbol->size : symbol->address != start)
            continue;
        if (!symbol->readable)
            symbol->readable = symbol_readable(symbols->names.bytes + symbol->name);
        return symbol->readable;
    }
    return NULL;
}

void symbol_table_free(struct symbol_table *symbols)
{
    for (size_t i = 0; i < symbols->count; i++)
        free(symbols->items[i].readable);
    free(symbols->items);
    free(symbols->names.bytes);
}

char *symbol_readable(const char *name)
{
    static const char *const additions[] = {"@",      ".isra.",     ".part.", ".constprop.",
                                            ".llvm.", ".lto_priv.", ".cold"};
    char *plain = alloc_string(name);
    for (size_t i = 0; i < sizeof additions / sizeof *additions; i++) {
        char *found = strstr(plain, additions[i]);
        const char *rest = found ? found + strlen(additions[i]) : "";
        bool is_in_word = found && rest[-1] == 'd' && *rest && *rest != '.';
        if (found && found != plain && !is_in_word)
            *found = '\0';
    }
    char *demangled = strncmp(plain, "_Z", 2) == 0 || strncmp(plain, "_R", 2) == 0
                          ? cplus_demangle(plain, DMGL_AUTO | DMGL_ANSI)
                          : NULL;
    if (!demangled)
        return plain;
    free(plain);
    return demangled;
}
