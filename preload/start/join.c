#include "preload/start/join.h"

#include "preload/wire/region.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    JOIN_PATIENCE_MS = 2000,
    SLICE_MS = 10,
};

void join_ask_sender(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &(int){true}, sizeof(int));
}

/* A stopped agent must not hold up every program that the host starts. */
static bool peer_is_stopped(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    char text[128];
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    snprintf(text, sizeof text, "/proc/%d/stat", peer.pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *end = strrchr(text, ')');
    return end && end[1] && end[2] == 'T';
}

static bool await(int socket, int patience_ms)
{
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    for (int waited = 0; waited < patience_ms; waited += SLICE_MS) {
        if (poll(&watched, 1, SLICE_MS) > 0)
            return true;
        if (peer_is_stopped(socket))
            break;
    }
    return false;
}

/* musl's macro mixes signs. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wsign-compare"
static struct cmsghdr *next_part(struct msghdr *message, struct cmsghdr *part)
{
    return CMSG_NXTHDR(message, part);
}
#pragma GCC diagnostic pop

enum join_result join_receive(int socket, int patience_ms, struct greeting *greeting,
                              struct membership *membership)
{
    _Alignas(
        struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
    struct iovec body = {greeting, sizeof *greeting};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    *greeting = (struct greeting){0};
    if (!await(socket, patience_ms) ||
        recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) <= 0)
        return JOIN_NO_ANSWER;
    *membership = (struct membership){
        .region = -1, .ticket = greeting->ticket, .waits_at_exit = greeting->waits_at_exit};
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = next_part(&message, part)) {
        if (part->cmsg_type == SCM_RIGHTS)
            memcpy(&membership->region, CMSG_DATA(part), sizeof(int));
        else if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&membership->agent, CMSG_DATA(part) + offsetof(struct ucred, pid),
                   sizeof(pid_t));
    }
    if (greeting->version == WIRE_VERSION)
        return membership->region < 0 ? JOIN_DECLINED : JOIN_DONE;
    close(membership->region);
    return JOIN_OTHER_VERSION;
}

enum join_result join_session(const char *value, struct membership *membership)
{
    struct invitation invitation;
    if (strlen(value) != sizeof invitation - 1)
        return JOIN_OTHER_VERSION;
    memcpy(&invitation, value, sizeof invitation);
    struct sockaddr_un address;
    socklen_t size = invitation_address(&invitation, &address);
    struct knock knock = {.version = WIRE_VERSION};
    memcpy(knock.password, invitation.password, TOKEN_SIZE);

    struct greeting greeting;
    enum join_result result = JOIN_DECLINED;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return result;
    if (connect(fd, (struct sockaddr *)&address, size) == 0) {
        join_ask_sender(fd);
        if (send(fd, &knock, sizeof knock, MSG_NOSIGNAL) == sizeof knock)
            result = join_receive(fd, JOIN_PATIENCE_MS, &greeting, membership);
    }
    close(fd);
    if (result == JOIN_DONE && memcmp(&greeting.invitation, &invitation, sizeof invitation) != 0) {
        close(membership->region);
        return JOIN_DECLINED;
    }
    /* A child's stderr is not ours to write to, unless something needs mending. */
    return result == JOIN_NO_ANSWER ? JOIN_DECLINED : result;
}
