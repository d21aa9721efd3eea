/* Whether we may look into a process, and if not, why: each refusal names its cause and its fix. */
#pragma once

#include "collapse/base/error.h"

#include <sys/types.h>

#define ACCESS_PRELOAD_IT                                                                          \
    "a dynamic glibc program needs no ptrace under `luasamp record -- COMMAND`"

/* luasamp has started the target itself, so refusals must not advise that. */
void access_note_command(void);

/* Whether we may read its memory and its threads' positions. Does nothing to the process. Refuses
 * one that is missing, another user's, not dumpable, shielded by Yama, or a 32-bit program. */
bool access_may_read(pid_t pid, struct error *error);

/* Whether that is refused for a process that lives on. */
bool access_is_refused(pid_t pid, struct error *error);

/* Whether luasamp itself may call ptrace. */
bool access_has_ptrace(struct error *error);

/* Both, and no other tracer has it. */
bool access_may_trace(pid_t pid, struct error *error);

/* Yama's ptrace_scope; 0 without Yama. */
int access_yama_scope(void);
