/* What the library and the agent both know of musl. */
#pragma once

/* musl runs constructors only once a program's entry code calls MUSL_START. So that a trial load
 * gets as far as ours, the library has an entry point that does no more. A program's copy is made
 * to import that instead, and cannot start without it. */
#define MUSL_START "__libc_start_main"
#define MUSL_TRIAL_ENTRY luasamp_calibrate
#define MUSL_TRIAL_NAME "luasamp_calibrate"

_Static_assert(sizeof MUSL_START == sizeof MUSL_TRIAL_NAME, "one takes the other's place");
