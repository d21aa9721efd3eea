/* A run of luasamp, told apart from any later process with its id. */
#pragma once

#include <stdint.h>

struct attach_owner {
    uint64_t pid, start_time, pid_namespace;
};
