/* Telling a Go program from its file, stripped or not. */
#pragma once

#include <stdbool.h>

/* Whether the Go toolchain built this file, such as /proc/PID/exe. False if it is unreadable. */
bool go_is_program(const char *path);
