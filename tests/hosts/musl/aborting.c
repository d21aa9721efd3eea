/* Ends any copy of the process that makes a Lua state, as calibration does. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>

/* Lua seeds a new state from the clock. Only such a copy has made itself undumpable. */
time_t time(time_t *now)
{
    (void)now;
    if (!prctl(PR_GET_DUMPABLE) && mkdir("aborted", 0700) == 0)
        abort();
    return 0;
}
