#include "agent/source/await/birth_log.h"

#include "preload/wire/attach.h"
#include "preload/wire/births.h"
#include "wire_version.h"

#define BLOCK_BITS ((UINT64_C(1) << BIRTHS_LAP_SHIFT) - 1 - BIRTHS_FLAGS)

enum {
    BATCH = 512
};

static uint64_t find(struct process *process)
{
    const struct loaded_module *library = modules_find(&process->modules, process->library);
    uint64_t address = library ? module_export(process->memory, &library->module, ATTACH_PORT) : 0;
    struct attach_port port;
    return address && memory_read_now(process->memory, address, &port, sizeof port) &&
                   port.version == WIRE_VERSION
               ? port.births
               : 0;
}

/* An entry that is numbered but not yet stored is waited for once. An old one that is not there
 * has been written over. */
void birth_log_read(struct birth_log *log, struct process *process,
                    void (*take)(uint64_t block, unsigned flags, void *context), void *context)
{
    uint64_t count, entries[BATCH];
    if (!log->address && process->library)
        log->address = find(process);
    if (!log->address || !memory_read_now(process->memory, log->address, &count, sizeof count))
        return;
    if (count - log->next > BIRTHS_KEPT)
        log->next = count > BIRTHS_KEPT ? count - BIRTHS_KEPT : 0;
    while (log->next < count) {
        uint64_t first = log->next % BIRTHS_KEPT, size = count - log->next;
        size = size < BIRTHS_KEPT - first ? size : BIRTHS_KEPT - first;
        size = size < BATCH ? size : BATCH;
        if (!memory_read_now(process->memory,
                             log->address + offsetof(struct births, entries) + first * sizeof count,
                             entries, size * sizeof count))
            return;
        for (uint64_t i = 0; i < size; i++, log->next++) {
            if (!((entries[i] ^ births_lap(log->next)) >> BIRTHS_LAP_SHIFT))
                take(entries[i] & BLOCK_BITS, entries[i] & BIRTHS_FLAGS, context);
            else if (count - log->next <= BATCH && (log->was_stuck = !log->was_stuck))
                return;
        }
    }
}
