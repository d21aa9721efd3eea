#include "agent/os/threads.h"

#include "agent/arch/cpu.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum file {
    FILE_STAT,
    FILE_SCHEDSTAT,
    FILE_SYSCALL,
};

enum {
    MAX_KEPT_FD = 512, /* half of the usual limit */
    TEXT_SIZE = 1024,
    FLAG_IO_WORKER = 0x10,
};

static struct thread *thread_new(const struct threads *threads, pid_t tid)
{
    struct thread *thread = alloc_zeroed(1, sizeof *thread + threads->data_size);
    *thread = (struct thread){threads->pid, tid, thread + 1, {-1, -1, -1}};
    return thread;
}

struct thread *thread_open(pid_t pid, pid_t tid)
{
    return thread_new(&(struct threads){.pid = pid}, tid);
}

void thread_close(struct thread *thread)
{
    for (unsigned i = 0; i < THREAD_FILES; i++)
        if (thread->fds[i] >= 0)
            close(thread->fds[i]);
    free(thread);
}

static void thread_free(const struct threads *threads, struct thread *thread)
{
    if (threads->ended)
        threads->ended(thread, threads->context);
    thread_close(thread);
}

static bool thread_is_kernel_worker(pid_t pid, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/stat", tid);
    char *text = proc_read(pid, name).bytes;
    bool is_worker = text && proc_stat_field(text, STAT_FLAGS) & FLAG_IO_WORKER;
    free(text);
    return is_worker;
}

void threads_update(struct threads *threads)
{
    struct pid_list list = {0};
    proc_threads(threads->pid, &list);
    struct thread **items = alloc_zeroed(list.count + 1, sizeof(struct thread *));
    size_t old = 0, count = 0;
    for (size_t i = 0; i < list.count; i++) {
        while (old < threads->count && threads->items[old]->tid < list.ids[i])
            thread_free(threads, threads->items[old++]);
        bool is_known = old < threads->count && threads->items[old]->tid == list.ids[i];
        if (is_known || !thread_is_kernel_worker(threads->pid, list.ids[i]))
            items[count++] = is_known ? threads->items[old++] : thread_new(threads, list.ids[i]);
    }
    while (old < threads->count)
        thread_free(threads, threads->items[old++]);
    free(threads->items);
    threads->items = items;
    threads->count = count;
    free(list.ids);
}

void threads_free(struct threads *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        thread_free(threads, threads->items[i]);
    free(threads->items);
    threads->items = NULL;
    threads->count = 0;
}

static bool read_file(struct thread *thread, enum file file, char text[TEXT_SIZE])
{
    static const char *const names[THREAD_FILES] = {
        [FILE_STAT] = "stat", [FILE_SCHEDSTAT] = "schedstat", [FILE_SYSCALL] = "syscall"};
    int fd = thread->fds[file];
    if (fd < 0)
        fd = open(proc_path(thread->pid, "task/%d/%s", thread->tid, names[file]).text,
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = pread(fd, text, TEXT_SIZE - 1, 0);
    thread->fds[file] = size > 0 && fd <= MAX_KEPT_FD ? fd : -1;
    if (thread->fds[file] < 0)
        close(fd);
    text[size > 0 ? size : 0] = 0;
    return size > 0;
}

bool thread_state(struct thread *thread, struct thread_state *state)
{
    char text[TEXT_SIZE];
    if (!read_file(thread, FILE_STAT, text))
        return false;
    state->state = proc_stat_name(text, state->name, sizeof state->name);
    state->cpu = (uint32_t)proc_stat_field(text, STAT_PROCESSOR);
    return state->state != 0;
}

bool thread_times(struct thread *thread, struct thread_times *times)
{
    char text[TEXT_SIZE], *at = text;
    if (!read_file(thread, FILE_SCHEDSTAT, text))
        return false;
    times->running_ns = strtoull(at, &at, 10);
    times->ready_ns = strtoull(at, &at, 10);
    times->runs = strtoull(at, &at, 10);
    return true;
}

bool thread_block(struct thread *thread, struct thread_block *block)
{
    char text[TEXT_SIZE], *at;
    if (!read_file(thread, FILE_SYSCALL, text))
        return false;
    *block = (struct thread_block){.call = strtol(text, &at, 10)};
    if (at == text)
        return false;
    for (unsigned i = 0; block->call >= 0 && i < 6; i++)
        block->arguments[i] = strtoull(at, &at, 16);
    uint64_t sp = strtoull(at, &at, 16);
    block->registers = cpu_registers_at(sp, strtoull(at, &at, 16));
    return sp != 0;
}

uint64_t threads_kernel_workers_time(pid_t pid)
{
    struct pid_list list = {0};
    uint64_t sum_ns = 0;
    proc_threads(pid, &list);
    for (size_t i = 0; i < list.count; i++) {
        if (list.ids[i] == pid || !thread_is_kernel_worker(pid, list.ids[i]))
            continue;
        struct thread *thread = thread_open(pid, list.ids[i]);
        struct thread_times times;
        sum_ns += thread_times(thread, &times) ? times.running_ns : 0;
        thread_close(thread);
    }
    free(list.ids);
    return sum_ns;
}
