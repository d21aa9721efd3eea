/* A goroutine that is not running has its sp and ip saved in its struct g. It may wake, or have
 * its stack moved, while we walk it: the struct is read again afterwards. That misses one
 * which has run and waits in the same place again, so a walk that fails must fail twice. */
#include "agent/runtime/go/goroutines.h"

#include "agent/os/proc.h"
#include "agent/runtime/go/frames.h"
#include "agent/runtime/go/globals.h"
#include "collapse/base/alloc.h"
#include "preload/walk/names.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define START_PATIENCE (2 * SECOND)

enum {
    STATUS_RUNNABLE = 1,
    STATUS_SYSTEM_CALL = 3,
    STATUS_WAITING = 4,
    STATUS_PREEMPTED = 9,
    STATUS_LEAKED = 10,
    STATUS_BEING_SCANNED = 0x1000,

    MAX_GOROUTINES = 1 << 24,
    STRING_SIZE = 16,
    ATTEMPTS = 3,
};

static const struct runtime *runtime_of(struct process *process)
{
    const struct walk *walk = process_walk_state(process);
    for (unsigned i = 0; i < walk->runtime_count; i++)
        if (strcmp(walk->runtimes[i].walker->name, GO_WALKER) == 0)
            return &walk->runtimes[i];
    return NULL;
}

static bool give_up(struct goroutines *goroutines, struct process *process,
                    const struct runtime *runtime, const char *cause)
{
    char text[256];
    snprintf(text, sizeof text, "%s: %s, so the profile shows threads and not goroutines",
             runtime->facts->version, cause);
    names_warn(process_walk_state(process), text);
    goroutines->is_given_up = true;
    return false;
}

bool goroutines_find(struct goroutines *goroutines, struct process *process)
{
    const struct runtime *runtime = runtime_of(process);
    if (!runtime || goroutines->is_given_up)
        return false;
    if (goroutines->list)
        return true;
    uint64_t entry = proc_auxiliary(process->pid, AT_ENTRY);
    if (entry && !module_contains(&runtime->module, entry))
        return give_up(goroutines, process, runtime, "Go runs here as a library");
    const struct go_release *release = go_release(runtime->facts->version);
    if (!release)
        return give_up(goroutines, process, runtime, "only Go " GO_KNOWN_RELEASES " are known");

    struct go_tables tables;
    if (go_sites_tables(process->memory, runtime, &tables))
        goroutines->list = go_find_goroutines(&tables, release);
    if (goroutines->list)
        goroutines->reasons = go_find_wait_reasons(&tables);
    else if (!goroutines->first_search_ns)
        goroutines->first_search_ns = clock_now();
    else if (clock_now() - goroutines->first_search_ns > START_PATIENCE)
        return give_up(goroutines, process, runtime, "its list of goroutines was not found");
    return true;
}

/* What tells one wait of a goroutine from the next. Has no padding. */
struct standing {
    uint64_t id, status, reason, sp, pc, link, thread;
};

static bool read_standing(struct memory *memory, const struct go_release *release, uint64_t address,
                          struct standing *standing)
{
    uint8_t g[GO_G_SIZE_READ];
    if (!memory_read_now(memory, address, g, sizeof g))
        return false;
    uint32_t status = bytes_u32(g, release->g_status) & ~(uint32_t)STATUS_BEING_SCANNED;
    bool in_call = status == STATUS_SYSTEM_CALL;
    *standing = (struct standing){
        .id = bytes_u64(g, release->g_id),
        .status = status,
        .reason = g[release->g_wait_reason],
        .sp = bytes_u64(g, in_call ? release->g_syscall_sp : GO_G_SAVED_SP),
        .pc = bytes_u64(g, in_call ? release->g_syscall_sp + 8u : GO_G_SAVED_PC),
        .link = in_call ? 0 : go_saved_link(g, release),
        .thread = bytes_u64(g, GO_G_THREAD),
    };
    return standing->sp >= bytes_u64(g, GO_G_STACK_LOW) &&
           standing->sp < bytes_u64(g, GO_G_STACK_HIGH);
}

struct census {
    const struct goroutines *goroutines;
    struct process *process;
    const struct runtime *runtime;
    const struct go_release *release;
};

