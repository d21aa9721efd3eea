/* The function symbols of one ELF file, by address. A zeroed struct has none. */
#pragma once

#include "collapse/base/buffer.h"
#include "preload/walk/module.h"

#include <libelf.h>

struct symbol_table {
    struct symbol *items;
    size_t count, capacity;
    struct buffer names;
    bool is_sorted;
};

/* Adds it if it is a function's. */
void symbol_table_add(struct symbol_table *symbols, const Elf64_Sym *entry, const char *name);

/* Adds those of the file's symtab and dynsym. */
void symbol_table_read_file(struct symbol_table *symbols, Elf *elf);

/* Adds those that a loaded module exports. */
void symbol_table_read_memory(struct symbol_table *symbols, struct memory *memory,
                              const struct module *module);

/* The name for an address in the function that starts at `start`, or NULL. It holds until the
 * symbols are freed. */
const char *symbol_table_find(struct symbol_table *symbols, uint64_t address, uint64_t start);

void symbol_table_free(struct symbol_table *symbols);

/* A symbol as people write it: demangled, and without what compilers add to the name of a part or
 * a clone of a function. The caller frees it. */
char *symbol_readable(const char *name);
