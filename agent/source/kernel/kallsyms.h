/* The names of the kernel's functions. */
#pragma once

#include <stdint.h>

struct kallsyms;

/* NULL if their addresses are hidden from us. */
struct kallsyms *kallsyms_read(void);
void kallsyms_free(struct kallsyms *symbols);

/* NULL if no function is known to hold the address. */
const char *kallsyms_name(const struct kallsyms *symbols, uint64_t address);
