/* A runtime is calibrated in a throwaway child, which loads an inert copy of its file together with
 * libluasamp.so and ends before any main. What that leaves open is learnt from the file. */
#include "agent/observe/runtime_facts.h"

#include "agent/libc/host_libc.h"
#include "agent/observe/file_facts.h"
#include "agent/observe/inert_copy.h"
#include "agent/os/child.h"
#include "agent/os/confine.h"
#include "agent/os/kernel.h"
#include "agent/os/library_path.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "preload/walk/puc/facts.h"
#include "preload/walk/walker.h"
#include "preload/wire/clock.h"
#include "preload/wire/executable.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

enum calibration_outcome {
    CALIBRATION_FAILED,
    CALIBRATION_NO_RUNTIME, /* no calibrator knows the file */
    CALIBRATION_LEARNT,     /* the facts may still state a problem */
};

struct calibration {
    struct child child;
    const struct program_identity *owner;
    struct inert_copy copy;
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
    /* musl's loader runs no constructor before an entry point asks it to, and a library has none.
     */
    if (calibration->copy.is_for_musl && !calibration->copy.is_musl_program) {
        arguments[3] = PATH_OF(CHILD_LIBRARY);
        environment[0] = "LD_PRELOAD=" PATH_OF(CHILD_COPY);
    }
    /* A copy made from memory has used import slots, which lazy binding would build on. */
    if (calibration->copy.is_from_memory)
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

/* Its path, or NULL. */
static const char *find_musl(const struct process *process)
{
    for (size_t i = 0; i < process->modules.count; i++)
        if (host_libc_is_musl(process->memory, &process->modules.items[i]->module))
            return process->modules.items[i]->path;
    return NULL;
}

/* Our C library suits libluasamp.so, unless we are static. A runtime built for a newer one, or for
 * musl, needs its own. */
static enum calibration_outcome try_loaders(const struct process *process,
                                            struct calibration *calibration, struct error *error)
{
    const struct modules *modules = &process->modules;
    bool is_musl = calibration->copy.is_for_musl;
    const struct loaded_module *named =
        modules_find(modules, proc_auxiliary(proc_live_thread(process->pid), AT_BASE));
    const char *theirs = is_musl ? find_musl(process) : named ? named->path : NULL;
    enum calibration_outcome outcome = CALIBRATION_FAILED;
    struct error later;
    const int first = is_musl || !getauxval(AT_BASE);
    error_set(error, "its loader cannot be found");
    for (int turn = first; turn < (theirs ? 2 : 1) && outcome == CALIBRATION_FAILED; turn++) {
        calibration->loader = turn ? alloc_format(PATH_OF(CHILD_ROOT) "%s", theirs)
                                   : alloc_string(our_file((void *)getauxval(AT_BASE)));
        calibration->search_path = (struct buffer){0};
        if (!turn)
            add_folder(&calibration->search_path, "", our_file(host_libc_own_address()));
        for (size_t i = 0; i < modules->count; i++)
            add_folder(&calibration->search_path, PATH_OF(CHILD_ROOT), modules->items[i]->path);
        outcome = try_loader(calibration, turn > first ? &later : error);
        free(calibration->search_path.bytes);
        free(calibration->loader);
    }
    return outcome;
}

static enum calibration_outcome calibrate(const struct process *process,
                                          const struct loaded_module *loaded, struct facts *facts,
                                          struct error *error)
{
    bool is_musl = find_musl(process);
    const char *library = library_path_for(is_musl ? LIBC_MUSL : LIBC_GLIBC, error);
    struct calibration calibration = {.owner = &process->program->identity,
                                      .copy.is_for_musl = is_musl,
                                      .module = loaded->module.fingerprint,
                                      .facts = facts};
    int copy = library ? inert_copy_make(process, loaded, &calibration.copy, error) : -1;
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

/* A file that exports one of these is worth a calibration. */
static const char *const telltales[] = {"lua_gettop", "lua_newstate", PUC_MANGLED_GETTOP,
                                        "perl_run"};

static bool may_be_runtime(struct memory *memory, const struct module *module)
{
    for (size_t i = 0; i < sizeof telltales / sizeof *telltales; i++)
        if (module_export(memory, module, telltales[i]))
            return true;
    return false;
}

/* The child ran the target's code, so its words are not trusted. */
static void make_printable(char *text, size_t capacity)
{
    char *printable = text_printable(text, strnlen(text, capacity));
    snprintf(text, capacity, "%s", printable);
    free(printable);
}

static void explain_failure(const struct process *process, const struct error *error,
                            struct facts *facts)
{
    struct proc_path program = proc_path(proc_live_thread(process->pid), "exe");
    enum executable_kind kind = executable_judge(AT_FDCWD, program.text);
    const char *fix =
        !kernel_suffices(&(struct error){0}) ? "use a newer kernel"
        : executable_loads(kind) && library_path_for((enum libc_kind)kind, &(struct error){0})
            ? "start it with `luasamp record --engine signal -- COMMAND`"
        : kind == EXECUTABLE_MUSL && LIBC_HAS_MUSL_PORT
            ? "install " LIBC_MUSL_LIBRARY
            : "use a build that is linked dynamically with this machine's glibc";
    snprintf(facts->problem, sizeof facts->problem,
             "its layout cannot be learnt from outside (%.140s): %s", error->text, fix);
}

static struct facts *learn(const struct process *process, const struct loaded_module *loaded)
{
    struct facts *facts = alloc_zeroed(1, sizeof *facts);
    struct error error;
    bool is_tried = may_be_runtime(process->memory, &loaded->module);
    enum calibration_outcome outcome =
        is_tried ? calibrate(process, loaded, facts, &error) : CALIBRATION_NO_RUNTIME;
    facts->module = loaded->module.fingerprint;
    bool is_learnt = file_facts_learn(process->program, facts);
    bool is_unknown = strncmp(facts->walker, WALKER_UNKNOWN, sizeof facts->walker) == 0;
    /* A calibrator may know an interpreter that exports nothing. */
    if (is_unknown && !is_tried)
        outcome = calibrate(process, loaded, facts, &error);
    facts->module = loaded->module.fingerprint;
    if (!is_learnt && outcome == CALIBRATION_NO_RUNTIME) {
        free(facts);
        return NULL;
    }
    if (outcome == CALIBRATION_FAILED && (!is_learnt || is_unknown))
        explain_failure(process, &error, facts);
    facts->walker[sizeof facts->walker - 1] = 0;
    make_printable(facts->version, sizeof facts->version);
    make_printable(facts->problem, sizeof facts->problem);
    return facts;
}

const struct facts *runtime_facts_of(const struct process *process,
                                     const struct loaded_module *loaded)
{
    static struct table *known;
    if (!known)
        known = table_new(sizeof(struct facts *));
    uint64_t key[] = {loaded->module.fingerprint, process->program->identity.uid};
    uint32_t number = table_find(known, key, sizeof key);
    if (number != TABLE_ABSENT)
        return *(struct facts **)table_value(known, number);
    struct facts *facts = learn(process, loaded);
    /* A failure says nothing about the file if the process has let go of it meanwhile. */
    if ((!facts || facts->problem[0]) && !modules_still_loaded(process->memory, loaded)) {
        free(facts);
        return NULL;
    }
    *(struct facts **)table_value(known, table_add(known, key, sizeof key, NULL)) = facts;
    return facts;
}
