#include "agent/os/cpu_clocks.h"

#include "agent/os/proc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>
#include <unistd.h>

static bool read_clock(pid_t pid, enum clock_account account, uint64_t *time_ns)
{
    struct timespec time;
    if (clock_gettime(clock_of_process(pid, account), &time) != 0)
        return false;
    *time_ns = clock_nanoseconds(time);
    return true;
}

bool cpu_clocks_read(pid_t pid, struct cpu_clocks *clocks)
{
    *clocks = (struct cpu_clocks){0};
    if (!read_clock(pid, CLOCK_BY_SCHEDULER, &clocks->used_ns) ||
        !read_clock(pid, CLOCK_BY_TICKS, &clocks->ticked_ns))
        return false;
    char *text = proc_read(pid, "stat").bytes;
    bool is_there = text && proc_stat_name(text, clocks->name, sizeof clocks->name);
    if (is_there) {
        uint64_t unit_ns = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
        clocks->children_ns = unit_ns * (proc_stat_field(text, STAT_CHILDREN_USER_TIME) +
                                         proc_stat_field(text, STAT_CHILDREN_SYSTEM_TIME));
        clocks->began_ns = unit_ns * proc_stat_field(text, STAT_START_TIME);
    }
    free(text);
    return is_there;
}
