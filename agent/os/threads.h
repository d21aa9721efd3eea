/* The threads of a process and what each is doing, read from /proc without disturbing them. */
#pragma once

#include "preload/arch/arch.h"
#include "preload/wire/record.h"

#include <sys/types.h>

enum {
    THREAD_FILES = 3
};

struct thread {
    pid_t pid, tid;
    void *data;            /* the caller's own: `data_size` bytes, zero at first */
    int fds[THREAD_FILES]; /* private: files kept open, while descriptors are plentiful */
};

struct threads {
    /* Set by the caller, in an otherwise zeroed struct. */
    pid_t pid;
    size_t data_size;
    void (*ended)(struct thread *thread, void *context); /* optional; called before one is freed */
    void *context;

    struct thread **items; /* in order of id; a thread keeps its address while it is listed */
    size_t count;
};

/* Adds the threads that have begun and drops those that have ended. It leaves out the kernel's
 * workers for io_uring, which /proc lists among them but which never run the program's code. */
void threads_update(struct threads *threads);
void threads_free(struct threads *threads);

/* The CPU time of those workers that the process has now. */
uint64_t threads_kernel_workers_time(pid_t pid);

/* One thread by itself, in no list. */
struct thread *thread_open(pid_t pid, pid_t tid);
void thread_close(struct thread *thread);

/* Each of the following returns false if the thread is gone. */

struct thread_state {
    char state;   /* as ps shows it: R running or ready to, S asleep, D in the kernel, T stopped */
    uint32_t cpu; /* where it last ran */
    char name[THREAD_NAME_SIZE];
};

bool thread_state(struct thread *thread, struct thread_state *state);

struct thread_times {
    uint64_t running_ns; /* for a thread on a CPU, up to one kernel tick behind */
    uint64_t ready_ns;   /* spent waiting for a CPU */
    uint64_t runs;       /* how often it got one: unchanged means that a blocked thread stayed so */
};

bool thread_times(struct thread *thread, struct thread_times *times);

struct thread_block {
    long call; /* the system call's number, or -1 outside one */
    uint64_t arguments[6];
    struct registers registers; /* only CPU_SP and CPU_IP are known */
};

/* Where a blocked or stopped thread is. Also false if it is running. */
bool thread_block(struct thread *thread, struct thread_block *block);
