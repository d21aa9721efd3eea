#include "agent/source/signal/join_server.h"

#include "agent/os/kernel.h"
#include "agent/source/signal/region_file.h"
#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool greet(int socket, const struct greeting *greeting, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec body = {(void *)greeting, sizeof *greeting};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *greeting;
}

void join_server_decline(int socket)
{
    static const struct greeting no = {.version = WIRE_VERSION};
    greet(socket, &no, -1);
}

bool join_server_admit(struct join_server *server, int socket, const struct guest *guest)
{
    struct greeting greeting;
    memset(&greeting, 0, sizeof greeting);
    greeting.version = WIRE_VERSION;
    greeting.waits_at_exit = server->request.root_waits && guest->pid == server->request.root;
    greeting.invitation = server->invitation;
    pthread_mutex_lock(&server->lock);
    server->guests[server->tickets % JOIN_REMEMBERED] = *guest;
    greeting.ticket = server->first_ticket + server->tickets++;
    pthread_mutex_unlock(&server->lock);

    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", server->memory);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK, .l_start = greeting.ticket, .l_len = 1};
    bool is_in = fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 && greet(socket, &greeting, fd);
    if (fd >= 0)
        close(fd);
    return is_in;
}

bool join_server_guest(struct join_server *server, uint32_t ticket, struct guest *guest)
{
    pthread_mutex_lock(&server->lock);
    uint32_t number = ticket - server->first_ticket;
    bool is_known = number < server->tickets && server->tickets - number <= JOIN_REMEMBERED;
    *guest = server->guests[number % JOIN_REMEMBERED];
    pthread_mutex_unlock(&server->lock);
    return is_known;
}

bool join_server_is_inside(const struct join_server *server, uint32_t ticket)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = ticket, .l_len = ticket != 0};
    return fcntl(server->memory, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void answer(struct join_server *server, int socket)
{
    struct knock knock = {0};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (recv(socket, &knock, sizeof knock, MSG_DONTWAIT) <= 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return;
    int difference = 0;
    for (size_t i = 0; i < TOKEN_SIZE; i++)
        difference |= knock.password[i] ^ server->invitation.password[i];
    if (difference || knock.version != WIRE_VERSION ||
        (!server->request.settings.children && peer.pid != server->request.root) ||
        !join_server_admit(server, socket, &(struct guest){peer.pid, peer.uid, peer.gid}))
        join_server_decline(socket);
}

/* Returns true if a knock may be about to come. */
static bool serve(struct join_server *server, int patience_ms)
{
    struct pollfd *watched = server->watched;
    if (poll(watched, server->watched_count, patience_ms) <= 0)
        return false;
    nfds_t kept = 1;
    for (nfds_t i = 1; i < server->watched_count; i++) {
        if (watched[i].revents && !server->is_shut)
            answer(server, watched[i].fd);
        if (watched[i].revents || (i == 1 && server->watched_count > JOIN_MAX_WAITING))
            close(watched[i].fd);
        else
            watched[kept++] = watched[i];
    }
    server->watched_count = kept;
    int socket = watched[0].revents ? accept4(server->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (socket >= 0)
        watched[server->watched_count++] = (struct pollfd){.fd = socket, .events = POLLIN};
    else if (watched[0].revents && errno == EMFILE)
        usleep(10000);
    return socket >= 0;
}

static void beat(struct join_server *server, bool was_woken)
{
    struct region *region = server->region;
    uint32_t wanted = region->flush_wanted;
    region->heartbeat++;
    if (was_woken || wanted != server->flush_seen)
        eventfd_write(server->bell, 1);
    server->flush_seen = wanted;
    if (region->is_crowded && server->request.on_crowding)
        server->request.on_crowding(server->request.context);
}

static void *run_acceptor(void *argument)
{
    for (struct join_server *server = argument; !server->is_shut;)
        serve(server, -1);
    return NULL;
}

static void *run_heartbeat(void *argument)
{
    const struct timespec rest = clock_timespec(900 * MILLISECOND);
    for (struct join_server *server = argument; !server->is_shut;)
        beat(server, syscall(SYS_futex, &server->region->flush_wanted, FUTEX_WAIT,
                             server->flush_seen, &rest) == 0);
    return NULL;
}

void join_server_tend(struct join_server *server)
{
    for (unsigned i = 0; i < JOIN_MAX_WAITING && serve(server, i > 0); i++)
        continue;
    beat(server, false);
}

/* Tickets begin anywhere: a process that is attached to twice must not meet a program again. */
static bool invent_secrets(struct join_server *server)
{
    uint8_t random[sizeof server->invitation - 1];
    if (getrandom(random, sizeof random, 0) != sizeof random ||
        getrandom(&server->first_ticket, sizeof server->first_ticket, 0) < 0)
        return false;
    for (size_t i = 0; i < sizeof random; i++)
        ((char *)&server->invitation)[i] = (char)('a' + random[i] % 26);
    server->first_ticket = server->first_ticket / 2 + 1;
    return true;
}

static int listen_at(const struct invitation *invitation)
{
    struct sockaddr_un address;
    socklen_t size = invitation_address(invitation, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

static bool may_spend_threads(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur >= REGION_AMPLE_TASKS;
}

static void stop_heartbeat(struct join_server *server)
{
    server->is_shut = true;
    server->region->flush_wanted++;
    syscall(SYS_futex, &server->region->flush_wanted, FUTEX_WAKE, INT32_MAX);
    pthread_join(server->heartbeat, NULL);
}

static void start_threads(struct join_server *server)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    server->has_threads = pthread_create(&server->heartbeat, NULL, run_heartbeat, server) == 0;
    if (server->has_threads && server->listener >= 0 &&
        pthread_create(&server->acceptor, NULL, run_acceptor, server) != 0) {
        stop_heartbeat(server);
        server->is_shut = server->has_threads = false;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct join_server *join_server_open(const struct join_server_request *request, struct error *error)
{
    if (!kernel_suffices(error))
        return NULL;
    struct join_server *server = alloc_zeroed(1, sizeof *server);
    server->request = *request;
    server->memory = server->listener = -1;
    pthread_mutex_init(&server->lock, NULL);
    server->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (server->bell < 0 || !invent_secrets(server))
        error_set(error, "cannot get ready for programs to join: %s", strerror(errno));
    else
        server->region = region_file_make(&request->settings, &server->memory, error);
    if (!server->region) {
        join_server_free(server);
        return NULL;
    }
    server->listener = listen_at(&server->invitation);
    server->watched[server->watched_count++] =
        (struct pollfd){.fd = server->listener, .events = POLLIN};
    if (may_spend_threads())
        start_threads(server);
    return server;
}

void join_server_shut(struct join_server *server)
{
    if (!server->region || server->is_shut)
        return;
    server->region->stopped = 1;
    server->is_shut = true;
    shutdown(server->listener, SHUT_RDWR);
    if (server->has_threads && server->listener >= 0)
        pthread_join(server->acceptor, NULL);
    if (server->has_threads)
        stop_heartbeat(server);
    while (server->watched_count > 1)
        close(server->watched[--server->watched_count].fd);
}

void join_server_free(struct join_server *server)
{
    join_server_shut(server);
    if (server->region)
        munmap(server->region, sizeof *server->region);
    const int fds[] = {server->memory, server->listener, server->bell};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(server);
}
