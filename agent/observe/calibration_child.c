#include "agent/observe/calibration_child.h"

#include "agent/libc/host_libc.h"
#include "agent/observe/inert_copy.h"
#include "agent/os/child.h"
#include "agent/os/confine.h"
#include "agent/os/library_path.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (20 * SECOND)

/* The child's descriptors. It reaches files through them, since its user may have no way there. */
#define CHILD_LIBRARY 4
#define CHILD_COPY 5
#define CHILD_ROOT 6
#define QUOTED(text) #text
#define NUMBER(fd) QUOTED(fd)
#define PATH_OF(fd) "/proc/self/fd/" NUMBER(fd)

enum {
    MAX_SEARCH_PATH = 32 << 10
};

struct calibration {
    struct child child;
    const struct program_identity *owner;
    bool binds_now;
    char *loader;
    struct buffer search_path;
    uint64_t module;
    struct facts *facts;
};

static void add_folder(struct buffer *list, const char *root, const char *file)
{
    const char *slash = strrchr(file, '/');
    if (!slash || strpbrk(file, ":;$") || list->size > MAX_SEARCH_PATH)
        return;
    char *entry = alloc_format(":%s%.*s/", root, (int)(slash - file), file);
    size_t size = strlen(entry);
    const char *found = list->bytes;
    while (found && (found = strstr(found, entry)) && found[size] && found[size] != ':')
        found += size;
    if (!found)
        buffer_append_text(list, entry);
    free(entry);
}

static void run_loader(void *context)
{
    const struct calibration *calibration = context;
    char *folders = calibration->search_path.size ? calibration->search_path.bytes + 1 : "";
    char *copy = PATH_OF(CHILD_COPY);
    char *arguments[] = {calibration->loader, "--library-path", folders, copy, NULL};
    char *environment[] = {"LD_PRELOAD=" PATH_OF(CHILD_LIBRARY),
                           CALIBRATE_VARIABLE "=" NUMBER(CHILD_REPLY), NULL, NULL};
    /* A copy made from memory has used import slots, which lazy binding would build on. */
    if (calibration->binds_now)
        environment[2] = "LD_BIND_NOW=1";
    if (chdir("/") == 0 && confine_self(calibration->owner->uid, calibration->owner->gid))
        execve(calibration->loader, arguments, environment);
}

static void take_facts(const void *reply, void *context)
{
    const struct calibration *calibration = context;
    const struct facts *facts = reply;
    if (facts->module == calibration->module)
        *calibration->facts = *facts;
}

static void explain(int messages, int status, struct error *error)
{
    char said[200] = "";
    ssize_t size = pread(messages, said, sizeof said - 1, 0);
    const char *message = strstr(said, PATH_OF(CHILD_COPY) ": ");
    message = message ? strchr(message, ' ') + 1 : said;
    char *line = text_printable(message, strcspn(message, "\n"));
    if (size > 0)
        error_set(error, "%s", line);
    else if (WIFSIGNALED(status))
        error_set(error, "a trial load ended by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) == CHILD_NOT_STARTED)
        error_set(error, "cannot start a confined child for a trial load");
    else
        error_set(error, "a trial load ended with status %d", WEXITSTATUS(status));
    free(line);
}

static enum calibration_outcome try_loader(struct calibration *calibration, struct error *error)
{
    int status;
    calibration->facts->module = 0;
    enum child_outcome outcome = child_run(&calibration->child, &status);
    if (calibration->facts->module)
        return CALIBRATION_LEARNT;
    if (outcome == CHILD_FAILED)
        error_set(error, "cannot start a child: %s", strerror(errno));
    else if (outcome == CHILD_LATE)
        error_set(error, "a trial load did not end");
    else
        explain(calibration->child.messages, status, error);
    return outcome != CHILD_FAILED && status == 0 ? CALIBRATION_NO_RUNTIME : CALIBRATION_FAILED;
}

static const char *our_file(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

/* Our C library suits libluasamp.so and libunwind. A runtime built for a newer one needs its own.
 */
static enum calibration_outcome try_loaders(const struct process *process,
                                            struct calibration *calibration, struct error *error)
{
    const struct modules *modules = &process->modules;
    const struct loaded_module *theirs =
        modules_find(modules, proc_auxiliary(proc_live_thread(process->pid), AT_BASE));
    enum calibration_outcome outcome = CALIBRATION_FAILED;
    struct error later;
    for (int turn = 0; turn < (theirs ? 2 : 1) && outcome == CALIBRATION_FAILED; turn++) {
        calibration->loader = turn ? alloc_format(PATH_OF(CHILD_ROOT) "%s", theirs->path)
                                   : alloc_string(our_file((void *)getauxval(AT_BASE)));
        calibration->search_path = (struct buffer){0};
        if (!turn)
            add_folder(&calibration->search_path, "", our_file(host_libc_own_address()));
        for (size_t i = 0; i < modules->count; i++)
            add_folder(&calibration->search_path, PATH_OF(CHILD_ROOT), modules->items[i]->path);
        outcome = try_loader(calibration, turn ? &later : error);
        free(calibration->search_path.bytes);
        free(calibration->loader);
    }
    return outcome;
}

enum calibration_outcome calibration_child_run(const struct process *process,
                                               const struct loaded_module *loaded,
                                               struct facts *facts, struct error *error)
{
    const char *library = library_path(error);
    struct calibration calibration = {
        .owner = &process->program->identity, .module = loaded->module.fingerprint, .facts = facts};
    int copy = library ? inert_copy_make(process, loaded, &calibration.binds_now, error) : -1;
    if (copy < 0)
        return CALIBRATION_FAILED;
    calibration.child = (struct child){
        .work = run_loader,
        .take = take_facts,
        .context = &calibration,
        .reply_size = sizeof *facts,
        .patience_ns = PATIENCE,
        .messages = memfd_create("luasamp-messages", MFD_CLOEXEC),
        .files = {open(library, O_RDONLY | O_CLOEXEC), copy,
                  proc_open(proc_live_thread(process->pid), "root")},
        .file_count = CHILD_ROOT - CHILD_REPLY,
    };
    enum calibration_outcome outcome = try_loaders(process, &calibration, error);
    close(calibration.child.messages);
    for (int i = 0; i < calibration.child.file_count; i++)
        close(calibration.child.files[i]);
    return outcome;
}
