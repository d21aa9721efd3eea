/* Requests and events that glibc was slow to name. */
#pragma once

#include_next <sys/ptrace.h>

#include "libc_age.h"

#if GLIBC_BEFORE(26)
#define PTRACE_EVENT_STOP 128
#endif

#if GLIBC_BEFORE(23) && !defined(PTRACE_GETSIGMASK)
#define PTRACE_GETSIGMASK ((enum __ptrace_request)0x420a)
#define PTRACE_SETSIGMASK ((enum __ptrace_request)0x420b)
#endif
