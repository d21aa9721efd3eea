/* The code in glibc that a remote call returns through, which differs with the CPU. */
#pragma once

#include "agent/arch/cpu.h"

bool return_path_find(struct memory *memory, const struct module *libc, struct return_path *path);
