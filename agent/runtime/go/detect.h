/* Telling a Go program from its file, stripped or not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GO_VERSION_SIZE = 48
};

/* Whether the Go toolchain built this ELF file. `version` gets text such as "go1.19.8", or "" where
 * the file does not hold it in the form of Go 1.18 and later. The file is untrusted. */
bool go_identify(const uint8_t *file, size_t size, char version[GO_VERSION_SIZE]);

/* The same for a path, such as /proc/PID/exe. Reads a few pages. False if it is unreadable. */
bool go_is_program(const char *path);
