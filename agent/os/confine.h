/* Making a child harmless before it runs code that came from a profiled process, which may be less
 * trusted than we are, or live in a container. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes on that user and group for good, with no other groups. */
bool confine_to_user(uid_t uid, gid_t gid);

/* Async-signal-safe. Takes on that user and group if we are root, drops every capability, and
 * leaves the caller and its descendants able to read files and to compute, but not to write files,
 * use sockets, send signals or leave their process group. False, with errno set, on failure. */
bool confine_self(uid_t uid, gid_t gid);
