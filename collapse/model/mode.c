#include "collapse/model/mode.h"

#include "collapse/base/buffer.h"

#include <stdlib.h>
#include <string.h>

const struct profile_mode modes[] = {
    {
        .name = "cpu",
        .help = "",
        .unit = UNIT_SAMPLES,
        .counts = MODE_COUNTS_CPU,
        .title = "CPU",
        .weights = "CPU samples",
        .amount = "of CPU time",
        .pprof_type = "cpu",
        .push_api = {"process_cpu", "cpu", .has_period = true},
    },
    {
        .name = "offcpu",
        .help = " (time blocked)",
        .unit = UNIT_MICROSECONDS,
        .counts = MODE_COUNTS_WAITS,
        .title = "Off-CPU",
        .weights = "off-CPU microseconds",
        .amount = "off the CPU",
        .when_empty = "no thread was seen to block: try --mode cpu",
        /* Pyroscope's /ingest rejects a sample type with a `-`, and files one that contains "cpu"
         * under CPU time. */
        .pprof_type = "blocked",
        .push_api = {"off_cpu", "off_cpu", .has_period = false},
    },
    {
        .name = "wall",
        .help = " (both)",
        .unit = UNIT_MICROSECONDS,
        .counts = MODE_COUNTS_CPU | MODE_COUNTS_WAITS,
        .shows_state = true,
        .title = "Wall-clock",
        .weights = "wall-clock microseconds",
        .amount = "of thread time",
        .when_empty = "no thread was seen before the process ended",
        .pprof_type = "wall",
        .push_api = {"wall", "wall", .has_period = true},
    },
    {
        .name = "await",
        .help = " (coroutines' waits)",
        .unit = UNIT_MICROSECONDS,
        .counts = MODE_COUNTS_SUSPENDED,
        .title = "Await",
        .weights = "microseconds suspended",
        .amount = "suspended",
        .when_empty = "no Lua coroutine was seen to wait; --mode offcpu shows threads that do",
        .pprof_type = "await",
        .push_api = {"await", "await", .has_period = false},
    },
    {
        .name = "alloc",
        .help = " (bytes allocated)",
        .unit = UNIT_BYTES,
        .counts = MODE_COUNTS_ALLOCATIONS,
        .title = "Allocation",
        .weights = "allocated bytes",
        .amount = "allocated",
        .pprof_type = "alloc_space",
        .pprof_count_type = "alloc_objects",
        .push_api = {"memory", "alloc_space", .has_period = true},
    },
    {
        .name = "live",
        .help = " (those still in use)",
        .unit = UNIT_BYTES,
        .counts = MODE_COUNTS_ALLOCATIONS | MODE_COUNTS_RELEASES,
        .title = "Live memory",
        .weights = "live bytes",
        .amount = "still in use",
        .pprof_type = "inuse_space",
        .pprof_count_type = "inuse_objects",
        .push_api = {"memory", "inuse_space", .has_period = true},
    },
    {0},
};

const struct profile_mode *mode_named(const char *name, struct error *error)
{
    for (const struct profile_mode *mode = modes; mode->name; mode++)
        if (strcmp(mode->name, name) == 0)
            return mode;
    char *names = mode_list(false);
    error_set(error, "--mode takes %s, not '%s'", names, name);
    free(names);
    return NULL;
}

const struct profile_mode *mode_counting(unsigned counts)
{
    for (const struct profile_mode *mode = modes; mode->name; mode++)
        if (mode->counts == counts)
            return mode;
    return NULL;
}

char *mode_list(bool with_help)
{
    struct buffer list = {0};
    for (const struct profile_mode *mode = modes; mode->name; mode++) {
        buffer_append_text(&list, mode == modes ? "" : mode[1].name ? ", " : " or ");
        buffer_append_text(&list, mode->name);
        buffer_append_text(&list, with_help ? mode->help : "");
    }
    return list.bytes;
}
