/* Asking a seccomp filter what it would do, without installing it. */
#pragma once

#include "preload/walk/memory.h"

/* What the struct sock_fprog at `program` does with a system call: SECCOMP_RET_KILL_THREAD if, with
 * some arguments, it may do worse than fail, or if it cannot be read; SECCOMP_RET_ERRNO if the call
 * always fails; else SECCOMP_RET_ALLOW. */
uint32_t seccomp_filter_action(struct memory *memory, uint64_t program, uint32_t call);
