/* The region, and letting programs in to it (see preload/wire/join.h).
 *
 * Two threads of its own answer knocks and keep the heartbeat, so that no starting program waits
 * while symbols are read. Where threads are scarce it has none, and needs door_tend. One other
 * thread makes these calls. */
#pragma once

#include "collapse/base/error.h"
#include "preload/wire/join.h"
#include "preload/wire/region.h"

#define DOOR_REGION_NAME "luasamp"

struct door_request {
    const struct settings *settings;
    pid_t root;      /* the first process, which alone may join under --no-children */
    bool root_waits; /* at its exit, until the profile is written */
};

/* A program that was let in. */
struct guest {
    pid_t pid;
    uid_t uid;
    gid_t gid;
};

struct door;

struct door *door_open(const struct door_request *request, struct error *error);

/* Tells every guest that the profile is over, and refuses new ones. The region stays readable. */
void door_shut(struct door *door);
void door_free(struct door *door);

struct region *door_region(const struct door *door);
const struct invitation *door_invitation(const struct door *door);

/* Readable when a process is waiting for the profile to be written, or has woken the
 * futex flush_wanted because a new thread wants its perf events. Reading clears it. */
int door_bell(const struct door *door);

/* The socket on which programs knock; -1 where local sockets are forbidden. */
int door_listener(const struct door *door);

/* Without threads: call this every few milliseconds, and when the listener is readable. */
bool door_has_threads(const struct door *door);
void door_tend(struct door *door);

/* Names what to call, on any thread, once a program has asked the agent to make room for it. */
void door_on_crowding(struct door *door, void (*function)(void *context), void *context);

/* Lets in the process at the other end of a socket, without a knock and without waiting. */
bool door_admit(struct door *door, int socket, const struct guest *guest);

/* Tells it that there will be no profile. */
void door_decline(int socket);

/* Who holds a ticket. False if nobody was given it, or very long ago. */
bool door_guest(struct door *door, uint32_t ticket, struct guest *guest);

/* Whether any process still maps the region by this ticket; with 0, by any. */
bool door_is_inside(const struct door *door, uint32_t ticket);