static bool describe(const struct census *census, const struct standing *standing,
                     struct goroutine *goroutine)
{
    struct memory *memory = census->process->memory;
    uint64_t reasons = census->goroutines->reasons, thread = 0;
    goroutine->reason[0] = '\0';
    switch (standing->status) {
    case STATUS_WAITING:
    case STATUS_LEAKED:
        goroutine->state = GOROUTINE_PARKED;
        if (reasons && !go_read_string(memory, reasons + standing->reason * STRING_SIZE,
                                       goroutine->reason, sizeof goroutine->reason))
            goroutine->reason[0] = '\0';
        /* One that still has a thread is working on that thread's stack, as for the collector. */
        return !standing->thread;
    case STATUS_RUNNABLE:
    case STATUS_PREEMPTED:
        goroutine->state = GOROUTINE_RUNNABLE;
        return true;
    case STATUS_SYSTEM_CALL:
        goroutine->state = GOROUTINE_IN_SYSTEM_CALL;
        if (!memory_u64(memory, standing->thread + census->release->m_thread_id, &thread))
            return false;
        goroutine->thread = (pid_t)thread;
        return true;
    default:
        return false;
    }
}

static bool walked_only_housekeeping(const struct census *census)
{
    const struct walk *walk = process_walk_state(census->process);
    for (uint32_t i = 0; i < walk->native_count; i++) {
        const struct go_site *site = go_site_of(walk->memory, census->runtime, &walk->native[i]);
        if (!site || !site->is_housekeeping)
            return false;
    }
    return true;
}

/* The saved ip is a return address, except in a goroutine that has yet to start. */
static uint64_t instruction_of(const struct census *census, uint64_t pc)
{
    const struct go_site *site =
        go_site_of(census->process->memory, census->runtime,
                   &(struct native_frame){.ip = pc, .flags = NATIVE_INTERRUPTED});
    return site && census->runtime->module.base + site->function == pc ? pc : pc - 1;
}

static bool read_goroutine(const struct census *census, uint64_t address,
                           struct goroutine *goroutine)
{
    struct memory *memory = census->process->memory;
    bool has_failed = false;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct standing before, after;
        if (!read_standing(memory, census->release, address, &before) ||
            !describe(census, &before, goroutine))
            return false;
        struct registers registers =
            go_parked_registers(before.sp, instruction_of(census, before.pc), before.link);
        process_walk(census->process, 0, &registers, address, goroutine->sample);
        if (!read_standing(memory, census->release, address, &after) ||
            memcmp(&before, &after, sizeof before) != 0)
            continue;
        if (has_failed || !(goroutine->sample->flags & SAMPLE_NATIVE_FAILED)) {
            goroutine->is_housekeeping = walked_only_housekeeping(census);
            return true;
        }
        has_failed = true;
    }
    return false;
}

void goroutines_each(const struct goroutines *goroutines, struct process *process,
                     void (*visit)(struct goroutine *goroutine, void *context), void *context)
{
    struct memory *memory = process->memory;
    const struct runtime *runtime = runtime_of(process);
    uint64_t slice[2];
    if (!runtime || !goroutines->list ||
        !memory_read_now(memory, goroutines->list, slice, sizeof slice) ||
        slice[1] > MAX_GOROUTINES)
        return;
    const struct runtime kept = *runtime;
    struct census census = {goroutines, process, &kept, go_release(runtime->facts->version)};
    uint64_t *addresses = alloc_zeroed(slice[1] + 1, sizeof *addresses);
    union sample_buffer buffer;
    struct goroutine goroutine = {.sample = &buffer.sample};
    if (memory_read_now(memory, slice[0], addresses, slice[1] * sizeof *addresses))
        for (size_t i = 0; i < slice[1]; i++)
            if (read_goroutine(&census, addresses[i], &goroutine))
                visit(&goroutine, context);
    free(addresses);
}

bool goroutines_walked_go(struct process *process)
{
    const struct runtime *runtime = runtime_of(process);
    const struct walk *walk = process_walk_state(process);
    for (uint32_t i = 0; runtime && i < walk->native_count; i++)
        if (go_site_of(walk->memory, runtime, &walk->native[i]))
            return true;
    return false;
}
