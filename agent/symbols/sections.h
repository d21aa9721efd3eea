/* Sections of an ELF file, by name. */
#pragma once

#include <gelf.h>

/* The first of that name, with its header; or NULL. */
Elf_Scn *sections_find(Elf *elf, const char *name, GElf_Shdr *header);
