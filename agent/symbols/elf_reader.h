/* ELF files on disk: telling one by its fingerprint, and opening it with libelf. */
#pragma once

#include <gelf.h>

/* `fd` if its file has that fingerprint. Else closes it, unless it is -1, and returns -1. */
int elf_reader_match(int fd, uint64_t fingerprint);

/* elf_begin. libelf takes the NULL of a failure wherever it takes a file. */
Elf *elf_reader_begin(int fd, Elf_Cmd how);

/* The first of that name, with its header; or NULL. */
Elf_Scn *elf_reader_section(Elf *elf, const char *name, GElf_Shdr *header);
