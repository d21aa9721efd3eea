/* How a new program joins a profile: it connects to the agent's abstract socket, sends a knock, and
 * gets a greeting with a descriptor of the region. It maps that and closes both.
 *
 * The descriptor carries a lock that lasts as long as any mapping made from it, in forked children
 * too. That is how the agent knows that somebody is still there. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SESSION_VARIABLE "LUASAMP_SESSION"
#define SOCKET_PREFIX "luasamp-"

enum {
    TOKEN_SIZE = 16,
    SIDECAR_SOCKET = 3, /* where `luasamp sidecar` finds its first process */
};

/* The variable's value: random letters. Anyone can list abstract sockets, so each side proves that
 * it has the rest. */
struct invitation {
    char socket[TOKEN_SIZE], password[TOKEN_SIZE], countersign[TOKEN_SIZE];
    char end; /* NUL */
};

/* Returns the address's size. */
static inline socklen_t invitation_address(const struct invitation *invitation,
                                           struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0" SOCKET_PREFIX};
    memcpy(address->sun_path + sizeof SOCKET_PREFIX, invitation->socket, TOKEN_SIZE);
    return offsetof(struct sockaddr_un, sun_path) + sizeof SOCKET_PREFIX + TOKEN_SIZE;
}

struct knock {
    uint32_t version; /* WIRE_VERSION; first in every version */
    char password[TOKEN_SIZE];
};

struct greeting {
    uint32_t version;
    uint32_t ticket; /* the upper half of the programs of this program and its forks; never 0 */
    uint8_t waits_at_exit;
    struct invitation invitation;
};
