/* Whether a process's seccomp filters let it make the system calls that we would cause. */
#pragma once

#include "agent/inject/host.h"
#include "preload/wire/system_calls.h"

/* Also true if there are none, or if the user vouches for those that cannot be read. Where we may
 * read filters, this stops each thread that has one, for some microseconds. `purposes` are of enum
 * call_purpose. `reason` completes "cannot inject into process N: ". */
bool filters_permit(const struct inject_host *host, unsigned purposes, struct error *reason);
