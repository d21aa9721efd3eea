#include "agent/inject/inject.h"

#include "agent/inject/load_library.h"
#include "agent/inject/port.h"
#include "agent/inject/safe_point.h"
#include "agent/os/seccomp.h"
#include "collapse/base/text.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TAKEN "another luasamp is attaching to it"

enum {
    BACKLOG = 8
};

struct job {
    struct inject_host *host;
    struct threads *threads;
    struct injection *injection;
    struct error *reason;
    int listener;
    struct attach_request request;
    bool may_take_sockets, has_started;

    struct remote_thread thread;
    uint64_t entry, request_address;
};

static int listen_for_library(struct invitation *invitation)
{
    uint64_t random = clock_now();
    char name[TOKEN_SIZE + 1];
    struct sockaddr_un address;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random ^= (uint64_t)getpid();
    snprintf(name, sizeof name, "%016lx", random);
    memcpy(invitation->socket, name, TOKEN_SIZE);
    socklen_t size = invitation_address(invitation, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, BACKLOG) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Anyone may have connected. */
static int accept_from(int listener, pid_t pid)
{
    for (unsigned i = 0; i <= BACKLOG; i++) {
        struct ucred peer;
        socklen_t size = sizeof peer;
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 ||
            (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid))
            return fd;
        close(fd);
    }
    return -1;
}

static bool greet(struct job *job)
{
    const struct process *process = job->host->process;
    int socket = -1;
    errno = EPERM;
    if (job->request.other_end < 0)
        socket = accept_from(job->listener, process->pid);
    else if (job->may_take_sockets)
        socket = (int)syscall(SYS_pidfd_getfd, process->pidfd, job->request.other_end, 0);
    if (socket < 0)
        return error_set(job->reason, "it cannot reach our socket, nor we one of its own (%s)",
                         strerror(errno));
    job->injection->greet(job->injection->context, socket, process->pid);
    close(socket);
    return true;
}

static bool take_step(struct job *job, enum attach_step step)
{
    struct attach_request *request = &job->request;
    uint64_t result;
    if (!remote_call(&job->thread, (struct remote_call){job->entry, {step, job->request_address}},
                     &result) ||
        !memory_read_now(job->host->process->memory, job->request_address, request,
                         sizeof *request))
        return error_set(job->reason, "the library did not return");
    if ((enum attach_result)result == ATTACH_DONE)
        return true;
    job->injection->is_taken = (enum attach_result)result == ATTACH_TAKEN;
    if (job->injection->is_taken)
        return error_set(job->reason, TAKEN);
    char *problem =
        text_printable(request->problem, strnlen(request->problem, sizeof request->problem));
    error_set(job->reason, "%s", problem);
    free(problem);
    return false;
}

static bool find_entry(struct job *job)
{
    struct inject_host *host = job->host;
    struct attach_port port;
    if (!host->port) {
        if (!load_library(host, &job->thread, job->injection->library, &host->library, job->reason))
            return false;
        host->port = module_export(host->process->memory, &host->library, ATTACH_PORT);
    }
    if (!port_read(host, &port))
        return error_set(job->reason, HOST_OTHER_VERSION);
    job->entry = port.entry;
    return true;
}

static bool start_library(struct job *job)
{
    struct remote_thread *thread = &job->thread;
    if (!remote_keep_errno(thread))
        return error_set(job->reason, "a call into its libc did not return");
    if (!find_entry(job))
        return false;
    job->request.mask = thread->mask;
    job->request_address = remote_push(thread, &job->request, sizeof job->request);
    if (!job->request_address ||
        !remote_defer(thread,
                      (struct remote_call){job->entry, {ATTACH_FINISH, job->request_address}}))
        return error_set(job->reason, "its stack cannot be written to");
    if (!take_step(job, ATTACH_CONNECT) || !greet(job) || !take_step(job, ATTACH_START))
        return false;
    thread->mask = job->request.mask;
    return true;
}

static void work(void *context)
{
    struct job *job = context;
    struct stopped stopped;
    if (!safe_point_find(job->host, job->threads, &stopped, job->reason))
        return;
    if (remote_begin(&job->thread, &stopped, job->host->process->memory, &job->host->libc, 0))
        job->has_started = start_library(job);
    else
        error_set(job->reason, "the state of its thread %d cannot be saved", stopped.tid);
    remote_end(&job->thread);
    job->injection->pause_ns = clock_now() - stopped.since_ns;
}

bool inject_start(struct inject_host *host, struct threads *threads, struct injection *injection,
                  struct error *reason)
{
    const struct program_identity *identity = &host->process->program->identity;
    struct job job = {
        .host = host,
        .threads = threads,
        .injection = injection,
        .reason = reason,
        .may_take_sockets = seccomp_allows(SYS_pidfd_getfd),
        .request = {.owner = port_own_identity(),
                    .began_ns = identity->began_ns,
                    .own_end = -1,
                    .other_end = -1},
    };
    struct attach_port port;
    snprintf(job.request.name, sizeof job.request.name, "%s", identity->name);
    if (port_read(host, &port))
        job.request.replaced = port.owner;
    injection->is_taken = port_is_taken(host, &(struct port_recording){0});
    if (injection->is_taken)
        return error_set(reason, TAKEN);

    job.listener = listen_for_library(&job.request.invitation);
    if (!trace_in_helper(work, &job))
        error_set(reason, "the process that we inject from could not run to its end");
    if (job.listener >= 0)
        close(job.listener);
    return job.has_started;
}
