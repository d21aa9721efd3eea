#include "agent/heap/heap_snapshot.h"

#include "agent/heap/take/take.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/model/weight.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A VM that is caught in the middle of growing a large table does not add up. */
enum {
    ATTEMPTS = 3,
    TOLERANCE = 1000, /* one part in so many */
    MAX_LISTED = 16,
};

#define BETWEEN_ATTEMPTS (50 * MILLISECOND)

static void remark(struct heap_snapshot *snapshot, char *text)
{
    retention_remark(&snapshot->retention, text);
    free(text);
}

static const struct object_reader *reader_of(const struct runtime *runtime)
{
    return runtime->facts->problem[0] ? NULL : retention_reader(runtime->walker->name);
}

/* The children that run the same program, as a server's workers do; or NULL. */
static char *list_workers(pid_t pid)
{
    struct pid_list children = {0};
    struct buffer list = {0};
    proc_children(pid, &children);
    for (size_t i = 0, listed = 0; i < children.count && listed <= MAX_LISTED; i++) {
        if (!proc_same_executable(pid, children.ids[i]))
            continue;
        char *id =
            listed++ < MAX_LISTED ? alloc_format("%d", children.ids[i]) : alloc_string("...");
        buffer_append_item(&list, id);
        free(id);
    }
    free(children.ids);
    return list.bytes;
}

static bool has_readable_runtime(struct process *process, struct error *error)
{
    if (!process_update(process))
        return error_set(error, "process %d ended before it was read", process->pid);
    for (unsigned i = 0; i < process->runtime_count; i++)
        if (reader_of(&process->runtimes[i]))
            return true;
    const struct facts *facts = process->facts[0];
    if (!facts)
        return error_set(error,
                         "process %d runs no Lua, LuaJIT or Perl, so it has no script heap; for "
                         "native memory use `luasamp record --mode live --malloc`",
                         process->pid);
    error_set(error, "cannot read the heap of %s in process %d: %s",
              facts->version[0] ? facts->version : "the interpreter", process->pid,
              facts->problem[0] ? facts->problem : "this runtime is not supported");
    char *printable = text_printable(error->text, strlen(error->text));
    error_set(error, "%s", printable);
    free(printable);
    return false;
}

static const void *find_copy(void *image, uint64_t address, size_t size)
{
    return image_at(image, address, size);
}

/* One runtime that can be read is enough. */
static bool read_runtimes(struct heap_snapshot *snapshot, struct image *image, struct error *error)
{
    struct process *process = snapshot->process;
    struct heap_input input = {image, .walk = process_walk_state(process)};
    bool is_read = false;
    memory_use_copy(process->memory, find_copy, image);
    for (unsigned i = 0; i < process->runtime_count; i++) {
        input.runtime = &process->runtimes[i];
        const struct object_reader *reader = reader_of(input.runtime);
        if (reader && retention_add(&snapshot->retention, reader, &input, error))
            is_read = true;
        else if (reader || input.runtime->facts->problem[0])
            remark(snapshot, alloc_format("An interpreter is left out: %s.",
                                          reader ? error->text : input.runtime->facts->problem));
    }
    memory_use_copy(process->memory, NULL, NULL);
    return is_read;
}

static bool adds_up(const struct retention *retention)
{
    return retention->mismatch <= retention->own_count / TOLERANCE;
}

static bool take_once(struct heap_snapshot *snapshot, struct taking *taking, struct error *error)
{
    retention_free(&snapshot->retention);
    retention_init(&snapshot->retention);
    snapshot->retention.service = snapshot->service;
    snapshot->retention.progress = snapshot->progress;
    snapshot->time_ns = clock_read(CLOCK_REALTIME);
    struct exec_token token = snapshot->process->token;
    if (!take_image(taking, error))
        return false;
    snapshot->pause_ns = taking->pause_ns;
    bool is_read = snapshot->process->token.bytes == token.bytes
                       ? read_runtimes(snapshot, &taking->image, error)
                       : error_set(error, "process %d began another program meanwhile",
                                   snapshot->process->pid);
    image_free(&taking->image);
    return is_read;
}

static bool has_vm(const struct heap_snapshot *snapshot, struct error *error)
{
    const struct table *services = snapshot->retention.services;
    pid_t pid = snapshot->process->pid;
    if (snapshot->retention.vm_count)
        return true;
    if (!snapshot->service)
        return error_set(
            error, "process %d has no VM just now: it has yet to make one, or has closed it", pid);
    if (!table_count(services))
        return error_set(error, "--service: process %d has no skynet services", pid);
    struct buffer list = {0};
    for (uint32_t i = 0; i < table_count(services); i++) {
        size_t size;
        const char *name = table_key(services, i, &size);
        char *text = text_printable(name, size);
        buffer_append_item(&list, text);
        free(text);
    }
    error_set(error, "process %d has no service '%s'; it has %s", pid, snapshot->service,
              list.bytes);
    free(list.bytes);
    return false;
}

static void add_remarks(struct heap_snapshot *snapshot, const struct taking *taking)
{
    const struct retention *retention = &snapshot->retention;
    char *workers = list_workers(snapshot->process->pid);
    if (!adds_up(retention))
        remark(
            snapshot,
            alloc_format("The objects differ by %s from the %s that the collector counts, so some "
                         "paths may be off: the VM was changing a large object, C code has "
                         "allocated through it, or its build is unusual.",
                         weight_size((double)retention->mismatch).text,
                         weight_size((double)retention->own_count).text));
    if (taking->not_forked.text[0])
        remark(snapshot, alloc_format("The process was stopped while it was copied, because %s.",
                                      taking->not_forked.text));
    if (taking->zombie)
        remark(snapshot,
               alloc_format("The process could not be made to collect its dead fork, %d. That "
                            "holds no memory, and goes when the process ends.",
                            taking->zombie));
    if (workers)
        remark(snapshot, alloc_format("This process has workers, each with a heap of its own: give "
                                      "one of %s.",
                                      workers));
    free(workers);
}

bool heap_snapshot_take(struct heap_snapshot *snapshot, struct error *error)
{
    struct taking taking = {.process = snapshot->process, .progress = snapshot->progress};
    retention_init(&snapshot->retention);
    if (!has_readable_runtime(snapshot->process, error))
        return false;
    uint64_t mismatch = 0;
    for (unsigned attempt = 1;; attempt++) {
        if (!take_once(snapshot, &taking, error) || !has_vm(snapshot, error))
            return false;
        /* A difference that stays the same is no accident of the moment. */
        if (adds_up(&snapshot->retention) || attempt == ATTEMPTS || taking.zombie ||
            snapshot->retention.mismatch == mismatch)
            break;
        mismatch = snapshot->retention.mismatch;
        usleep(BETWEEN_ATTEMPTS / MICROSECOND);
    }
    add_remarks(snapshot, &taking);
    return true;
}

void heap_snapshot_free(struct heap_snapshot *snapshot)
{
    retention_free(&snapshot->retention);
}
