/* The first argument of a system call that a stop has made fail, which its result has overwritten.
 * There are three ways to it. If none leads there, the call is left to fail with EINTR. */
#include "agent/arch/cpu.h"

#include "collapse/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum {
    SIGHTINGS = 4096,
    PATH_SIZE = 64,
};

/* As /proc/TID/syscall has them. */
struct blocked_call {
    uint64_t number, arguments[6], sp, ip;
};

static struct sighting {
    pid_t tid;
    uint64_t runs; /* how often it has been given a CPU */
    struct blocked_call call;
} sightings[SIGHTINGS];

static bool read_numbers(pid_t tid, const char *name, void *out, size_t size)
{
    char path[PATH_SIZE], text[256] = "", *at = text, *end;
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    if (fd >= 0)
        close(fd);
    for (size_t done = 0; is_read && done < size; done += sizeof(uint64_t), at = end) {
        uint64_t number = strtoull(at, &end, 0);
        memcpy((char *)out + done, &number, sizeof number);
        is_read = end != at;
    }
    return is_read;
}

static uint64_t runs_of(pid_t tid)
{
    uint64_t times[3];
    return read_numbers(tid, "schedstat", times, sizeof times) ? times[2] : 0;
}

void cpu_remember_call(pid_t tid)
{
    struct sighting *seen = &sightings[tid % SIGHTINGS];
    seen->runs = runs_of(tid);
    seen->tid = read_numbers(tid, "syscall", &seen->call, sizeof seen->call) ? tid : 0;
}

/* It was blocked in this very call just before the stop, and has run only to get there. */
static bool from_sighting(pid_t tid, struct cpu_state *state, long call)
{
    const struct sighting *seen = &sightings[tid % SIGHTINGS];
    struct blocked_call now = {(uint64_t)call, .sp = state->registers.value[CPU_SP],
                               .ip = state->registers.value[CPU_IP]};
    memcpy(now.arguments, state->arguments, sizeof now.arguments);
    now.arguments[0] = state->arguments[0] = seen->call.arguments[0];
    return seen->tid == tid && !memcmp(&now, &seen->call, sizeof now) &&
           runs_of(tid) <= seen->runs + 1;
}

static bool is_file(pid_t tid, uint64_t fd, const char *kind)
{
    char path[PATH_SIZE], file[PATH_SIZE] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    return fd <= INT32_MAX && readlink(path, file, sizeof file - 1) > 0 &&
           text_starts_with(file, kind);
}

/* /proc shows the kernel's own copy while the thread is noted as being in a call. Newer kernels
 * overwrite that copy on being told so. After a handler's return it is rubbish. */
static bool from_kernel(pid_t tid, struct cpu_state *state, long call)
{
    struct blocked_call shown;
    bool is_shown = cpu_note_call(tid, call) && read_numbers(tid, "syscall", &shown, sizeof shown);
    cpu_note_call(tid, -1);
    uint64_t first = state->arguments[0] = is_shown ? shown.arguments[0] : (uint64_t)-EINTR;
    return call == SYS_rt_sigtimedwait || call == SYS_io_getevents
               ? memory_is_pointer(first)
               : call != SYS_semop && call != SYS_semtimedop &&
                     (is_file(tid, first, "socket:") || is_file(tid, first, "anon_inode:"));
}

/* The process has only one file that such a call could wait on. */
static bool from_files(pid_t tid, struct cpu_state *state, long call)
{
    const char *kind = call == SYS_epoll_pwait || call == SYS_epoll_pwait2
                           ? "anon_inode:[eventpoll]"
                       : call == SYS_io_uring_enter ? "anon_inode:[io_uring]"
                                                    : NULL;
    enum {
        MAX_FILES = 1024, /* more take too long, with the thread stopped */
        URING_IS_REGISTERED = 16,
    };
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    bool is_file_number =
        call != SYS_io_uring_enter || !(state->arguments[3] & URING_IS_REGISTERED);
    DIR *folder = kind && is_file_number ? opendir(path) : NULL;
    unsigned seen = 0, found = 0;
    for (struct dirent *entry;
         folder && found < 2 && ++seen < MAX_FILES && (entry = readdir(folder));) {
        uint64_t fd = strtoull(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && is_file(tid, fd, kind))
            state->arguments[0] = fd, found++;
    }
    if (folder)
        closedir(folder);
    return found == 1 && seen < MAX_FILES;
}

/* A handler's return also leaves a thread just after a call that has failed with EINTR. Its frame,
 * unless on an alternate stack, began with a frame record. */
static bool may_have_run_handler(pid_t tid, const struct cpu_state *state)
{
    const uint64_t *values = state->registers.value;
    return (uint64_t)ptrace(PTRACE_PEEKDATA, tid, values[CPU_SP] - 16, 0) == values[CPU_FP] &&
           (uint64_t)ptrace(PTRACE_PEEKDATA, tid, values[CPU_SP] - 8, 0) == values[CPU_LINK];
}

bool cpu_recover_argument(pid_t tid, struct cpu_state *state, long call)
{
    return from_sighting(tid, state, call) ||
           (!may_have_run_handler(tid, state) &&
            (from_kernel(tid, state, call) || from_files(tid, state, call)));
}
