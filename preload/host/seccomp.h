/* A host that puts itself under seccomp may be killed for a system call of ours. */
#pragma once

#include <stdint.h>

/* To be called just before that, with the address of the struct sock_fprog, or 0 for strict mode.
 * Unless the filter lets us carry on, ends the profile of this process for good; and unless it lets
 * a new program join, keeps those that this process starts from trying. */
void seccomp_expect(uint64_t program);
