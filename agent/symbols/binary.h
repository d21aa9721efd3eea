/* One ELF file, as a source of names for native frames. A zeroed struct has none. */
#pragma once

#include "agent/os/file_view.h"
#include "agent/symbols/inlines.h"
#include "agent/symbols/symbols.h"
#include "preload/wire/record.h"

struct binary {
    char *label; /* in the name of a frame without a symbol */
    bool is_read;
    struct symbols symbols;
    struct inlines *inlines;
    struct table *unnamed;
};

/* Opens the file with this fingerprint that the process has loaded from `path`; -1 if it is gone.
 */
int binary_open(const struct file_view *view, uint64_t fingerprint, const char *path);

/* Reads the names, unless that is done: from the file and its debug file, or else from the
 * process's memory at `start`. */
void binary_read(struct binary *binary, const struct file_view *view, uint64_t fingerprint,
                 const char *path, uint64_t start);

void binary_release(struct binary *binary);

/* The symbol of a FRAME_NATIVE, or NULL. */
const char *binary_symbol(struct binary *binary, const struct frame *frame);

/* The symbol, or else a name such as [lua5.4+0x1c2d0]. */
const char *binary_name(struct binary *binary, const struct frame *frame);
