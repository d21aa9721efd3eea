/* Finding the Go runtime's variables in a program that has no symbols. Each search gives an
 * address, or 0; it may succeed later if the program is only just starting. */
#pragma once

#include "agent/runtime/go/tables.h"

/* Offsets in the runtime's struct g that no known release has moved. */
enum {
    GO_G_STACK_LOW = 0,
    GO_G_STACK_HIGH = 8,
    GO_G_THREAD = 48,
    GO_G_SAVED_SP = 56,
    GO_G_SAVED_PC = 64,
    GO_G_SELF = 72,
    GO_G_SIZE_READ = 192,
};

/* runtime.allgs: a slice with every goroutine, finished ones included. */
uint64_t go_find_goroutines(const struct go_tables *tables, const struct go_release *release);

/* runtime.waitReasonStrings: an array of strings. */
uint64_t go_find_wait_reasons(const struct go_tables *tables);

/* Copies the Go string whose header is at `address`. False unless it fits, with a NUL. */
bool go_read_string(struct memory *memory, uint64_t address, char *out, size_t capacity);
