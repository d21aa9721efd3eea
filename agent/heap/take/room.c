#include "agent/heap/take/room.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNKNOWN UINT64_MAX

enum {
    KIB = 1024,
    STRICT_OVERCOMMIT = 2,
};

/* The files of a controller, in one version of cgroups. */
struct controller {
    const char *name; /* in /proc/PID/cgroup, and of its folder; "" in version 2 */
    const char *limit, *usage;
    const char *reclaimable; /* a line of memory.stat */
};

/* The number on the first line that begins with the label. */
static uint64_t read_number(const char *folder, const char *name, const char *label)
{
    char *path = alloc_format("%s/%s", folder, name), *line = NULL;
    FILE *file = fopen(path, "re");
    uint64_t number = UNKNOWN;
    for (size_t capacity = 0; file && number == UNKNOWN && getline(&line, &capacity, file) > 0;) {
        char *start = line + strlen(label), *end;
        uint64_t found = text_starts_with(line, label) ? strtoull(start, &end, 10) : UNKNOWN;
        number = found != UNKNOWN && end != start ? found : UNKNOWN;
    }
    if (file)
        fclose(file);
    free(line);
    free(path);
    return number;
}

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit == UNKNOWN || used == UNKNOWN ? UNKNOWN : limit - least(limit, used);
}

static uint64_t room_in_folder(const char *folder, const struct controller *controller)
{
    uint64_t used = read_number(folder, controller->usage, "");
    uint64_t cache =
        controller->reclaimable ? read_number(folder, "memory.stat", controller->reclaimable) : 0;
    return left_of(read_number(folder, controller->limit, ""),
                   cache == UNKNOWN ? used : left_of(used, cache));
}

/* A container may see its own cgroup at the top, and the folders below that not at all. */
static uint64_t room_along(const char *root, const char *path, const struct controller *controller)
{
    char *folder = alloc_format("%s/sys/fs/cgroup/%s%s", root, controller->name, path);
    const char *top = folder + strlen(folder) - strlen(path);
    uint64_t room = room_in_folder(folder, controller);
    for (char *slash; (slash = strrchr(folder, '/')) >= top;) {
        *slash = '\0';
        room = least(room, room_in_folder(folder, controller));
    }
    free(folder);
    return room;
}

static uint64_t room_under(const char *root, pid_t pid, const struct controller *controllers)
{
    char *path = alloc_format("%s/proc/%d/cgroup", root, pid), *line = NULL;
    FILE *file = fopen(path, "re");
    uint64_t room = UNKNOWN;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        const char *name = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (const struct controller *at = controllers; group && at->name; at++)
            if (strcmp(at->name, name) == 0)
                room = least(room, room_along(root, group, at));
    }
    if (file)
        fclose(file);
    free(line);
    free(path);
    return room;
}

uint64_t room_in_cgroups(const char *root, pid_t pid)
{
    static const struct controller controllers[] = {
        {"", "memory.max", "memory.current", "inactive_file "},
        {"", "memory.high", "memory.current", "inactive_file "},
        {"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
        {0}};
    return room_under(root, pid, controllers);
}

uint64_t room_for_tasks(const char *root, pid_t pid)
{
    static const struct controller controllers[] = {
        {"", "pids.max", "pids.current", NULL}, {"pids", "pids.max", "pids.current", NULL}, {0}};
    return room_under(root, pid, controllers);
}

static uint64_t status_bytes(pid_t pid, const char *label)
{
    uint64_t number = read_number(proc_path(pid, ".").text, "status", label);
    return number == UNKNOWN ? 0 : number * KIB;
}

static uint64_t room_under_limit(unsigned resource, const char *label)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
               ? left_of(limit.rlim_cur, status_bytes(getpid(), label))
               : UNKNOWN;
}

struct room room_of_luasamp(void)
{
    uint64_t available = read_number("/proc", "meminfo", "MemAvailable:");
    const struct room rooms[] = {
        {available == UNKNOWN ? UNKNOWN : available * KIB, "the machine"},
        {room_in_cgroups("", getpid()), "luasamp's cgroup"},
        {room_under_limit(RLIMIT_AS, "VmSize:"), "`ulimit -v`"},
        {room_under_limit(RLIMIT_DATA, "VmData:"), "`ulimit -d`"},
    };
    struct room room = rooms[0];
    for (size_t i = 1; i < sizeof rooms / sizeof *rooms; i++)
        room = rooms[i].bytes < room.bytes ? rooms[i] : room;
    return room;
}

uint64_t room_used_by(pid_t pid)
{
    pid_t id = proc_live_thread(pid);
    uint64_t resident = status_bytes(id, "RssAnon:"); /* since Linux 4.5 */
    return (resident ? resident : status_bytes(id, "VmRSS:")) + status_bytes(id, "VmSwap:");
}

bool room_is_reserved_strictly(void)
{
    return read_number("/proc/sys/vm", "overcommit_memory", "") == STRICT_OVERCOMMIT;
}
