/* ELF files on disk: finding one by its fingerprint, and opening it with libelf. */
#pragma once

#include "agent/os/file_view.h"

#include <gelf.h>

/* `fd` if its file has that fingerprint. Else closes it, unless it is -1, and returns -1. */
int elf_reader_match(int fd, uint64_t fingerprint);

/* Opens the file with that fingerprint that a process has loaded from `path`; -1 if it is gone. */
int elf_reader_find(const struct file_view *view, uint64_t fingerprint, const char *path);

/* elf_begin. libelf takes the NULL of a failure wherever it takes a file. */
Elf *elf_reader_begin(int fd, Elf_Cmd how);

/* The first of that name, with its header; or NULL. */
Elf_Scn *elf_reader_section(Elf *elf, const char *name, GElf_Shdr *header);
