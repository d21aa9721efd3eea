/* Files under /proc, and what they say about a process without touching it. */
#pragma once

#include "collapse/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct proc_path {
    char text[96];
};

/* /proc/PID/ and a short name. */
struct proc_path proc_path(pid_t pid, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Opens /proc/PID/NAME for reading. -1 with errno set on failure. */
int proc_open(pid_t pid, const char *name);

/* The whole of /proc/PID/NAME, followed by a NUL. On failure `bytes` is NULL and errno is set. */
struct buffer proc_read(pid_t pid, const char *name);

/* Where the link /proc/PID/NAME points, or NULL. The caller frees it. */
char *proc_link(pid_t pid, const char *name);

/* The name of a process, raw, or NULL. The caller frees it. */
char *proc_name(pid_t pid);

/* Opens a file whose path another process has chosen. Opening a device or a pipe does things, so
 * the caller opens only its `place`, with O_PATH; this closes that. -1 unless it is a regular file
 * that `accepts`, which may be NULL, takes. */
int proc_reopen(int place, int flags, bool (*accepts)(const struct stat *file));

/* Whether two paths lead to one file; `otherwise` if that cannot be told. */
bool proc_same_file(const char *one, const char *other, bool otherwise);

struct proc_status {
    pid_t process; /* differs from the id asked for if that is a thread's */
    pid_t parent, tracer;
    pid_t inner; /* the id in its own pid namespace */
    uid_t uid, effective_uid;
    gid_t gid, effective_gid;
    char state; /* as ps shows it */
    unsigned threads;
    uint64_t sleeps; /* how often it has given up the CPU by itself */
    uint64_t preemptions;
    uint64_t queued_signals;                  /* of its user, against `ulimit -i` */
    unsigned seccomp;                         /* 0 for none, 1 for strict, 2 for a filter */
    uint64_t capabilities;                    /* the effective ones */
    uint64_t blocked_signals, caught_signals; /* bit 0 is signal 1 */
};

/* Of a process or a thread. False if there is none. */
bool proc_status(pid_t id, struct proc_status *status);

enum {
    STAT_FLAGS = 9,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_START_TIME = 22,
    STAT_START_STACK = 28,
    STAT_PROCESSOR = 39,
};

/* A numeric field of the text of a stat file, numbered as in proc(5), from 4 up; 0 if absent. */
uint64_t proc_stat_field(const char *text, unsigned number);

/* Copies the name from such a text, padded with NULs. Returns the state as ps shows it, or 0. */
char proc_stat_name(const char *text, char *name, size_t size);

/* A numeric field, from the file of a process or a thread. */
uint64_t proc_stat(pid_t id, unsigned number);

/* A value of the process's auxiliary vector, such as AT_BASE; 0 if absent. */
uint64_t proc_auxiliary(pid_t pid, uint64_t type);

/* Whether two processes run the same executable file. */
bool proc_same_executable(pid_t one, pid_t other);

/* Ids in rising order. A zeroed list is empty; release it with free(list.ids). */
struct pid_list {
    pid_t *ids;
    size_t count, capacity;
};

/* Each replaces the list's content. A process that is gone has neither. */
void proc_threads(pid_t pid, struct pid_list *list);
void proc_children(pid_t pid, struct pid_list *list);

/* A thread through which the process's memory and files show: the first, unless that has ended.
 * 0 if all have. */
pid_t proc_live_thread(pid_t pid);

/* Its arguments, raw, with spaces between them; empty if it is gone. The caller frees it. */
char *proc_command_line(pid_t pid);
