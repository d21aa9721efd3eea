/* The region, and letting programs in to it (see preload/wire/join.h).
 *
 * Two threads of its own answer knocks and keep the heartbeat, so that no starting program waits
 * while symbols are read. Where threads are scarce it has none, and needs join_server_tend. One
 * other thread makes these calls. */
#pragma once

#include "collapse/base/error.h"
#include "preload/wire/join.h"
#include "preload/wire/region.h"

#include <poll.h>
#include <pthread.h>

#define REGION_FILE_NAME "luasamp"

struct join_server_request {
    struct settings settings;
    pid_t root;      /* the first process, which alone may join under --no-children */
    bool root_waits; /* at its exit, until the profile is written */
    /* Optional. Called on any thread once a program has asked the agent to make room for it. */
    void (*on_crowding)(void *context);
    void *context;
};

/* A program that was let in. */
struct guest {
    pid_t pid;
    uid_t uid;
    gid_t gid;
};

enum {
    JOIN_MAX_WAITING = 128, /* a newcomer pushes out the one that has been silent longest */
    JOIN_REMEMBERED = 16384,
};

struct join_server {
    struct region *region;
    struct invitation invitation;
    int listener; /* where programs ask to join; -1 where local sockets are forbidden */
    /* Readable when a process is waiting for the profile to be written, or has woken the futex
     * flush_wanted because a new thread wants its perf events. Reading clears it. */
    int bell;
    bool has_threads;

    /* Private. */
    struct join_server_request request;
    int memory;
    atomic_bool is_shut;
    pthread_t acceptor, heartbeat;
    struct pollfd watched[1 + JOIN_MAX_WAITING]; /* the listener, and those who have yet to ask */
    nfds_t watched_count;
    uint32_t flush_seen;
    pthread_mutex_t lock; /* guards the rest */
    uint32_t first_ticket, tickets;
    struct guest guests[JOIN_REMEMBERED];
};

struct join_server *join_server_open(const struct join_server_request *request,
                                     struct error *error);

/* Tells every guest that the profile is over, and refuses new ones. The region stays readable. */
void join_server_shut(struct join_server *server);
void join_server_free(struct join_server *server);

/* Without threads: call this every few milliseconds, and when the listener is readable. */
void join_server_tend(struct join_server *server);

/* Lets in the process at the other end of a socket, without a knock and without waiting. */
bool join_server_admit(struct join_server *server, int socket, const struct guest *guest);

/* Tells it that there will be no profile. */
void join_server_decline(int socket);

/* Who holds a ticket. False if nobody was given it, or very long ago. */
bool join_server_guest(struct join_server *server, uint32_t ticket, struct guest *guest);

/* Whether any process still maps the region by this ticket; with 0, by any. */
bool join_server_is_inside(const struct join_server *server, uint32_t ticket);
