/* What the library in another process shows of itself, read without touching the process. */
#pragma once

#include "agent/inject/host.h"
#include "preload/wire/attach.h"

/* False if the library is not there, or is of another version. */
bool port_read(const struct inject_host *host, struct attach_port *port);

/* This run of luasamp. */
struct attach_owner port_own_identity(void);

/* Whether the process is sampling itself for this run. */
bool port_is_ours(const struct inject_host *host);

/* Whether it is doing so for another that still lives. `reason` then has the cause and its fix. May
 * take three seconds to tell. */
bool port_is_taken(const struct inject_host *host, struct error *reason);

/* The ids, as the process knows them, of the threads that have a timer. The caller frees it. */
struct table *port_armed_threads(const struct inject_host *host, const struct attach_port *port);
