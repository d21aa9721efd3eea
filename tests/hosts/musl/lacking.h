/* Included first in the hosts that were written for glibc: what they use and musl lacks. */
#pragma once

#include <libgen.h> /* from 1.2.5, <string.h> has no basename */
#include <pthread.h>

#define _EXECINFO_H /* keeps glibc's header out */
#define M_ARENA_MAX 0
#define W_EXITCODE(status, signal) ((status) << 8 | (signal))

int backtrace(void **frames, int count);
void closefrom(int first);
int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
             int flags);
int mallopt(int option, int value);
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *end);
