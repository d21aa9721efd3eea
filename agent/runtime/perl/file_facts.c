/* Supplies the layout table of a perl that the library recognised but has no table for. */
#include "agent/runtime/perl/measure.h"

#include "agent/os/child.h"
#include "agent/os/confine.h"
#include "agent/os/proc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define PATIENCE (30 * SECOND)

enum {
    MAX_MEMORY = 2000 * 1024 * 1024
};

/* The child's work, and its reply. */
struct measurement {
    const struct module_file *file;
    uint64_t fingerprint;
    struct perl_layout layout;
    struct error error; /* empty on success */
};

static bool become(const struct program_identity *owner, struct error *error)
{
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY, MAX_MEMORY});
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (geteuid() == owner->uid)
        return true;
    const struct passwd *user = getpwuid(owner->uid);
    clearenv();
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", true);
    if (user)
        setenv("HOME", user->pw_dir, true);
    return confine_to_user(owner->uid, owner->gid) ||
           error_set(error, "only its own user can make one: run luasamp as uid %u", owner->uid);
}

static void measure(void *context)
{
    struct measurement *own = context;
    fcntl(CHILD_REPLY, F_SETFD, FD_CLOEXEC);
    if (become(own->file->owner, &own->error) &&
        perl_measure(own->file, own->fingerprint, &own->layout, &own->error))
        own->error.text[0] = 0;
    _exit(write(CHILD_REPLY, own, sizeof *own) != sizeof *own);
}

static void take_reply(const void *reply, void *context)
{
    const struct measurement *theirs = reply;
    struct measurement *ours = context;
    ours->layout = theirs->layout;
    error_set(&ours->error, "%.*s", (int)sizeof theirs->error.text - 1, theirs->error.text);
}

static bool measure_as_owner(struct measurement *measurement)
{
    const struct child child = {measure,  take_reply,    measurement, sizeof *measurement,
                                PATIENCE, .messages = -1};
    struct error *error = &measurement->error;
    int status;
    /* The paths of a process with another root mean nothing here, and the same uid has more rights
     * outside that root than in it. */
    if (!proc_same_file("/", proc_path(measurement->file->owner->pid, "root/").text, true))
        return error_set(error, "it runs under another root directory: run luasamp there");
    error_set(error, "making one did not finish: build luasamp with make PERL=/its/path");
    if (child_run(&child, &status) == CHILD_FAILED)
        return error_set(error, "making one failed: %s", strerror(errno));
    return !error->text[0];
}

static bool learn_layout(const struct module_file *file, struct facts *facts)
{
    struct perl_facts *perl = (struct perl_facts *)facts->data;
    if (strncmp(facts->walker, PERL_WALKER, sizeof facts->walker) != 0 || !facts->problem[0] ||
        !perl->layout.version)
        return false;
    struct measurement measurement = {file, facts->module, .layout = perl->layout};
    if (measure_as_owner(&measurement)) {
        perl->layout = measurement.layout;
        facts->problem[0] = 0;
    } else {
        snprintf(facts->problem, sizeof facts->problem,
                 "there is no layout table for this perl, and %.200s", measurement.error.text);
    }
    return true;
}

FILE_FACTS(learn_layout);
