#include "agent/heap/take/take.h"

#include "agent/heap/take/room.h"
#include "agent/os/access.h"
#include "collapse/model/weight.h"

enum {
    SPARE_BYTES = 16 << 20,
    SPARE_TASKS = 4,
};

/* The copy, and the analysis of a heap of very small objects. While the child lives, the process
 * may instead write to all its pages, which doubles them. */
static uint64_t bytes_needed(uint64_t size)
{
    return 2 * size + SPARE_BYTES;
}

static bool may_fork(const struct taking *taking, struct error *reason)
{
    pid_t pid = taking->process->pid;
    if (room_in_cgroups("", pid) < taking->size + SPARE_BYTES)
        return error_set(reason, "its cgroup has no memory to spare for a fork");
    if (room_for_tasks("", pid) < SPARE_TASKS)
        return error_set(reason, "its cgroup has no task to spare for a fork");
    if (room_is_reserved_strictly())
        return error_set(reason,
                         "with vm.overcommit_memory=2 a fork could make its allocations fail");
    return true;
}

bool take_image(struct taking *taking, struct error *error)
{
    pid_t pid = taking->process->pid;
    if (!access_may_trace(pid, error))
        return false;
    struct room room = room_of_luasamp();
    taking->size = room_used_by(pid);
    if (room.bytes < bytes_needed(taking->size))
        return error_set(error,
                         "a snapshot of process %d may need %s of memory, and %s leaves %s: make "
                         "room, or use `luasamp record --mode live`",
                         pid, weight_size((double)bytes_needed(taking->size)).text, room.limit,
                         weight_size((double)room.bytes).text);
    if (may_fork(taking, &taking->not_forked) && take_by_fork(taking, &taking->not_forked)) {
        taking->not_forked.text[0] = '\0';
        return true;
    }
    if (taking->progress)
        taking->progress("stopping the process to copy it");
    return take_by_stop(taking, error);
}
