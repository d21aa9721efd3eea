#include "agent/snapshot/suspended.h"

#include "agent/observe/stack.h"
#include "agent/runtime/skynet/callee.h"

#include <string.h>

enum {
    MOST_READINGS = 4
};

static enum coroutine_state read_once(struct process *process, const struct runtime *runtime,
                                      uint64_t state, struct sample *sample)
{
    struct walk *walk = process_walk_state(process);
    memory_begin(walk->memory, 0, 0);
    enum coroutine_state found = runtime->walker->coroutines->look(walk, runtime, state, true);
    if (found == COROUTINE_WAITING && settings_want_labels(walk->settings))
        walk_labels(walk);
    memory_end(walk->memory);
    memset(sample, 0, sizeof *sample);
    walk->registers = (struct registers){0};
    walk_merge(walk, sample);
    return found;
}

enum coroutine_state suspended_read(struct process *process, const struct skynet *skynet,
                                    const struct runtime *runtime, uint64_t state, bool is_still,
                                    struct sample *sample)
{
    static union sample_buffer earlier;
    enum coroutine_state found = read_once(process, runtime, state, sample);
    for (unsigned readings = 1; !is_still && found == COROUTINE_WAITING; readings++) {
        if (readings == MOST_READINGS)
            return COROUTINE_OTHER;
        memcpy(&earlier, sample, stack_size(sample));
        found = read_once(process, runtime, state, sample);
        if (memcmp(&earlier, sample, stack_size(sample)) == 0)
            break;
    }
    if (sample->labels.of[WIRE_LABEL_HANDLE])
        skynet_name_callee(skynet->runtime && skynet->storage ? skynet : NULL, process->program,
                           sample);
    return found;
}
