/* What a VM says of a Lua function: a name that needs no source file, and evidence for judging one.
 */
#pragma once

#include "preload/walk/lua/holders.h"

struct description {
    char name[NAME_MAX_SIZE];
    uint64_t digest; /* of the holders' names, in any order */
    size_t evidence_size;
    char evidence[EVIDENCE_MAX_SIZE];
};

void describe_function(const struct heap *heap, const struct holders *holders, bool is_file,
                       struct description *description);
