/* Supplies the layout table of a perl that the library recognised but has no table for. */
#include "agent/runtime/perl/measure.h"

#include "collapse/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 30000,
    MAX_MEMORY = 2000 * 1024 * 1024,
    REPLY_FD = 3,
    DESCRIPTORS_CLOSED_BY_HAND = 4096,
};

/* Small enough to cross a pipe in one piece. */
struct reply {
    struct perl_layout layout;
    struct error error; /* empty on success */
};

/* The paths of a process with another root mean nothing here, and the same uid has more rights
 * outside that root than in it. */
static bool has_other_root(pid_t pid)
{
    struct stat ours, theirs;
    char *root = alloc_format("/proc/%d/root/", pid);
    bool differs = stat("/", &ours) == 0 && stat(root, &theirs) == 0 &&
                   (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
    free(root);
    return differs;
}

/* Leaves /dev/null as the standard streams, and the pipe as REPLY_FD. */
static void keep_only(int reply)
{
    dup2(reply, REPLY_FD);
    fcntl(REPLY_FD, F_SETFD, FD_CLOEXEC);
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < REPLY_FD; fd++)
        dup2(null, fd);
#ifdef SYS_close_range
    if (syscall(SYS_close_range, REPLY_FD + 1, ~0u, 0) == 0)
        return;
#endif
    for (int fd = REPLY_FD + 1; fd < DESCRIPTORS_CLOSED_BY_HAND; fd++)
        close(fd);
}

static bool become(const struct program_identity *owner, struct error *error)
{
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY, MAX_MEMORY});
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (geteuid() == owner->uid)
        return true;
    const struct passwd *user = getpwuid(owner->uid);
    clearenv();
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", true);
    if (user)
        setenv("HOME", user->pw_dir, true);
    if (setgroups(0, NULL) != 0 || setresgid(owner->gid, owner->gid, owner->gid) != 0 ||
        setresuid(owner->uid, owner->uid, owner->uid) != 0)
        return error_set(error, "only its own user can make one: run luasamp as uid %u",
                         owner->uid);
    return true;
}

static bool measure_as_owner(const struct inspection *inspection, uint64_t fingerprint,
                             struct reply *reply)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(&reply->error, "making one failed: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        keep_only(ends[1]);
        if (become(inspection->owner, &reply->error) &&
            perl_measure(inspection, fingerprint, &reply->layout, &reply->error))
            reply->error.text[0] = 0;
        _exit(write(REPLY_FD, reply, sizeof *reply) != sizeof *reply);
    }
    close(ends[1]);
    int ready;
    while ((ready = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PATIENCE_MS)) < 0 &&
           errno == EINTR)
        continue;
    bool answered = ready > 0 && read(ends[0], reply, sizeof *reply) == sizeof *reply;
    close(ends[0]);
    if (child > 0) {
        kill(-child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    reply->error.text[sizeof reply->error.text - 1] = 0;
    if (!answered)
        return error_set(&reply->error, "making one did not finish: build luasamp with make "
                                        "PERL=/its/path");
    return !reply->error.text[0];
}

static bool inspect(const struct inspection *inspection, struct facts *facts)
{
    struct perl_facts *perl = (struct perl_facts *)facts->data;
    if (strncmp(facts->walker, PERL_WALKER, sizeof facts->walker) != 0 || !facts->problem[0] ||
        !perl->layout.version)
        return false;
    struct reply reply = {.layout = perl->layout};
    if (has_other_root(inspection->owner->pid)) {
        error_set(&reply.error, "it runs under another root directory: run luasamp there");
    } else if (measure_as_owner(inspection, facts->module, &reply)) {
        perl->layout = reply.layout;
        facts->problem[0] = 0;
        return true;
    }
    snprintf(facts->problem, sizeof facts->problem,
             "there is no layout table for this perl, and %.200s", reply.error.text);
    return true;
}

INSPECTOR(perl_inspector, .inspect = inspect);
