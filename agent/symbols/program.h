/* One run of one program in one process, and what its samples' keys stand for. */
#pragma once

#include "agent/os/file_view.h"
#include "agent/symbols/label_store.h"
#include "collapse/model/profile.h"
#include "preload/walk/names.h"

#include <sys/types.h>

/* What programs share: open ELF files, Lua sources, and the one name of each function. */
struct resolver;

struct resolver *resolver_new(void);
void resolver_free(struct resolver *resolver);

/* The labels that programs have defined. */
struct resolver_labels {
    struct label_store store;
    struct script_labels *rules; /* a session's, for whoever has only a program; or NULL */
};

struct resolver_labels *resolver_labels(struct resolver *resolver);

struct program_identity {
    pid_t pid; /* in our pid namespace */
    uid_t uid; /* files are opened with no more right than these have */
    gid_t gid;
    const char *name;      /* the root frame: the latest name of the process */
    const char *directory; /* where relative paths start, as the process sees it */
    uint64_t began_ns;     /* since the epoch; see source_names_find */
};

struct program {
    struct program_identity identity;
    uint64_t serial; /* no other program of this resolver has had it; never 0 */
    struct resolver *resolver;

    /* Private. */
    struct file_view view;
    char name[THREAD_NAME_SIZE + 1];
    char *executable;
    uint64_t name_due_ns; /* when to ask the kernel for the name again */
    struct table *strings;
    struct table *paths;    /* fingerprint -> its path */
    struct table *meanings; /* key -> struct meaning */
};

/* Files are looked for under the process's own root while it lives. */
struct program *program_new(struct resolver *resolver, const struct program_identity *identity);
void program_free(struct program *program);

/* Follows a process that renames itself. Its name is that of its first thread, which a sample of
 * that thread may bring. */
void program_update_name(struct program *program, const struct sample *sample);

/* `path` is as the process sees it, and `start` is where it is mapped. The file is used only if it
 * has this fingerprint; one that was replaced is read from /proc, or from the process's memory. */
void program_add_module(struct program *program, uint64_t fingerprint, const char *path,
                        uint64_t start);

/* Opens the file of a module that was added, and gives its path; -1 if it is gone. */
int program_open_module(const struct program *program, uint64_t fingerprint, const char **path);

bool program_knows(const struct program *program, uint64_t key);

/* Gives a warning for the user, or NULL. */
const char *program_define(struct program *program, const struct name *name);

/* A frame for text that the agent already has: a kernel symbol, a Go function, a state marker.
 * `file` may be NULL. */
struct frame program_frame(struct program *program, enum language language, const char *text,
                           const char *file, uint32_t line);

/* The text of a key, such as a service's; NULL if it is unknown. */
const char *program_text(const struct program *program, uint64_t key);

enum {
    PROGRAM_MAX_INLINED = 16
};

/* Names a frame: more than one where calls were inlined, leaf first. With `lines` a script frame
 * shows its current line. Returns how many. The strings are raw, and hold until the program is
 * freed. */
size_t program_resolve(struct program *program, const struct frame *frame, bool lines,
                       struct profile_frame out[PROGRAM_MAX_INLINED]);
