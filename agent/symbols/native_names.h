/* One ELF file, as a source of names for native frames. A zeroed struct has none. */
#pragma once

#include "agent/os/file_view.h"
#include "agent/symbols/inlines.h"
#include "agent/symbols/symbol_table.h"
#include "preload/wire/record.h"

struct native_names {
    char *label; /* in the name of a frame without a symbol */
    bool is_read;
    struct symbol_table symbols;
    struct inlines *inlines;
    struct table *unnamed;
};

/* Reads the names, unless that is done: from the file and its debug file, or else from the
 * process's memory at `start`. */
void native_names_read(struct native_names *names, const struct file_view *view,
                       uint64_t fingerprint, const char *path, uint64_t start);

void native_names_release(struct native_names *names);

/* The symbol of a FRAME_NATIVE, or NULL. */
const char *native_names_symbol(struct native_names *names, const struct frame *frame);

/* The symbol, or else a name such as [lua5.4+0x1c2d0]. */
const char *native_names_label(struct native_names *names, const struct frame *frame);
