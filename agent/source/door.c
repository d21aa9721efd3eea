#include "agent/source/door.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_WAITING = 128, /* a newcomer pushes out the one that has been silent longest */
    REMEMBERED_GUESTS = 16384,
};

struct door {
    struct door_request request;
    struct region *region;
    struct invitation invitation;
    int memory, listener, bell;
    atomic_bool is_shut;
    bool has_threads;
    pthread_t doorman, pacemaker;

    pthread_mutex_t lock; /* guards the rest */
    uint32_t first_ticket, tickets;
    struct guest guests[REMEMBERED_GUESTS];
};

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

void door_decline(int socket)
{
    static const struct greeting no = {.version = REGION_VERSION};
    greet(socket, &no, -1);
}

bool door_admit(struct door *door, int socket, const struct guest *guest)
{
    struct greeting greeting;
    memset(&greeting, 0, sizeof greeting);
    greeting.version = REGION_VERSION;
    greeting.waits_at_exit = door->request.root_waits && guest->pid == door->request.root;
    greeting.invitation = door->invitation;
    pthread_mutex_lock(&door->lock);
    door->guests[door->tickets % REMEMBERED_GUESTS] = *guest;
    greeting.ticket = door->first_ticket + door->tickets++;
    pthread_mutex_unlock(&door->lock);

    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", door->memory);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK, .l_start = greeting.ticket, .l_len = 1};
    bool is_in = fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0 && greet(socket, &greeting, fd);
    if (fd >= 0)
        close(fd);
    return is_in;
}

bool door_guest(struct door *door, uint32_t ticket, struct guest *guest)
{
    pthread_mutex_lock(&door->lock);
    uint32_t number = ticket - door->first_ticket;
    bool is_known = number < door->tickets && door->tickets - number <= REMEMBERED_GUESTS;
    *guest = door->guests[number % REMEMBERED_GUESTS];
    pthread_mutex_unlock(&door->lock);
    return is_known;
}

bool door_is_inside(const struct door *door, uint32_t ticket)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = ticket, .l_len = ticket != 0};
    return fcntl(door->memory, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void answer(struct door *door, int socket)
{
    struct knock knock = {0};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (recv(socket, &knock, sizeof knock, MSG_DONTWAIT) <= 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return;
    int difference = 0;
    for (size_t i = 0; i < TOKEN_SIZE; i++)
        difference |= knock.password[i] ^ door->invitation.password[i];
    if (difference || knock.version != REGION_VERSION ||
        (!door->request.settings->children && peer.pid != door->request.root) ||
        !door_admit(door, socket, &(struct guest){peer.pid, peer.uid, peer.gid}))
        door_decline(socket);
}

static void *run_doorman(void *argument)
{
    struct door *door = argument;
    struct pollfd watched[1 + MAX_WAITING] = {{.fd = door->listener, .events = POLLIN}};
    nfds_t count = 1;
    while (poll(watched, count, -1) >= 0 || errno == EINTR) {
        bool is_last = door->is_shut;
        nfds_t kept = 1;
        for (nfds_t i = 1; i < count; i++) {
            if (watched[i].revents && !is_last)
                answer(door, watched[i].fd);
            if (watched[i].revents || is_last || (i == 1 && count > MAX_WAITING))
                close(watched[i].fd);
            else
                watched[kept++] = watched[i];
        }
        if (is_last)
            break;
        count = kept;
        int socket = watched[0].revents ? accept4(door->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (socket >= 0)
            watched[count++] = (struct pollfd){.fd = socket, .events = POLLIN};
        else if (watched[0].revents && errno == EMFILE)
            usleep(10000);
    }
    return NULL;
}

static void *run_pacemaker(void *argument)
{
    struct door *door = argument;
    struct region *region = door->region;
    const struct timespec beat = clock_timespec(900 * MILLISECOND);
    for (uint32_t seen = 0; !door->is_shut;) {
        region->heartbeat++;
        if (syscall(SYS_futex, &region->flush_wanted, FUTEX_WAIT, seen, &beat) == 0 ||
            seen != region->flush_wanted)
            eventfd_write(door->bell, 1);
        seen = region->flush_wanted;
    }
    return NULL;
}

/* Tickets begin anywhere: a process that is attached to twice must not meet an image again. */
static bool invent_secrets(struct door *door)
{
    uint8_t random[sizeof door->invitation - 1];
    if (getrandom(random, sizeof random, 0) != sizeof random ||
        getrandom(&door->first_ticket, sizeof door->first_ticket, 0) < 0)
        return false;
    for (size_t i = 0; i < sizeof random; i++)
        ((char *)&door->invitation)[i] = (char)('a' + random[i] % 26);
    door->first_ticket = door->first_ticket / 2 + 1;
    return true;
}

static bool make_region(struct door *door)
{
    door->memory = memfd_create(DOOR_REGION_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (door->memory < 0 || ftruncate(door->memory, sizeof *door->region) != 0 ||
        fcntl(door->memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    void *mapped =
        mmap(NULL, sizeof *door->region, PROT_READ | PROT_WRITE, MAP_SHARED, door->memory, 0);
    if (mapped == MAP_FAILED)
        return false;
    door->region = mapped;
    door->region->version = REGION_VERSION;
    door->region->settings = *door->request.settings;
    return true;
}

static bool make_socket(struct door *door)
{
    struct sockaddr_un address;
    socklen_t size = invitation_address(&door->invitation, &address);
    door->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    door->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return door->bell >= 0 && door->listener >= 0 &&
           bind(door->listener, (struct sockaddr *)&address, size) == 0 &&
           listen(door->listener, SOMAXCONN) == 0;
}

static void stop_doorman(struct door *door)
{
    door->is_shut = true;
    shutdown(door->listener, SHUT_RDWR);
    pthread_join(door->doorman, NULL);
}

static bool start_threads(struct door *door)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&door->doorman, NULL, run_doorman, door);
    if (!failure && (failure = pthread_create(&door->pacemaker, NULL, run_pacemaker, door)))
        stop_doorman(door);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return door->has_threads = !failure;
}

struct door *door_open(const struct door_request *request, struct error *error)
{
    struct door *door = alloc_zeroed(1, sizeof *door);
    door->request = *request;
    door->memory = door->listener = door->bell = -1;
    pthread_mutex_init(&door->lock, NULL);
    const char *step = !invent_secrets(door)  ? "get random bytes"
                       : !make_region(door)   ? "make shared memory"
                       : !make_socket(door)   ? "listen on a local socket"
                       : !start_threads(door) ? "start a thread"
                                              : NULL;
    if (!step)
        return door;
    error_set(error, "cannot %s: %s", step, strerror(errno));
    door_free(door);
    return NULL;
}

void door_shut(struct door *door)
{
    if (!door->has_threads)
        return;
    door->has_threads = false;
    door->region->stopped = 1;
    stop_doorman(door);
    door->region->flush_wanted++;
    syscall(SYS_futex, &door->region->flush_wanted, FUTEX_WAKE, INT32_MAX);
    pthread_join(door->pacemaker, NULL);
}

void door_free(struct door *door)
{
    door_shut(door);
    if (door->region)
        munmap(door->region, sizeof *door->region);
    const int fds[] = {door->memory, door->listener, door->bell};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(door);
}

struct region *door_region(const struct door *door)
{
    return door->region;
}

const struct invitation *door_invitation(const struct door *door)
{
    return &door->invitation;
}

int door_bell(const struct door *door)
{
    return door->bell;
}
