/* An ELF file as it lies on disk, for what its loaded image does not hold or does not index. The
 * bytes are not trusted. Addresses are the file's own, and 0 stands for none. */
#pragma once

#include "preload/walk/module.h"

#include <elf.h>

struct elf_file {
    const uint8_t *bytes;
    size_t size;
};

/* False after the last. */
bool elf_file_segment(const struct elf_file *file, unsigned index, Elf64_Phdr *segment);

/* The address of the ELF header, from which facts count their offsets. */
uint64_t elf_file_start(const struct elf_file *file);

/* So many bytes at an address, or NULL. */
const uint8_t *elf_file_at(const struct elf_file *file, uint64_t address, uint64_t size);

/* The address of a constant that begins with `head` and goes on with `tail`. Given in two parts, a
 * text is not found in luasamp's own files. */
uint64_t elf_file_find_text(const struct elf_file *file, const char *head, const char *tail);

/* By .eh_frame, which needs no .eh_frame_hdr. */
bool elf_file_function_at(const struct elf_file *file, uint64_t address,
                          struct module_function *function);

struct elf_symbol {
    const char *name;
    const char *source; /* of a local one: the name of its source or object file; else "" */
    uint64_t address, size;
};

/* The functions defined in the table of that type, SHT_SYMTAB or SHT_DYNSYM. */
void elf_file_each_function(const struct elf_file *file, uint32_t type,
                            void (*visit)(const struct elf_symbol *symbol, void *context),
                            void *context);

/* By the symbol table. */
struct elf_symbol elf_file_variable(const struct elf_file *file, const char *name);
