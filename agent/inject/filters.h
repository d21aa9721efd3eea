/* Whether a process's seccomp filters let it make the system calls that we would cause. */
#pragma once

#include "agent/inject/host.h"
#include "preload/wire/system_calls.h"

enum filters_verdict {
    FILTERS_PERMIT, /* or there are none, or the user vouches for those that cannot be read */
    FILTERS_UNREAD,
    FILTERS_FORBID,
};

/* Where we may read filters, this stops each thread that has one, for some microseconds.
 * `purposes` are of enum call_purpose. `reason` completes "cannot inject into process N: ". */
enum filters_verdict filters_judge(const struct inject_host *host, unsigned purposes,
                                   struct error *reason);
