/* The inside of a process, shared by process.c and process_walk.c. */
#pragma once

#include "agent/observe/process.h"

void process_read_modules(struct process *process);
void process_warn(const struct process *process, const char *text);
