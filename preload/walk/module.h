/* ELF files as they are loaded in a profiled process, read through its memory. */
#pragma once

#include "preload/walk/memory.h"

enum {
    MODULE_HEAD_SIZE = 1024
};

struct module {
    uint64_t fingerprint;  /* stands for the file's content; never 0 */
    uint64_t base;         /* added to the file's addresses; 0 for a fixed-address executable */
    uint64_t start, end;   /* from the ELF header to the end of the last segment */
    uint64_t eh_frame_hdr; /* address, or 0 */
    uint64_t dynamic;      /* address, or 0 */
    /* Before the writable segment, from `start`. In an old loader it is 2 MiB that the kernel
     * leaves free, and other modules come to lie there. */
    uint32_t gap_at, gap_size;
};

static inline bool module_contains(const struct module *module, uint64_t address)
{
    return address >= module->start && address < module->end &&
           address - module->start - module->gap_at >= module->gap_size;
}

/* The module that holds an address, or NULL. Chosen at link time, like memory_read. The result
 * holds until the walk ends, and its fingerprint is known to whoever names the frames. */
const struct module *module_find(struct memory *memory, uint64_t address);

/* From the first MODULE_HEAD_SIZE bytes of a file, which hold its headers and build id. */
uint64_t module_fingerprint(const void *head);

/* Fills `module` from the ELF header at `start`. False unless it is a 64-bit one for this CPU. */
bool module_describe(struct memory *memory, uint64_t start, struct module *module);

/* The address of a symbol that the module defines in its dynamic table, or 0. Takes no lock, and
 * does not resolve indirect functions or thread-local symbols. */
uint64_t module_export(struct memory *memory, const struct module *module, const char *name);

/* Whether a symbol is that of a function outside any namespace, in C or C++, or of a clone. */
bool module_symbol_is(const char *symbol, const char *name);

/* The value of a DT_ entry. One that holds an address is given as an address in the process. */
bool module_dynamic(struct memory *memory, const struct module *module, int64_t tag,
                    uint64_t *value);

/* The functions that have unwind tables, in order of address. */
uint32_t module_function_count(struct memory *memory, const struct module *module);

struct module_function {
    uint64_t start, end;
    uint64_t fde; /* the address of its unwind entry */
};

bool module_function(struct memory *memory, const struct module *module, uint32_t index,
                     struct module_function *function);
bool module_function_at(struct memory *memory, const struct module *module, uint64_t address,
                        struct module_function *function);
