/* The function symbols of one ELF file, by address. A zeroed struct has none. */
#pragma once

#include "collapse/base/buffer.h"
#include "preload/walk/module.h"

#include <libelf.h>

struct symbols {
    struct symbol *items;
    size_t count, capacity;
    struct buffer names;
    bool is_sorted;
};

/* Adds it if it is a function's. */
void symbols_add(struct symbols *symbols, const Elf64_Sym *entry, const char *name);

/* Adds those of the file's symtab and dynsym. */
void symbols_read_file(struct symbols *symbols, Elf *elf);

/* Adds those that a loaded module exports. */
void symbols_read_memory(struct symbols *symbols, struct memory *memory,
                         const struct module *module);

/* The name for an address in the function that starts at `start`, or NULL. It holds until the
 * symbols are freed. */
const char *symbols_find(struct symbols *symbols, uint64_t address, uint64_t start);

void symbols_free(struct symbols *symbols);

/* A symbol as people write it: demangled, and without what compilers add to the name of a part or
 * a clone of a function. The caller frees it. */
char *symbols_readable(const char *name);
