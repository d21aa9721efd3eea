/* What the library in another process shows of itself, read without touching the process. */
#pragma once

#include "agent/inject/host.h"
#include "preload/wire/attach.h"
#include "preload/wire/region.h"

/* False if the library is not there, or is of another version. */
bool port_read(const struct inject_host *host, struct attach_port *port);

/* This run of luasamp. */
struct attach_owner port_own_identity(void);

/* Whether the process is sampling itself for this run. */
bool port_is_ours(const struct inject_host *host);

/* The recording that a process samples itself for. All of it is the process's own word. */
struct port_recording {
    uint64_t region, member_address;
    struct feed_member member;
    struct settings settings;
    uint64_t identity; /* of its feed, as is the descriptor */
    int descriptor;
    pid_t recorder; /* from port_is_taken, if it is in our pid namespace; else 0 */
};

/* False if there is none, or it has ended. Its recorder may be dead. */
bool port_read_recording(const struct inject_host *host, struct port_recording *recording);

/* The same, for that of another luasamp that still lives. Where that one is in another pid
 * namespace, it may take three seconds to tell. */
bool port_is_taken(const struct inject_host *host, struct port_recording *recording);

struct port_name {
    char text[32];
};

/* For messages: "luasamp (pid N)", or "another luasamp". */
struct port_name port_recorder_name(const struct port_recording *recording);

/* The ids, as the process knows them, of the threads that have a timer. The caller frees it. */
struct table *port_armed_threads(const struct inject_host *host, const struct attach_port *port);
