/* System calls that deployments' seccomp filters forbid. A filter that luasamp has inherited cannot
 * be read, and may kill instead of refusing, so a throwaway child makes such a call first. */
#pragma once

#include <stdbool.h>

/* Whether the call may be made: it neither kills nor fails with EPERM or ENOSYS whatever its
 * arguments. For calls that fail harmlessly when every argument is -1. Tries each call once. */
bool seccomp_allows(long call);
