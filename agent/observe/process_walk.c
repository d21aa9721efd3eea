/* Walking a thread of an observed process, and the answers that a walk gets from the agent. */
#include "agent/observe/process.h"

#include "agent/libc/host_libc.h"
#include "collapse/base/alloc.h"
#include "preload/walk/native/learn.h"
#include "preload/wire/clock.h"

#include <string.h>

/* A walk that has gone astray must not have the maps read over and over. */
#define MAPS_REST MILLISECOND

enum {
    WHOLE_STACK = 64 << 10, /* one that is deeper is quicker to walk than to copy */
    STACK_TIP = 8 << 10,
};

const struct module *module_find(struct memory *memory, uint64_t address)
{
    struct process *process = memory_owner(memory);
    if (!process)
        return NULL;
    struct loaded_module *loaded = modules_find(&process->modules, address);
    if (loaded && (loaded->checked == process->walks || modules_still_loaded(memory, loaded))) {
        loaded->checked = process->walks;
        return &loaded->module;
    }
    const struct mapping *mapping = maps_find(&process->modules.maps, address);
    bool is_generated = mapping && mapping->executable && !mapping->inode;
    if (!loaded && (is_generated || clock_now() - process->maps_read_ns < MAPS_REST))
        return NULL;
    /* A module's headers do not change while the process runs. */
    bool was_sealed = memory_seal(memory, false);
    process_read_modules(process);
    memory_seal(memory, was_sealed);
    loaded = modules_find(&process->modules, address);
    return loaded ? &loaded->module : NULL;
}

bool names_known(struct walk *walk, uint64_t key)
{
    return program_knows(memory_owner(walk->memory)->program, key);
}

void names_define(struct walk *walk, const struct name *name)
{
    const char *warning = program_define(memory_owner(walk->memory)->program, name);
    if (warning)
        names_warn(walk, warning);
}

void names_warn(struct walk *walk, const char *text)
{
    process_warn(memory_owner(walk->memory), text);
}

struct walk *process_walk_state(struct process *process)
{
    static struct walk *walk;
    if (!walk) {
        walk = alloc_zeroed(1, sizeof *walk);
        walk_reset(walk);
        walk->guess_frame_pointer = cpu_find_frame_pointer;
        walk->guess_return = CPU_FIND_RETURN;
        if (!learn_start())
            process_warn(process, LEARN_FAILURE);
    }
    if (walk->memory != process->memory || !process->has_notes)
        memset(walk->notes, 0, sizeof walk->notes);
    process->has_notes = true;
    walk->memory = process->memory;
    walk->settings = process->observer.settings;
    walk->audience = process->program ? process->program->serial : 0;
    walk->library = process->library;
    walk->runtimes = process->runtimes;
    walk->runtime_count = process->runtime_count;
    return walk;
}

/* Where the frames on this stack end; 0 if that is not known. */
static uint64_t stack_top(const struct process *process, uint64_t sp, uint64_t thread_pointer)
{
    /* The first thread's end at the program's arguments, another's below its thread pointer. */
    const uint64_t tops[] = {process->first_stack + sizeof sp, thread_pointer};
    for (unsigned i = 0; i < sizeof tops / sizeof *tops; i++)
        if (sp < tops[i] && tops[i] - sp <= WHOLE_STACK)
            return tops[i];
    return 0;
}

bool process_copy(struct process *process, const struct registers *registers,
                  uint64_t thread_pointer)
{
    struct walk *walk = process_walk_state(process);
    walk->registers = *registers;
    walk->thread_pointer = thread_pointer;
    process->walks++;
    uint64_t sp = registers->value[CPU_SP], top = stack_top(process, sp, thread_pointer);
    bool is_whole = memory_begin(process->memory, sp - CPU_RED_ZONE, top ? top : sp + STACK_TIP);
    return top && is_whole && !process->runtime_count;
}

void process_walk_copy(struct process *process, pid_t tid, struct sample *sample)
{
    *sample = (struct sample){.record.type = RECORD_SAMPLE, .tid = (uint32_t)tid};
    walk_sample(process_walk_state(process), sample);
}

void process_walk(struct process *process, pid_t tid, const struct registers *registers,
                  uint64_t thread_pointer, struct sample *sample)
{
    if (!thread_pointer && process->runtime_count)
        thread_pointer = host_libc_thread_pointer(process->memory, tid);
    process_copy(process, registers, thread_pointer);
    process_walk_copy(process, tid, sample);
    memory_end(process->memory);
}
