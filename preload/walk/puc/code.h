/* The little that is read from the machine code of a build that cannot be calibrated. Nothing is
 * disassembled: these look for the bytes of a few instructions. */
#pragma once

#include "preload/walk/elf_file.h"

enum puc_code_use {
    PUC_CODE_LOADS, /* takes the address of a constant */
    PUC_CODE_ENTERS /* calls or jumps */
};

/* The first place after `after` that uses an address from `low` up to `high` in that way, or 0. */
uint64_t puc_code_find_use(const struct elf_file *file, uint64_t after, enum puc_code_use use,
                           uint64_t low, uint64_t high);

/* The register that luaV_execute most often moves on by one Lua instruction, as an enum
 * cpu_register plus one; or 0. */
uint8_t puc_code_pc_register(const struct elf_file *file, const struct module_function *execute);

/* Whether the call before a return address goes through a pointer that is not an import's. */
bool puc_code_calls_pointer(struct memory *memory, uint64_t return_address);
