#include "agent/snapshot/machines.h"

#include "agent/observe/memory_scan.h"
#include "preload/walk/walker.h"

struct visitor {
    struct process *process;
    const struct skynet *skynet;
    machine_visitor *visit;
    void *context;
};

bool machines_are_possible(const struct process *process)
{
    for (unsigned i = 0; i < process->runtime_count; i++)
        if (process->runtimes[i].walker->coroutines)
            return true;
    return false;
}

static void search_piece(uint64_t address, const uint8_t *bytes, size_t size, void *context)
{
    const struct visitor *visitor = context;
    struct walk *walk = process_walk_state(visitor->process);
    for (unsigned i = 0; i < walk->runtime_count; i++) {
        const struct runtime *runtime = &walk->runtimes[i];
        const struct coroutine_reader *reader = runtime->walker->coroutines;
        for (size_t at = 0; reader && at < size; at += sizeof(uint64_t))
            if (reader->is_main_state(walk, runtime, address + at, bytes + at))
                visitor->visit(runtime, address + at, visitor->context);
    }
}

static void visit_service(const struct skynet_service *service, void *context)
{
    const struct visitor *visitor = context;
    if (service->main_state)
        visitor->visit(visitor->skynet->runtime, service->main_state, visitor->context);
}

bool machines_search(struct machine_search *search, struct skynet *skynet, struct process *process,
                     uint64_t deadline_ns, machine_visitor *visit, void *context)
{
    struct visitor visitor = {process, skynet, visit, context};
    bool has_table = skynet_find(skynet, process);
    if (!search->is_begun || search->is_by_table != has_table)
        *search = (struct machine_search){.is_by_table = has_table};
    search->next =
        has_table
            ? skynet_each(skynet, (uint32_t)search->next, deadline_ns, visit_service, &visitor)
            : memory_scan_from(process, search->next, deadline_ns, search_piece, &visitor);
    search->is_begun = search->next != 0;
    return !search->is_begun;
}
