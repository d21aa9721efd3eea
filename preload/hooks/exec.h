/* Starting other programs, for the hook of `syscall`. */
#pragma once

/* `call` is SYS_execve, with AT_FDCWD and no flags, or SYS_execveat. */
int exec_by_call(long call, int folder, const char *path, char *const arguments[],
                 char *const variables[], int flags);
