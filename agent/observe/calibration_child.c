#include "agent/observe/calibration_child.h"

#include "agent/observe/inert_copy.h"
#include "agent/os/confine.h"
#include "agent/os/library_path.h"
#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (20 * SECOND)

/* The child's descriptors. It reaches files through them, since its user may have no way there. */
#define CHILD_FACTS 3
#define CHILD_LIBRARY 4
#define CHILD_REPLICA 5
#define CHILD_ROOT 6
#define CHILD_FDS 7
#define QUOTED(text) #text
#define NUMBER(fd) QUOTED(fd)
#define PATH_OF(fd) "/proc/self/fd/" NUMBER(fd)

enum {
    MAX_SEARCH_PATH = 32 << 10,
    EXIT_NOT_STARTED = 112,
};

struct stage {
    const struct program_identity *owner;
    int fds[CHILD_FDS];
    bool binds_now;
    const char *loader;
    struct buffer search_path;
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

static void __attribute__((noreturn)) become_child(struct stage *stage)
{
    char *folders = stage->search_path.size ? stage->search_path.bytes + 1 : "";
    char *replica = PATH_OF(CHILD_REPLICA);
    char *arguments[] = {(char *)stage->loader, "--library-path", folders, replica, NULL};
    char *environment[] = {"LD_PRELOAD=" PATH_OF(CHILD_LIBRARY),
                           CALIBRATE_VARIABLE "=" NUMBER(CHILD_FACTS), NULL, NULL};
    /* A replica made from memory has used import slots, which lazy binding would build on. */
    if (stage->binds_now)
        environment[2] = "LD_BIND_NOW=1";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGCHLD, SIG_DFL);
    for (int fd = 0; fd < CHILD_FDS; fd++)
        stage->fds[fd] = fcntl(stage->fds[fd], F_DUPFD, CHILD_FDS);
    for (int fd = 0; fd < CHILD_FDS; fd++)
        if (dup2(stage->fds[fd], fd) < 0)
            _exit(EXIT_NOT_STARTED);
    if (syscall(SYS_close_range, CHILD_FDS, ~0u, 0) != 0)
        for (int fd = CHILD_FDS, end = getdtablesize(); fd < end; fd++)
            close(fd);
    if (setsid() >= 0 && chdir("/") == 0 && confine_self(stage->owner->uid, stage->owner->gid))
        execve(stage->loader, arguments, environment);
    _exit(EXIT_NOT_STARTED);
}

/* Reads until the pipe ends, keeping the module's facts. False if that takes too long. */
static bool receive(int fd, uint64_t module, struct facts *facts)
{
    static struct facts next;
    uint64_t deadline = clock_now() + PATIENCE;
    for (size_t size = 0; clock_now() < deadline;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 100) <= 0)
            continue;
        ssize_t piece = read(fd, (char *)&next + size, sizeof next - size);
        if (piece <= 0)
            return true;
        size = (size + (size_t)piece) % sizeof next;
        if (!size && next.module == module)
            *facts = next;
    }
    return false;
}

static void explain(const struct stage *stage, int status, struct error *error)
{
    char said[200] = "";
    ssize_t size = pread(stage->fds[STDERR_FILENO], said, sizeof said - 1, 0);
    const char *message = strstr(said, PATH_OF(CHILD_REPLICA) ": ");
    message = message ? strchr(message, ' ') + 1 : said;
    char *line = text_printable(message, strcspn(message, "\n"));
    if (size > 0)
        error_set(error, "%s", line);
    else if (WIFSIGNALED(status))
        error_set(error, "a trial load ended by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) == EXIT_NOT_STARTED)
        error_set(error, "cannot start a confined child for a trial load");
    else
        error_set(error, "a trial load ended with status %d", WEXITSTATUS(status));
    free(line);
}

static enum calibration_outcome perform(struct stage *stage, uint64_t module, struct facts *facts,
                                        struct error *error)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_set(error, "cannot make a pipe: %s", strerror(errno));
        return CALIBRATION_FAILED;
    }
    stage->fds[CHILD_FACTS] = ends[1];
    pid_t child = fork();
    if (child == 0)
        become_child(stage);
    error_set(error, "cannot start a child: %s", strerror(errno));
    close(ends[1]);
    stage->fds[CHILD_FACTS] = -1;
    facts->module = 0;
    bool is_in_time = receive(ends[0], module, facts);
    close(ends[0]);
    if (child < 0)
        return CALIBRATION_FAILED;
    /* The pipe ends when the child exits, so this changes the status only of one that hangs. */
    kill(-child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (facts->module)
        return CALIBRATION_LEARNT;
    if (is_in_time)
        explain(stage, status, error);
    else
        error_set(error, "a trial load did not end");
    return status == 0 ? CALIBRATION_NO_RUNTIME : CALIBRATION_FAILED;
}

static const char *our_file(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

/* Our C library suits libluasamp.so and libunwind. A runtime built for a newer one needs its own.
 */
static enum calibration_outcome try_loaders(const struct process *process, struct stage *stage,
                                            uint64_t module, struct facts *facts,
                                            struct error *error)
{
    const struct modules *modules = &process->modules;
    const struct loaded_module *theirs =
        modules_find(modules, proc_auxiliary(proc_live_thread(process->pid), AT_BASE));
    enum calibration_outcome outcome = CALIBRATION_FAILED;
    struct error later;
    for (int turn = 0; turn < (theirs ? 2 : 1) && outcome == CALIBRATION_FAILED; turn++) {
        char *loader = turn ? alloc_format(PATH_OF(CHILD_ROOT) "%s", theirs->path)
                            : alloc_string(our_file((void *)getauxval(AT_BASE)));
        stage->loader = loader;
        stage->search_path = (struct buffer){0};
        if (!turn)
            add_folder(&stage->search_path, "", our_file(gnu_get_libc_version()));
        for (size_t i = 0; i < modules->count; i++)
            add_folder(&stage->search_path, PATH_OF(CHILD_ROOT), modules->items[i]->path);
        outcome = perform(stage, module, facts, turn ? &later : error);
        free(stage->search_path.bytes);
        free(loader);
    }
    return outcome;
}

enum calibration_outcome calibration_child_run(const struct process *process,
                                               const struct loaded_module *loaded,
                                               struct facts *facts, struct error *error)
{
    const char *library = library_path(error);
    bool is_from_memory;
    int replica = library ? inert_copy_make(process, loaded, &is_from_memory, error) : -1;
    if (replica < 0)
        return CALIBRATION_FAILED;
    struct stage stage = {
        .owner = &process->program->identity,
        .binds_now = is_from_memory,
        .fds = {[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC),
                [STDOUT_FILENO] = open("/dev/null", O_WRONLY | O_CLOEXEC),
                [STDERR_FILENO] = memfd_create("luasamp-messages", MFD_CLOEXEC),
                [CHILD_FACTS] = -1,
                [CHILD_LIBRARY] = open(library, O_RDONLY | O_CLOEXEC),
                [CHILD_REPLICA] = replica,
                [CHILD_ROOT] = proc_open(proc_live_thread(process->pid), "root")},
    };
    enum calibration_outcome outcome =
        try_loaders(process, &stage, loaded->module.fingerprint, facts, error);
    for (int fd = 0; fd < CHILD_FDS; fd++)
        if (stage.fds[fd] >= 0)
            close(stage.fds[fd]);
    return outcome;
}
