/* The names that Lua source files give their functions. */
#pragma once

#include "agent/os/file_view.h"
#include "preload/walk/names.h"

/* A cache of the files that have been read. A zeroed one is empty. */
struct source_names {
    struct table *files; /* a version of a file -> struct outline */
    size_t kept_size;
};

void source_names_clear(struct source_names *sources);

enum source_answer {
    SOURCE_NAMES,   /* "M.run", or "<anonymous>" */
    SOURCE_SILENT,  /* it is unreadable or bytecode, or has several functions on that line */
    SOURCE_DIFFERS, /* it is not shown to be the running code */
};

/* Where a VM keeps no trace of a function's name, a path that has changed since `began_ns` may
 * lead to a file in which only that name differs. So it is not believed. */
enum source_answer source_names_find(struct source_names *sources, const struct file_view *view,
                                     const char *path, const struct name *running,
                                     uint64_t began_ns, char name[NAME_MAX_SIZE]);
