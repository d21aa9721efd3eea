/* The names that Lua source files give their functions. */
#pragma once

#include "agent/os/file_view.h"
#include "preload/walk/names.h"

struct sources;

struct sources *sources_new(void);
void sources_free(struct sources *sources);

enum source_answer {
    SOURCE_NAMES,   /* "M.run", or "<anonymous>" */
    SOURCE_SILENT,  /* it is unreadable or bytecode, or has several functions on that line */
    SOURCE_DIFFERS, /* it is not shown to be the running code */
};

/* Where a VM keeps no trace of a function's name, a path that has changed since `began_ns` may
 * lead to a file in which only that name differs. So it is not believed. */
enum source_answer sources_name(struct sources *sources, const struct file_view *view,
                                const char *path, const struct name *running, uint64_t began_ns,
                                char name[NAME_MAX_SIZE]);
